"""How far predictions depend on protected attributes, by unbiased distance covariances."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from deadreckon._base.errors import TooFewError
from deadreckon._numerics.arrays import Array, as_array, as_floats, same_rows
from deadreckon._numerics.blocks import row_blocks


def ccdcov(predictions: Any, *attributes: Any) -> float:
    """The squared distance covariance of the predictions with all the attributes joined into one vector.

    In the population it is 0 exactly when the predictions are independent of the attributes taken together, so it sees
    intersections. Text and flags are one-hot coded; numbers count as they are, so scale them to [0, 1]. The estimate
    can be negative, and its time is quadratic in the rows. Lee, Antonio, Avanzi, Marchi, Zhou 2025.

    >>> round(dr.groups.ccdcov([0, 1, 2, 3], [0, 1, 2, 3]), 4)
    0.6667
    """
    first, *others = _variables(predictions, attributes)
    return _joint([first, np.hstack(others)])


def jdcov(predictions: Any, *attributes: Any) -> float:
    """The squared joint distance covariance of the predictions and each attribute, coded as for ``ccdcov``.

    It also counts dependence among the attributes, so it need not be 0 for fair predictions. Chakraborty, Zhang 2019.
    """
    return _joint(_variables(predictions, attributes))


def _variables(predictions: Any, attributes: tuple[Any, ...]) -> list[Array]:
    if not attributes:
        raise TooFewError("Give at least one attribute after the predictions.")
    named = {"predictions": predictions} | {f"attribute {at + 1}": values for at, values in enumerate(attributes)}
    arrays = {name: as_array(values, name) for name, values in named.items()}
    if same_rows(**arrays) < 4:
        raise TooFewError("A distance covariance needs at least four rows.")
    return [_points(values, name) for name, values in arrays.items()]


def _points(values: Array, name: str) -> Array:
    if values.dtype.kind not in "USOb":
        return as_floats(values, name, ndim=(1, 2)).reshape(len(values), -1)
    columns = values.reshape(len(values), -1).astype(str).T
    return np.hstack([column[:, None] == np.unique(column) for column in columns], dtype=float)


def _joint(variables: list[Array]) -> float:
    rows = len(variables[0])
    total = 0.0
    for parts in zip(*map(_centred, variables), strict=True):
        total += float((np.prod([1 + part for part in parts], axis=0) - 1).sum())
    return total / (rows * (rows - 3))


def _centred(points: Array) -> Iterator[Array]:
    """Blocks of rows of the U-centred distances, with the sign that the joint covariance needs."""
    rows = len(points)
    blocks = row_blocks(len(points), len(points))
    sums = np.concatenate([cdist(points[block], points).sum(axis=1) for block in blocks])
    for block in blocks:
        part = (sums[block, None] + sums) / (rows - 2) - cdist(points[block], points)
        part -= sums.sum() / ((rows - 1) * (rows - 2))
        np.fill_diagonal(part[:, block], 0)
        yield part
