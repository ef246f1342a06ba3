"""The shape of a cloud of points: Gaussians of one covariance, and label spreading over nearest neighbours."""

import numpy as np
from scipy.sparse import csr_array

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.neighbours import most_similar
from deadreckon._numerics.softmax import softmax

SHRINKAGE = 0.3
NEIGHBOURS = 10
MOST_AXES = 256
FLOOR = 1e-6


class Mixture:
    """The steps of EM on fixed points. ``priors`` are the class shares that the anchor of each step already holds."""

    def __init__(self, points: Array, priors: Array) -> None:
        self.points, self.priors = points.astype(np.float64), priors
        self.scatter = self.points.T @ self.points

    def head(self, probs: Array) -> tuple[Array, Array]:
        """The slopes and offsets of linear discriminant analysis with these soft labels."""
        probs = np.where(probs < 1e-12, 0, probs)  # Products of tiny numbers turn subnormal, which is slow.
        mass = probs.sum(axis=0) + FLOOR
        means = probs.T @ self.points / mass[:, None]
        within = (self.scatter - (means.T * mass) @ means) / len(probs)
        level = max(SHRINKAGE * np.trace(within) / len(within), FLOOR)
        slopes = np.linalg.solve((1 - SHRINKAGE) * within + level * np.eye(len(within)), means.T)
        return slopes, np.log(mass / len(probs) / self.priors) - np.einsum("kd,dk->k", means, slopes) / 2

    def step(self, probs: Array, anchor: Array) -> Array:
        slopes, offsets = self.head(probs)
        return softmax(self.points @ slopes + offsets + np.log(anchor + FLOOR))


def neighbour_graph(points: Array, classes: int) -> csr_array:
    """Links between unit rows and their nearest, each row summing to one. Small classes get fewer links."""
    rows = len(points)
    near = most_similar(points, points, int(np.clip(rows / classes / 6, 1, NEIGHBOURS)), skip_self=True)[0]
    graph = csr_array((np.ones(near.size), (np.repeat(np.arange(rows), near.shape[1]), near.ravel())), (rows, rows))
    graph = graph + graph.T
    return csr_array(graph / graph.sum(axis=1)[:, None])


def spread_labels(graph: csr_array, probs: Array, share: float) -> Array:
    """Each row takes ``share`` of its probabilities from its neighbours, over and over (Zhou et al. 2003)."""
    graph, spread, own = graph.astype(probs.dtype) * share, probs, (1 - share) * probs
    for _ in range(20):
        spread = graph @ spread
        spread += own
    return spread
