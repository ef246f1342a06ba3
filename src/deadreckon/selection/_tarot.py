"""TAROT: targeted selection by optimal transport on whitened features (Feng et al. 2024)."""

from collections.abc import Callable

import numpy as np

from deadreckon._base.errors import TooFewError
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.transport import optimal_plan
from deadreckon.selection._nearest import deepening, ranked
from deadreckon.selection._pool import Picked, Pool, Rows

RIDGE = 1e-5
"""Relative to the mean variance, so that the features' unit does not matter."""
BLUR = 0.01
FOLDS = 10
MOST_ROUNDS = 100


def whitener(pool: Pool, target: Array) -> Callable[[Array], Array]:
    """The map to unit vectors, after whitening the pool and the target together."""
    origin = target.mean(axis=0, dtype=np.float64)
    total = np.zeros_like(origin)
    products = (target - origin).T @ (target - origin)
    for _, block in pool.blocks():
        moved = block.points - origin
        total = total + moved.sum(axis=0)
        products = products + moved.T @ moved
    mean = total / (count := pool.size + len(target))
    spread = products / count - np.outer(mean, mean)
    factor = np.linalg.cholesky(spread + RIDGE * (np.diag(spread).mean() or 1) * np.eye(len(mean)))
    centre = (origin + mean).astype(np.float32)
    matrix = np.linalg.inv(factor).T.astype(np.float32)
    return lambda points: unit_rows((points - centre) @ matrix)


def distances(a: Array, b: Array) -> Array:
    return np.sqrt(np.maximum(2 - 2 * a @ b.T, 0))


def potentials(costs: Array) -> Array:
    """The rows' dual potentials in entropic transport between uniform masses, by Sinkhorn's steps on logarithms."""

    def soft_least(values: Array, blur: float, axis: int) -> Array:
        least = values.min(axis=axis, keepdims=True)
        return least - blur * np.log(np.exp(np.maximum((least - values) / blur, -60)).mean(axis=axis, keepdims=True))

    rows = np.zeros((len(costs), 1), costs.dtype)
    for blur in [*np.geomspace(1, BLUR, 10).tolist(), *[BLUR] * 100]:
        last = rows
        rows = soft_least(costs - soft_least(costs - rows, blur, 0), blur, 1)
        if blur == BLUR and np.abs(rows - last).max() < BLUR / 100:
            break
    return rows[:, 0]


def _first_seen(rows: Array, cosines: Array) -> tuple[Array, Array, Array]:
    """The distinct rows of a ranking in the order of their rounds, with each one's round and cosine."""
    first = np.sort(np.unique(rows.T, return_index=True)[1])
    return rows.T.ravel()[first], first // len(rows), cosines.T.ravel()[first]


def tarot(pool: Pool, target: Rows, budget: int, rng: np.random.Generator) -> Picked:
    """Round k adds every target row's k-th neighbour. The score is the whitened cosine.

    Of the round that overflows, the rows of smallest potential stay, since more mass there lowers the cost.
    """
    embed = whitener(pool, target.points)
    for ranking in deepening(pool, target.points, budget, embed):
        rows, rounds, cosines = _first_seen(*ranking)
        if len(rows) >= budget:
            break
    sure, offered = np.searchsorted(rounds, [rounds[budget - 1], rounds[budget - 1] + 1])
    dual = potentials(distances(embed(pool.take(rows[:offered]).points), embed(target.points)))
    keep = np.append(np.arange(sure), sure + np.argsort(dual[sure:], kind="stable"))[:budget]
    return rows[keep], cosines[keep]


def tarot_sized(pool: Pool, target: Rows, rng: np.random.Generator) -> Picked:
    """Each tenth of the target adds rounds while that lowers the exact transport cost to the other nine."""
    if len(target) < FOLDS:
        raise TooFewError(f"An automatic budget needs at least {FOLDS} target rows. Give a number instead.")
    chosen: dict[int, float] = {}
    embed = whitener(pool, target.points)
    neighbours, similar = ranked(pool, target.points, MOST_ROUNDS, embed)
    for fold in np.array_split(rng.permutation(len(target)), FOLDS):
        rows, rounds, cosines = _first_seen(neighbours[fold], similar[fold])
        rows, rounds, cosines = (values[cosines > 0] for values in (rows, rounds, cosines))
        points = embed(pool.take(rows).points)
        others = embed(np.delete(target.points, fold, axis=0))
        size = 0
        lowest = np.inf
        for end in np.searchsorted(rounds, np.unique(rounds), "right"):
            costs = distances(points[:end], others)
            if (cost := float((optimal_plan(costs, np.ones(len(others))) * costs).sum())) >= lowest:
                break
            size = end
            lowest = cost
        chosen |= dict(zip(rows[:size].tolist(), cosines[:size].tolist(), strict=True))
    if not chosen:
        raise TooFewError("No pool row resembles the target, so TAROT cannot set a budget. Give a number instead.")
    order = sorted(chosen, key=lambda row: -chosen[row])
    return np.array(order), np.array([chosen[row] for row in order])
