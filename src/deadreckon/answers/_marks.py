"""An answer cut into pieces, with those marked that a reader should doubt."""

import math
from dataclasses import dataclass
from itertools import groupby

from deadreckon.answers._records import Record
from deadreckon.answers._signals import sentence_scores
from deadreckon.answers._text import sentence_spans

WEAK_TOKEN = math.log(0.3)
WEAK_SUPPORT = 0.5


@dataclass(frozen=True)
class Piece:
    text: str
    weak: bool
    """Its tokens had probabilities under 0.3."""
    unsupported: bool
    """Its sentence scored under 0.5 for support."""


def marked(record: Record, most_characters: int) -> tuple[Piece, ...]:
    answer = record.get("answer", "")
    weak: set[int] = set()
    # Tokens that do not spell the answer, as when they are bytes, are left unmarked.
    if (offset := "".join(record.get("tokens", ())).find(answer)) >= 0:
        start = -offset
        for token, logprob in zip(record.get("tokens", ()), record.get("token_logprobs", ()), strict=False):
            if logprob < WEAK_TOKEN:
                weak.update(range(start, start + len(token)))
            start += len(token)
    scored = zip(sentence_spans(answer), sentence_scores(record) or (), strict=False)
    unsupported = {at for span, score in scored if score < WEAK_SUPPORT for at in range(*span)}
    runs = groupby(enumerate(answer[:most_characters]), lambda pair: (pair[0] in weak, pair[0] in unsupported))
    pieces = [Piece("".join(character for _, character in run), *flags) for flags, run in runs]
    return (*pieces, Piece("…", False, False)) if len(answer) > most_characters else tuple(pieces)
