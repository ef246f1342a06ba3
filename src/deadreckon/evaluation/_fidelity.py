"""Precision, recall, density and coverage."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._base.errors import MismatchError, OptionError, TooFewError
from deadreckon._numerics.arrays import Array, as_floats
from deadreckon._numerics.blocks import row_blocks
from deadreckon.outputs import Outputs

TILE = 1024


@dataclass(frozen=True)
class Fidelity:
    """How well some data match real data. Precision and density measure fidelity; recall and coverage, diversity."""

    precision: float
    recall: float
    density: float
    """1 in expectation for a sample of the real distribution. It can exceed 1."""
    coverage: float
    expected_coverage: float
    """What a sample of the real distribution of this size would cover."""


def fidelity(real: Any, generated: Any, *, k: int = 5) -> Fidelity:
    """Compare the embeddings of generated or selected rows with real ones, as arrays or ``Outputs``.

    A row's ball reaches, exclusively, to its ``k``-th nearest neighbour on its own side. Precision and recall are the
    shares of each side inside a ball of the other (Kynkäänniemi et al. 2019). Density is the mean number of real balls
    around a generated row, over ``k``, and coverage the share of real balls that hold one (Naeem et al. 2020).
    Copies of a row make one ball and one neighbour, so no ball is empty. Each copy counts in the shares.
    The figures depend on the embedding and on both sizes: compare them only where those are equal.

    >>> x = np.random.default_rng(0).normal(size=(200, 4))
    >>> result = fidelity(x, x[x[:, 0] > 0])
    >>> result.precision, result.coverage < 0.75
    (1.0, True)
    """
    sides = _points(real, "real"), _points(generated, "generated")
    if sides[0].shape[1] != sides[1].shape[1]:
        raise MismatchError(
            f"real has {sides[0].shape[1]} dimensions and generated {sides[1].shape[1]}. Use one encoder."
        )
    centre = sides[0].mean(axis=0, dtype=np.float64)
    a = _Side(sides[0], centre)
    b = _Side(sides[1], centre)
    if not 1 <= k < len(a.rows):
        raise OptionError(f"k must be at least 1 and below the {len(a.rows)} distinct real rows, not {k}.")
    # A generator that has collapsed to a few rows still gets an answer.
    reach_a = _radii(a, k)
    reach_b = _radii(b, min(k, len(b.rows) - 1))
    balls = np.zeros(len(b.rows))
    covered = np.zeros(len(a.rows), bool)
    recalled = np.zeros(len(a.rows), bool)
    for i, j, tile in _tiles(a, b):
        rows, columns = _closer(a, b, i, j, tile, reach_a[i, None])
        balls += np.bincount(columns, minlength=len(balls))
        covered[rows] = True
        recalled[_closer(a, b, i, j, tile, reach_b[None, j])[0]] = True
    n = len(a.rows)
    m = len(b.points)
    ranks = np.arange(1, k + 1)
    return Fidelity(
        precision=float(np.average(balls > 0, weights=b.copies)),
        recall=float(np.average(recalled, weights=a.copies)),
        density=float(np.average(balls / k, weights=b.copies)),
        coverage=float(np.average(covered, weights=a.copies)),
        expected_coverage=float(1 - np.prod((n - ranks) / (n + m - ranks))),
    )


def _points(values: Any, name: str) -> Array:
    points = (
        values._require("embeddings", "Fidelity") if isinstance(values, Outputs) else as_floats(values, name, ndim=(2,))
    )
    if not points.size:
        raise TooFewError(f"{name} is empty.")
    return points


class _Side:
    """Distinct rows. Single-precision products find the pairs that may matter; exact differences settle close calls."""

    def __init__(self, points: Array, centre: Array) -> None:
        seen: dict[bytes, int] = {}
        first = [seen.setdefault((row + 0).tobytes(), at) for at, row in enumerate(points)]
        seen.clear()
        self.points = points
        (self.rows, self.copies) = np.unique(first, return_counts=True)
        self.centred = np.empty((len(self.rows), points.shape[1]), np.float32)
        for block in row_blocks(*self.centred.shape):
            self.centred[block] = points[self.rows[block]] - centre
        self.norms = np.einsum("ij,ij->i", self.centred, self.centred)
        self.slack = self.norms * np.float32(2**-22 * (4 + np.sqrt(points.shape[1])))
        """A row's part in the rounding error of a squared distance."""


