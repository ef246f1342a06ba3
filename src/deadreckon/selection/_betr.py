"""BETR: benchmark-targeted ranking (Mizrahi et al. 2025), with a linear scorer on embeddings in place of FastText."""

import numpy as np

from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.blocks import PRODUCT_CELLS, row_blocks
from deadreckon._numerics.head import with_constant
from deadreckon._numerics.logistic import fit_logistic
from deadreckon.selection._pool import SAMPLE_ROWS, Picked, Pool, Rows

POSITIVE = 0.1


def best_ranks(points: Array, target: Array) -> tuple[Array, Array]:
    """Each row's best rank, from 1, in any target row's ordering of the rows, and its best cosine."""
    ranks = np.full(len(points), len(points))
    cosines = np.full(len(points), -1.0)
    for block in row_blocks(len(target), len(points), PRODUCT_CELLS // 4):
        similar = target[block] @ points.T
        own = np.empty(similar.shape, np.int64)
        np.put_along_axis(own, np.argsort(-similar, axis=1), np.arange(1, len(points) + 1), axis=1)
        ranks = np.minimum(ranks, own.min(axis=0))
        cosines = np.maximum(cosines, similar.max(axis=0))
    return ranks, cosines


def betr(pool: Pool, target: Rows, budget: int, rng: np.random.Generator) -> Picked:
    """A classifier learns a sample's best-ranked tenth, with ties settled by cosine. The score is its log odds."""
    points = unit_rows(pool.take(pool.draw(SAMPLE_ROWS, rng)).points)
    ranks, cosines = best_ranks(points, unit_rows(target.points))
    positive = np.zeros(len(points))
    positive[np.lexsort((-cosines, ranks))[: max(1, round(POSITIVE * len(points)))]] = 1
    balance = np.where(positive, 0.5 / POSITIVE, 0.5 / (1 - POSITIVE))
    theta = fit_logistic(with_constant(points), positive, penalty=0.1, weights=balance)
    return pool.best(lambda block: unit_rows(block.points) @ theta[:-1] + theta[-1], budget)
