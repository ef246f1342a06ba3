"""Array types, and the checks that turn what users pass into clean arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from deadreckon._base.errors import InputError, MismatchError, TooFewError

Array = NDArray[Any]
Seed = int | np.random.Generator | None
"""What every ``rng`` argument takes; pass it to ``np.random.default_rng``."""


def as_array(values: Any, name: str) -> Array:
    """Lists, data frames and tensors (on any device, with gradients, in half precision) as a NumPy array."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values.float() if values.is_floating_point() and values.element_size() < 4 else values).numpy()
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths. Give every row the same number of values.") from None


def as_floats(values: Any, name: str, *, ndim: tuple[int, ...], gaps: bool = False, row_axis: int = 0) -> Array:
    """Finite numbers in float32 or float64; ``gaps`` lets NaN through. Half precision is widened."""
    array = as_array(values, name)
    if array.dtype == object and array.ndim == 1 and len(array) and np.ndim(array[0]):
        array = as_array(list(array), name)
    if array.dtype not in (np.float32, np.float64):
        try:
            if array.dtype.kind in "cMmV":
                raise TypeError(f"found {array.dtype}")
            array = array.astype(np.float32 if array.dtype == np.float16 else np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must hold numbers ({error}).") from None
    if array.ndim not in ndim:
        raise InputError(f"{name} must have {' or '.join(map(str, ndim))} axes, but has shape {array.shape}.")
    if array.size and not (np.isfinite(array.min()) and np.isfinite(array.max())):
        bad = np.isinf(array) if gaps else ~np.isfinite(array)
        if bad.any():
            where = np.unravel_index(bad.argmax(), bad.shape)
            raise InputError(f"{name} is {array[where]} in {row_name(where[row_axis])}. Fix or remove that row.")
    return array


def count_of(labels: Any) -> int:
    """The number of rows, each of which may be a list or an array of any size."""
    return len(labels) if isinstance(labels, list | tuple) else sum(as_array(labels, "labels").shape[:1])


def row_name(position: Any) -> str:
    return f"row {int(position)} (counting from 0)"


def same_rows(**arrays: Array) -> int:
    """The common number of rows, which must be at least one."""
    sizes = {name: len(array) for name, array in arrays.items()}
    if len(set(sizes.values())) > 1:
        raise MismatchError(f"Row counts differ: {', '.join(f'{k} has {n}' for k, n in sizes.items())}.")
    if not (rows := next(iter(sizes.values()))):
        raise TooFewError(f"{next(iter(sizes))} has no rows.")
    return rows


def unit_rows(x: Array) -> Array:
    """Rows scaled to length one; a zero row stays zero."""
    norms = np.sqrt(np.einsum("ij,ij->i", x, x))[:, None]
    return x / np.where(norms > 0, norms, 1)
