"""The two classes behind a single score column."""

from collections.abc import Sequence

import numpy as np

from deadreckon._base.errors import AmbiguousError, MismatchError, listing
from deadreckon._numerics.arrays import Array
from deadreckon.outputs import name_key

PAIRS = (("0", "1"), ("-1", "1"), ("no", "yes"), ("n", "y"), ("f", "t"), ("negative", "positive"), ("neg", "pos"))


def two_classes(seen: Sequence[str], positive: str | None, hint: str) -> tuple[str, str] | None:
    """The other class and the scored class, or None for plain 0 and 1.

    ``seen`` are the names among labels and predictions, and ``hint`` is what follows ``prob_`` in the column's name.
    """
    names = {name_key(name): name for name in reversed(seen)}
    if len(names) > 2:
        names.pop("-1", None)
    if len(names) > 2:
        raise MismatchError(
            f"one score column fits two classes, but there are {len(names)}: {listing(sorted(names.values()))}. "
            "Name a column for each with --scores, or give --confidence and --prediction. Write -1 for a class that "
            "the model lacks."
        )
    pair = next((pair for pair in PAIRS if names.keys() <= set(pair)), None)
    if positive is None and hint and (name_key(hint) in names or not names or pair is None):
        positive = hint
    if positive is None and pair and name_key(hint) == pair[0]:
        positive = hint
    if positive is None:
        if pair is None:
            raise AmbiguousError(
                f"it is not clear which of {listing(sorted(names.values()))} the score is for. Give --positive CLASS."
            )
        return None if pair == PAIRS[0] else (names.get(pair[0], pair[0]), names.get(pair[1], pair[1]))
    key = name_key(positive)
    others = [name for other, name in names.items() if other != key]
    if len(others) > 1:
        raise MismatchError(
            f"the score is for {positive!r}, but the classes are {listing(others)}. Give --positive CLASS."
        )
    partners = [pair[pair[0] == key] for pair in PAIRS if key in pair]
    other = others[0] if others else partners[0] if partners and key != "1" else f"not {positive}"
    return (
        None
        if key == "1" and name_key(other) in ("0", name_key(f"not {positive}"))
        else (other, names.get(key, positive))
    )


def check_direction(scores: Array, predicted: Array, column: str) -> None:
    """Refuse a score that is the other class's probability."""
    negative = scores[predicted == 0]
    positive = scores[predicted == 1]
    if min(len(negative), len(positive)) < 5:
        return
    if np.median(negative) > np.median(positive):
        raise AmbiguousError(
            f"{column!r} is higher where the other class is predicted. Name the class it scores with --positive."
        )
