"""Whether the data's labels are a model's own classes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.outputs import name_key


def class_names(described: Sequence[str]) -> tuple[str, ...]:
    """Each class's first name; where two share it, all its names; and where they share those, its position too."""
    names = [text.split(", ")[0] for text in described]
    for longer in (described, [f"{text} ({at})" for at, text in enumerate(described)]):
        counts = Counter(map(name_key, names))
        names = [name if counts[name_key(name)] == 1 else longer[at] for at, name in enumerate(names)]
    return tuple(names)


def as_classes(labels: Array, described: Sequence[str]) -> Array | None:
    """The labels in the spelling of ``class_names``, or None unless most of the distinct ones are classes.

    Numbers count as positions only if they cover most of the classes. Folders 0 to 9 are not ImageNet's first ten.
    """
    names = class_names(described)
    spellings = [
        (name_key(word), name) for text, name in zip(described, names, strict=True) for word in text.split(", ")
    ]
    counts = Counter(key for key, _ in set(spellings))
    known = {key: name for key, name in spellings if counts[key] == 1}
    known |= {name_key(word): name for text, name in zip(described, names, strict=True) for word in (text, name)}
    given, inverse = np.unique(labels, return_inverse=True)
    keys = [name_key(text) for text in given.tolist()]
    distinct = set(keys) - {"", "-1"}
    positions = {str(at): name for at, name in enumerate(names)}
    if not distinct & known.keys() and distinct <= positions.keys() and 2 * len(distinct) >= len(names):
        known = positions
    if 2 * len(distinct & known.keys()) <= len(distinct):
        return None
    return np.array([known.get(key, text) for key, text in zip(keys, given.tolist(), strict=True)])[inverse]
