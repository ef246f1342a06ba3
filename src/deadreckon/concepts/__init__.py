"""Directions in a model's embeddings that a person can recognise, how much it relies on each, and their names.

They describe a model. To find shortcuts, use ``deadreckon.shortcuts``.
"""

from deadreckon.concepts._dissection import dissect
from deadreckon.concepts._names import Vocabulary as Vocabulary
from deadreckon.concepts._non_negative import NonNegativeDictionary
from deadreckon.concepts._reliance import reliance
from deadreckon.concepts._sparse import SparseAutoencoder, SparseEnsemble
from deadreckon.concepts._text import TextToConcept

__all__ = ["NonNegativeDictionary", "SparseAutoencoder", "SparseEnsemble", "TextToConcept", "dissect", "reliance"]
