"""Embeddings and labels, from ``Outputs`` or plain arrays."""

import warnings
from typing import Any

import numpy as np

from deadreckon._base.errors import InputError, MismatchError, OptionError
from deadreckon._numerics.arrays import Array, Seed, as_floats, row_name, same_rows, unit_rows
from deadreckon.outputs import UNKNOWN, Outputs, find_names, task_of


def matrix(values: Any, name: str, width: int | None = None) -> Array:
    """A (rows, dimensions) array with at least one row, and ``width`` columns if that is given."""
    if isinstance(values, Outputs):
        name = values.source or name
        values = values._require("embeddings")
    x = as_floats(values, name, ndim=(2,))
    same_rows(**{name: x})
    if not x.shape[1]:
        raise InputError(f"{name} has no columns.")
    if width is not None and x.shape[1] != width:
        raise MismatchError(
            f"{name} has {x.shape[1]} dimensions where {width} are expected. Use one encoder throughout."
        )
    return x


def directions(values: Any, name: str, width: int | None = None) -> Array:
    """Rows of unit length in float32, for cosines. A zero row has no direction and is refused."""
    x = matrix(values, name, width)
    if (zero := ~x.any(axis=1)).any():
        name = getattr(values, "source", "") or name
        raise InputError(f"{name} is all zeros in {row_name(zero.argmax())}, so it has no neighbours. Remove that row.")
    return unit_rows(x).astype(np.float32, copy=False)


def as_outputs(values: Any, name: str) -> Outputs:
    return values if isinstance(values, Outputs) else Outputs(embeddings=matrix(values, name))


def label_names(outputs: Outputs) -> Array:
    """Each row's class name. It is empty, and matches nothing, where the class is missing or has no name."""
    unnamed = outputs.labels is None or not task_of(outputs).has_classes
    return np.full(len(outputs), "") if unnamed else outputs.label_names


def label_codes(names: Array, gallery_names: Array) -> Array:
    """Names as positions among the gallery's distinct names, or -1 for one that matches nothing there."""
    known = [name for name in np.unique(gallery_names).tolist() if name]
    distinct, inverse = np.unique(names, return_inverse=True)
    return np.where(distinct == "", UNKNOWN, find_names(distinct.tolist(), known))[inverse]


def relevant(query_codes: Array, found_codes: Array) -> Array:
    """Which of each query's (n, k) neighbours share its label."""
    return (found_codes == query_codes[:, None]) & (found_codes != UNKNOWN)


def check_unseen(copies: int, rows: int, place: str) -> None:
    """Refuse labelled queries that are all copies of known rows, and warn if over a tenth are."""
    if copies == rows:
        raise MismatchError(
            f"The labelled queries are rows of {place}, which flatters every figure. Hold some rows out."
        )
    if copies > rows / 10:
        warnings.warn(
            f"{copies:,} of {rows:,} labelled queries are copies of rows of {place}. "
            "The figures hold only if later queries are copies as often.",
            stacklevel=3,
        )


def some_rows(rows: int, most: int, rng: Seed) -> Array:
    """All positions, or a random ``most`` of them, in order."""
    return np.arange(rows) if rows <= most else np.sort(np.random.default_rng(rng).choice(rows, most, replace=False))


def centre_and_spread(values: Array) -> tuple[float, float]:
    """What standardises a score. A constant one is left unscaled."""
    if not len(values):
        return 0.0, 1.0
    spread = float(values.std(dtype=np.float64))
    return float(values.mean(dtype=np.float64)), spread if spread > 1e-6 else 1.0


def check_count(name: str, value: int, least: int = 1) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise OptionError(f"{name} must be a whole number of at least {least}, not {value}.")
    return int(value)
