"""Checks of single fields: scores, raw features and times."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from deadreckon._base.errors import InputError, TooLargeError, listing
from deadreckon._base.limits import MAX_CLASSES, MAX_COLUMNS, MAX_DIMENSIONS
from deadreckon._base.notes import warn
from deadreckon._numerics.arrays import Array, as_array, as_floats, row_name, same_rows
from deadreckon._numerics.softmax import TINY
from deadreckon.outputs._labels import as_texts, unique_names

SUM_TOLERANCE = 0.02
"""How far a row of probabilities may sum from 1, unless its few decimals explain more."""


def check_width(width: int, name: str, limit: int, what: str) -> None:
    if not 0 < width <= limit:
        raise TooLargeError(f"{name} has {width:,} {what}; the limits are 1 and {limit:,}. Is it transposed?")


def within_limit(array: Array, name: str, limit: int, what: str) -> Array:
    check_width(array.shape[-1], name, limit, what)
    return array


def check_logits(values: Any) -> Array:
    logits = as_floats(_without_log_of_zero(values), "logits", ndim=(1, 2))
    if logits.ndim == 1 or logits.shape[1] == 1:
        return np.column_stack([np.zeros(len(logits), logits.dtype), logits])
    return within_limit(logits, "logits", MAX_CLASSES, "classes")


def _without_log_of_zero(values: Any) -> Array:
    """Minus infinity is probability 0. It becomes the logarithm of ``TINY``, below the row's other logits."""
    logits = as_array(values, "logits")
    if logits.dtype.kind != "f" or not logits.size or logits.ndim not in (1, 2):
        return logits
    if logits.ndim == 1 or logits.shape[1] == 1:
        return np.nan_to_num(logits, nan=np.nan, posinf=-np.log(TINY), neginf=np.log(TINY))
    if logits.min() > -np.inf:
        return logits
    zero = np.isneginf(logits)
    lowest = logits.min(axis=1, keepdims=True, where=~zero, initial=np.inf)
    floor = np.minimum(lowest, logits.max(axis=1, keepdims=True) + np.log(TINY))
    return np.where(zero, floor.astype(logits.dtype), logits)


def check_probs(values: Any, name: str = "probs") -> Array:
    """Rows that sum to 1. Rounding error is renormalised and anything larger is refused."""
    probs = as_floats(values, name, ndim=(1, 2))
    same_rows(**{name: probs})
    probs = within_limit(probs.reshape(len(probs), -1), name, MAX_CLASSES, "classes")
    if probs.min() < -1e-6 or probs.max() > 1 + 1e-3:
        row = np.flatnonzero(((probs < -1e-6) | (probs > 1 + 1e-3)).any(axis=1))[0]
        value = probs[row, np.abs(probs[row] - 0.5).argmax()]
        raise InputError(
            f"{name} is {value:g} in {row_name(row)}, outside 0 to 1. If these are logits, name them logits; "
            "if percentages, divide by 100."
        )
    if probs.min() < 0 or probs.max() > 1:
        probs = probs.clip(0, 1)
    if probs.shape[1] == 1:
        return np.column_stack([1 - probs, probs])
    sums = probs.sum(axis=1, dtype=np.float64)
    off = np.abs(sums - 1)
    for row in np.flatnonzero(off > SUM_TOLERANCE):
        if off[row] > _rounding_allowance(probs[row]):
            raise InputError(
                f"{name} sums to {sums[row]:.4g} in {row_name(row)}, not 1. Give every class's probability; "
                "top-k scores cannot be used. For several labels a row, give --task multilabel."
            )
    return probs if off.max() < 1e-6 else probs / np.where(off < 1e-6, 1, sums).astype(probs.dtype)[:, None]


def _rounding_allowance(row: Array) -> float:
    """Half a unit in the last place for each class, up to 0.2, for a row written to two to four decimals."""
    for decimals in (2, 3, 4):
        if np.allclose(row, row.round(decimals), rtol=0, atol=1e-7):
            return min(0.2, 0.5 * 10.0**-decimals * len(row)) + 1e-6
    return 0.0


def check_embeddings(values: Any, name: str = "embeddings") -> Array:
    return within_limit(as_floats(values, name, ndim=(2,)), name, MAX_DIMENSIONS, "dimensions")


def named_columns(values: Any, name: str) -> tuple[list[Any] | None, list[Array]]:
    """The names, if it has any, and the columns of a mapping, a data frame, an Arrow table or an array."""
    if isinstance(values, Mapping) or hasattr(values, "columns"):
        names = list(values if isinstance(values, Mapping) else getattr(values, "column_names", values.columns))
        unique_names(names, name)
        columns = [_column(values[key], f"{name} column {key!r}") for key in names]
        if columns:
            same_rows(**{str(key): column for key, column in zip(names, columns, strict=True)})
        return names, columns
    array = _column(values, name)
    if array.ndim not in (1, 2):
        raise InputError(f"{name} must have 1 or 2 axes, but has shape {array.shape}.")
    return None, [array] if array.ndim == 1 else list(array.T)


