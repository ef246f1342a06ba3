"""Class names, and labels given as names or positions."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from deadreckon._base.errors import AmbiguousError, InputError, MismatchError, listing
from deadreckon._numerics.arrays import Array, as_array, row_name

UNKNOWN = -1
"""The label of a row whose class the model lacks. It counts as an error."""
UNLABELLED = -2
"""The label of a row that nobody has labelled."""
NEW_CLASS = "new class"
"""The name of a class that the model lacks, where the labels give it none."""


def text_of(value: Any) -> str:
    """A cell as text; a gap is empty, and a whole float loses its ``.0``."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if value is None or str(value) in ("nan", "<NA>", "NaT"):
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def as_texts(values: Any, name: str, ndim: tuple[int, ...] = (1,)) -> Array:
    # A list is kept as objects, since NumPy would turn a NaN among strings into the text "nan".
    array = np.array(values, object) if isinstance(values, list | tuple) else as_array(values, name)
    if array.ndim not in ndim:
        raise InputError(f"{name} must have one value a row, but has shape {array.shape}.")
    if array.dtype.kind in "Uiu":
        return array.astype(str, copy=False)
    return np.array([text_of(value) for value in array.ravel()], object).reshape(array.shape)


@lru_cache(maxsize=2**16)
def name_key(name: str) -> str:
    """What is left of a name without letter case, outer spaces, accent encoding and the spelling of 0, 1, 2..."""
    key = " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
    key = re.sub(r"^(-?)0*(\d+)(?:[.,]0+)?$", r"\1\2", key) if len(key) < 100 else key
    return {"true": "1", "false": "0"}.get(key, key)


def find_names(names: Sequence[str], known: Sequence[str]) -> Array:
    """Each name's position in ``known``, or -1. An exact match wins; a loose one must be the only one."""
    exact = {name: i for i, name in enumerate(known)}
    if all(name in exact for name in names):
        return np.array([exact[name] for name in names], np.int64)
    keys = [name_key(name) for name in known]
    counts = Counter(keys)
    loose = {key: i for i, key in enumerate(keys) if counts[key] == 1}
    for name in names:
        if name not in exact and counts[name_key(name)] > 1:
            rivals = [other for other, key in zip(known, keys, strict=True) if key == name_key(name)]
            raise AmbiguousError(f"{name!r} could be any of {listing(rivals)}. Spell it exactly.")
    return np.array([exact.get(name, loose.get(name_key(name), UNKNOWN)) for name in names], np.int64)


def unique_names(values: Any, name: str, count: int | None = None) -> tuple[str, ...]:
    names = tuple(map(str, as_texts(values, name)))
    if count is not None and len(names) != count:
        raise MismatchError(f"{name} has {len(names)} names for {count} columns. Give one name a column.")
    if repeated := [text for text, times in Counter(names).items() if times > 1]:
        raise InputError(f"{name} repeats {listing(repeated)}. Give each its own name.")
    return names


def distinct(values: Any, name: str) -> tuple[list[str], Array, bool]:
    """The distinct values as text, each row's position among them, and whether they were given as numbers."""
    array = as_array(values, name)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        array = np.array(values, object)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(
            f"{name} must have one value a row, but has shape {array.shape}. For one-hot rows, take argmax."
        )
    numbers = array.dtype.kind in "iuf"
    if array.dtype == object:
        numbers = not any(isinstance(value, str | bytes | bool) for value in array)
        array = as_texts(array, name).astype(str)
    unique, inverse = np.unique(array, return_inverse=True)
    return [text_of(value) for value in unique.tolist()], inverse, numbers


def classes_from_labels(labels: Any) -> tuple[str, ...]:
    """The classes of rows that have embeddings and labels but no classifier."""
    texts, _, numbers = distinct(labels, "labels")
    kept: dict[str, str] = {}
    for text in texts:
        if text.strip() and not (numbers and text in ("-1", "-2")):
            kept.setdefault(name_key(text), text.strip())
    return tuple(kept.values())


def are_signs(labels: Array) -> bool:
    """Whether labels are -1 and 1, with too many rows for the lack of a 0 to be chance."""
    known = labels[labels != UNLABELLED]
    return len(known) >= 20 and set(np.unique(known).tolist()) == {-1, 1}


def spread_evenly(confidence: Array, decisions: Array, classes: int) -> Array:
    """(n, k) probabilities: the decided class gets the confidence, and the others share the rest."""
    probs = np.repeat((1 - confidence)[:, None] / (classes - 1), classes, axis=1)
    probs[np.arange(len(probs)), decisions] = confidence
    return probs


def resolve_labels(
    values: Any, classes: Sequence[str], *, name: str = "labels", numbers_are_names: bool = False
) -> tuple[Array, Array | None]:
    """Labels as class positions, and each row's name where some name lies outside ``classes``.

    Text is matched by name and numbers are positions, unless ``numbers_are_names``. Whole numbers that fit only the
    other reading get that one.
    """
    texts, inverse, numbers = distinct(values, name)
    by_name = find_names(texts, classes)
    given = np.array([bool(text.strip()) for text in texts])
    keys = [name_key(text) for text in texts]
    whole = np.array([bool(re.fullmatch(r"-?\d{1,18}", key)) for key in keys])
    by_position = np.array([int(key) if ok else UNLABELLED for key, ok in zip(keys, whole, strict=True)], np.int64)
    marker = whole & np.isin(by_position, (UNKNOWN, UNLABELLED)) & (by_name < 0)
    real = given & ~marker
    in_range = whole & (by_position >= 0) & (by_position < len(classes))
    named = by_name >= 0

    if not real.any() or (numbers and not numbers_are_names and in_range[real].all()):
        return np.where(given, by_position, UNLABELLED)[inverse], None
    if not named[real].all():
        if in_range[real].all() and not named[real].any():
            return np.where(given, by_position, UNLABELLED)[inverse], None
        if in_range[real].all():
            raise AmbiguousError(
                f"{name} could be class names or positions: {listing(np.array(texts)[real & ~named])} is not among the "
                f"classes {listing(classes)}. Write the class names, with -1 for a class that the model lacks."
            )
        if numbers and not numbers_are_names:
            first = np.flatnonzero((real & ~in_range)[inverse])[0]
            raise InputError(
                f"{name} is {texts[inverse[first]]} in {row_name(first)}, but class positions run from 0 to "
                f"{len(classes) - 1}. Give class names, or -1 for a class that the model lacks."
            )
    positions = np.where(marker, by_position, np.where(given, by_name, UNLABELLED))
    outside = real & ~named
    return positions[inverse], np.where(outside, np.char.strip(texts), "")[inverse] if outside.any() else None
