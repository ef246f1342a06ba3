"""Changes to texts. A word that is changed at one strength is changed in the same way at every higher one."""

import math
import re
import unicodedata
from collections.abc import Callable

import numpy as np

from deadreckon.perturbations._perturbation import Perturbation, row_by_row

WORD = re.compile(r"[^\W\d_]+")
KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
SHORTEST_MISTYPED = 4
TYPO_SHARES = (0.05, 0.1, 0.2, 0.3, 0.5)
SHARES = (0.2, 0.4, 0.6, 0.8, 1.0)


def for_texts() -> tuple[Perturbation, ...]:
    """Typos, keyboard slips, capitals, lost punctuation and truncation.

    >>> for_texts()[2].apply(["so good"], 5, [0])
    ['SO GOOD']
    """
    return (
        Perturbation(
            "typos", row_by_row(_in_words(_swap)), TYPO_SHARES, "letters swapped in {:.0%} of words", "spelling"
        ),
        Perturbation(
            "keyboard", row_by_row(_in_words(_slip)), TYPO_SHARES, "a wrong key in {:.0%} of words", "spelling"
        ),
        Perturbation("case", row_by_row(_in_words(_capitals)), SHARES, "{:.0%} of words in capitals", "normalise_text"),
        Perturbation("punctuation", row_by_row(_drop_marks), SHARES, "{:.0%} of marks lost", "normalise_text"),
        Perturbation("truncation", row_by_row(_truncate), (0.1, 0.2, 0.3, 0.45, 0.6), "the last {:.0%} cut", "length"),
    )


def _in_words(edit: Callable[[str, float], str]) -> Callable[[str, float, np.random.Generator], str]:
    def change(text: str, share: float, rng: np.random.Generator) -> str:
        def one(match: re.Match[str]) -> str:
            chance, place = rng.random(2)
            return edit(match[0], place) if chance < share else match[0]

        return WORD.sub(one, text)

    return change


def _swap(word: str, place: float) -> str:
    if len(word) < SHORTEST_MISTYPED:
        return word
    at = int(place * (len(word) - 1))
    return word[:at] + word[at + 1] + word[at] + word[at + 2 :]


def _slip(word: str, place: float) -> str:
    at = int(place * len(word))
    row = next((row for row in KEYBOARD if word[at].lower() in row), None)
    if row is None or len(word) < SHORTEST_MISTYPED:
        return word
    key = row.index(word[at].lower())
    neighbour = row[key + 1] if key + 1 < len(row) else row[key - 1]
    return word[:at] + (neighbour.upper() if word[at].isupper() else neighbour) + word[at + 1 :]


def _capitals(word: str, _: float) -> str:
    return word.upper()


def _drop_marks(text: str, share: float, rng: np.random.Generator) -> str:
    kept = "".join(c for c in text if not (unicodedata.category(c).startswith("P") and rng.random() < share))
    return kept if kept.strip() else text


def _truncate(text: str, share: float, _: np.random.Generator) -> str:
    """By characters, as a database field would, which also suits languages without spaces."""
    return text[: math.ceil(len(text) * (1 - share))]