def _column(values: Any, name: str) -> Array:
    if str(getattr(values, "dtype", "")) == "category":
        return as_texts(values, name)
    array = as_array(values, name)
    return np.array(values, object) if array.dtype.kind == "U" and isinstance(values, list | tuple) else array


def check_features(
    values: Any, names: Any, categories: Mapping[str, Sequence[str]] | None
) -> tuple[Array, tuple[str, ...], dict[str, tuple[str, ...]]]:
    """Features as floats with NaN for gaps. A column of text becomes codes into its sorted categories."""
    own_names, columns = named_columns(values, "features")
    if not 0 < len(columns) <= MAX_COLUMNS:
        raise TooLargeError(f"features has {len(columns):,} columns; the limits are 1 and {MAX_COLUMNS:,}.")
    default = own_names or [f"x{i}" for i in range(len(columns))]
    names = unique_names(default if names is None else names, "feature_names", len(columns))
    levels = {name: tuple(map(str, found)) for name, found in (categories or {}).items() if name in names}
    for i, (name, column) in enumerate(zip(names, columns, strict=True)):
        if column.dtype.kind in "biuf":
            codes = column[~np.isnan(column)] if name in levels else ()
            if len(codes) and not np.isin(codes, np.arange(len(levels[name]))).all():
                raise InputError(f"Feature {name!r} holds a code outside its {len(levels[name])} categories.")
            continue
        texts = as_texts(column, name).astype(str)
        if column.dtype == object and all(_is_number(cell) for cell in column[texts != ""]):
            columns[i] = np.where(texts == "", np.nan, column).astype(np.float64)
            continue
        texts = np.char.strip(texts)
        found = np.unique(texts[texts != ""])
        levels[name] = tuple(found.tolist())
        columns[i] = np.where(texts == "", np.nan, np.searchsorted(found, texts))
    matrix = values if isinstance(values, np.ndarray) and values.ndim == 2 and values.dtype.kind == "f" else None
    matrix = _without_infinities(np.column_stack(columns) if matrix is None else matrix, names)
    return as_floats(matrix, "features", ndim=(2,), gaps=True), names, levels


def _without_infinities(matrix: Array, names: Sequence[str]) -> Array:
    if matrix.dtype.kind != "f" or not (infinite := np.isinf(matrix)).any():
        return matrix
    columns = listing(names[at] for at in np.flatnonzero(infinite.any(axis=0)).tolist())
    warn(f"Infinite cells were read as missing: {infinite.sum():,} in {columns}.")
    return np.where(infinite, np.nan, matrix)


def _is_number(cell: Any) -> bool:
    return not isinstance(cell, str | bytes) and hasattr(cell, "__float__")


def check_times(values: Any) -> Array:
    """Times in UTC, to the microsecond. Text must be ISO 8601; a time without a zone is taken as UTC."""
    array = as_array(values, "times")
    if array.dtype.kind != "M":
        array = np.array([_utc(value, row) for row, value in enumerate(array.ravel().tolist())], "datetime64[us]")
    if array.ndim != 1:
        raise InputError(f"times must have one value a row, but has shape {array.shape}.")
    return array.astype("datetime64[us]", copy=False)


def _utc(value: Any, row: int) -> datetime | None:
    if value is None or str(value) in ("", "NaT"):
        return None
    try:
        time = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
    except ValueError:
        raise InputError(f"times is {value!r} in {row_name(row)}. Write it as 2024-01-31T12:00:00Z.") from None
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def check_groups(groups: Any, names: Any) -> dict[str, Any]:
    own_names, columns = named_columns(groups, "groups")
    same_rows(groups=np.empty(len(columns)))
    default = own_names or (["group"] if len(columns) == 1 else [f"group{i}" for i in range(len(columns))])
    texts = [np.char.strip(as_texts(column, "groups").astype(str)) for column in columns]
    return {
        "groups": texts[0] if len(texts) == 1 else np.column_stack(texts),
        "group_names": unique_names(default if names is None else names, "group_names", len(columns)),
    }


def check_weights(values: Any) -> Array:
    weights = as_floats(values, "weights", ndim=(1,)).astype(np.float64, copy=False)
    if (bad := weights < 0).any():
        raise InputError(f"weights is {weights[bad][0]:g} in {row_name(bad.argmax())}. A weight cannot be negative.")
    return weights
