"""Items chosen together, under a Gaussian model of how item scores vary between models."""

import numpy as np

from deadreckon._numerics.arrays import Array

SHRINKAGE = 0.5
"""The share of the items' covariance, beyond what ability explains, that is taken for noise."""
POOLING = 0.3
"""The share of each item's noise that is the mean over items, so that no item passes for exact."""
PROGRESS = 0.05
"""The spread of a gain that all items share. Without it, stronger models are pulled down to the known ones."""


def choose_jointly(scores: Array, count: int) -> tuple[Array, Array, float]:
    """Items, in the order of choice, and the weights and offset that turn their scores into the full score.

    Each step takes the item whose score most lowers the full score's conditional variance. The covariance is kept
    as a factor and a diagonal, so a step costs O(models x items).
    """
    factor, noise = _covariance(scores)
    with_total = factor.T @ factor.mean(axis=1) + noise / len(noise)
    left = with_total.copy()
    variance = np.square(factor).sum(axis=0) + noise
    pivots = np.zeros((count, len(noise)))
    items = np.zeros(count, np.int64)
    for step in range(count):
        gain = left**2 / np.maximum(variance, noise)
        gain[items[:step]] = -1
        items[step] = item = gain.argmax()
        spread = np.sqrt(max(variance[item], noise[item]))
        pivots[step] = (factor[:, item] @ factor - pivots[:step, item] @ pivots[:step]) / spread
        left -= pivots[step] * left[item] / spread
        variance -= pivots[step] ** 2
    weights = np.linalg.solve(factor[:, items].T @ factor[:, items] + np.diag(noise[items]), with_total[items])
    return items, weights, float(scores.mean() - scores[:, items].mean(axis=0) @ weights)


def _covariance(scores: Array) -> tuple[Array, Array]:
    """F and d such that the items' covariance is F'F + diag(d)."""
    centred = (scores - scores.mean(axis=0)) / np.sqrt(len(scores))
    ability = centred.mean(axis=1)
    ability /= np.linalg.norm(ability) or 1
    loadings = ability @ centred
    rest = centred - np.outer(ability, loadings)
    own = np.square(rest).sum(axis=0)
    noise = SHRINKAGE * ((1 - POOLING) * own + POOLING * own.mean()) + 1e-9
    share = (scores.sum(axis=0) + 1) / (len(scores) + 2)
    room = np.sqrt(share * (1 - share))
    return np.vstack([loadings, PROGRESS * room / room.mean(), np.sqrt(1 - SHRINKAGE) * rest]), noise