def _tiles(a: _Side, b: _Side) -> Iterator[tuple[slice, slice, Array]]:
    """Lower bounds on squared distances. Within one side, only the tiles on and above the diagonal."""
    for i in row_blocks(len(a.rows), 1, TILE):
        doubled = -2 * a.centred[i]
        for j in row_blocks(len(b.rows), 1, TILE):
            if a is not b or j.start >= i.start:
                tile = doubled @ b.centred[j].T
                tile += (a.norms - a.slack)[i, None]
                tile += (b.norms - b.slack)[j]
                yield i, j, tile


def _exact(a: _Side, b: _Side, rows: Array, columns: Array) -> Array:
    distances = np.empty(len(rows))
    for block in row_blocks(len(rows), a.points.shape[1]):
        gaps = np.subtract(a.points[a.rows[rows[block]]], b.points[b.rows[columns[block]]], dtype=np.float64)
        distances[block] = np.einsum("ij,ij->i", gaps, gaps)
    return distances


def _where(mask: Array) -> tuple[Array, Array]:
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def _closer(a: _Side, b: _Side, i: slice, j: slice, tile: Array, reach: Array) -> tuple[Array, Array]:
    """The pairs of a tile whose squared distance is below ``reach``."""
    rows, columns = _where(tile <= reach.astype(np.float32))
    limits = np.broadcast_to(reach, tile.shape)[rows, columns]
    low = tile[rows, columns]
    rows = rows + i.start
    columns = columns + j.start
    inside = low + 2 * (a.slack[rows] + b.slack[columns]) < limits
    inside[~inside] = _exact(a, b, rows[~inside], columns[~inside]) < limits[~inside]
    return rows[inside], columns[inside]


def _radii(side: _Side, k: int) -> Array:
    """Each row's exact squared distance to its ``k``-th nearest other row."""
    count = len(side.rows)
    if not k:
        return np.zeros(count)
    ceiling = np.full(count, np.inf, np.float32)
    kept = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32)
    found = [kept]
    waiting = 0
    for i, j, tile in _tiles(side, side):
        if i == j:
            np.fill_diagonal(tile, np.inf)
        for own, other, axis in [(i, j, 1)] if i == j else [(i, j, 1), (j, i, 0)]:
            if np.isinf(ceiling[own]).any() and tile.shape[axis] > k:
                kth = np.partition(tile, k - 1, axis=axis).take(k - 1, axis=axis)
                ceiling[own] = kth + 2 * (side.slack[own] + side.slack[other].max())
            pairs = _where(tile < np.expand_dims(ceiling[own], axis))
            found.append((pairs[1 - axis] + own.start, pairs[axis] + other.start, tile[pairs]))
            waiting += len(pairs[0])
        if waiting > 2 * k * count:
            found = [_prune(side, found, ceiling, k)]
            waiting = 0
    rows, columns, _ = _prune(side, found, ceiling, k)
    return _kth(rows, _exact(side, side, rows, columns), k, count)


def _prune(side: _Side, found: list[Any], ceiling: Array, k: int) -> tuple[Array, Array, Array]:
    """Lower each row's ceiling to what the pairs so far allow, and drop the pairs above it."""
    rows, columns, low = map(np.concatenate, zip(*found, strict=True))
    high = low + 2 * (side.slack[rows] + side.slack[columns])
    np.minimum(ceiling, _kth(rows, high, k, len(ceiling)), out=ceiling)
    keep = low <= ceiling[rows]
    return rows[keep], columns[keep], low[keep]


def _kth(rows: Array, values: Array, k: int, count: int) -> Array:
    """Each row's ``k``-th smallest value, or infinity where it has fewer."""
    order = np.argsort(values)
    order = order[np.argsort(rows[order].astype(np.min_scalar_type(count)), kind="stable")]
    sizes = np.bincount(rows, minlength=count)
    at = np.where(sizes >= k, np.cumsum(sizes) - sizes + k - 1, len(rows))
    return np.append(values[order], values.dtype.type(np.inf))[at]
