"""A language model's answers: grading them, and the signals that tell which are wrong.

``dr.read(log, task="answers")`` computes every signal that a log allows. ``dr.estimation.AnswerConfidence`` combines
them into a chance of being right.
"""

from deadreckon.answers._consistency import agreement, inverse_entropy, semantic_entropy
from deadreckon.answers._grading import grade, similarity
from deadreckon.answers._marks import Piece as Piece
from deadreckon.answers._marks import marked as marked
from deadreckon.answers._outputs import Columns as Columns
from deadreckon.answers._outputs import as_outputs as as_outputs
from deadreckon.answers._outputs import hashed_words as hashed_words
from deadreckon.answers._outputs import outputs, records_of
from deadreckon.answers._probabilities import option_signals, p_true, token_signals
from deadreckon.answers._records import Record as Record
from deadreckon.answers._records import checked as checked
from deadreckon.answers._records import text_in as text_in
from deadreckon.answers._records import with_known_keys as with_known_keys
from deadreckon.answers._signals import has_direction as has_direction
from deadreckon.answers._signals import is_signal as is_signal
from deadreckon.answers._signals import sentence_scores as sentence_scores
from deadreckon.answers._signals import signals
from deadreckon.answers._signals import trust as trust
from deadreckon.answers._support import sentence_support, support_signals
from deadreckon.answers._text import as_option as as_option
from deadreckon.answers._text import final_answer, sentences
from deadreckon.answers._text import sentence_spans as sentence_spans

__all__ = [
    "agreement",
    "final_answer",
    "grade",
    "inverse_entropy",
    "option_signals",
    "outputs",
    "p_true",
    "records_of",
    "semantic_entropy",
    "sentence_support",
    "sentences",
    "signals",
    "similarity",
    "support_signals",
    "token_signals",
]
