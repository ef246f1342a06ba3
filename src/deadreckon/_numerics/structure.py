"""The shape of a cloud of points: Gaussians of one covariance, nearest neighbours, and label spreading."""

import numpy as np
from scipy.sparse import csr_array

from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.covariance import principal_axes
from deadreckon._numerics.neighbours import most_similar
from deadreckon._numerics.softmax import softmax

SHRINKAGE = 0.3
NEIGHBOURS = 10
NEAREST_ROWS = 5
MOST_AXES = 256
FLOOR = 1e-6


class Mixture:
    """The steps of EM on fixed points. ``priors`` are the class shares that the anchor of each step already holds."""

    def __init__(self, points: Array, priors: Array) -> None:
        self.points = points.astype(np.float64)
        self.priors = priors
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


class SecondModels:
    """Classifiers of labelled points, for other points that are first given the same mean and spread on each axis."""

    def __init__(self, points: Array, labels: Array, classes: int) -> None:
        centred = points - points.mean(axis=0)
        self.axes = principal_axes(centred, MOST_AXES).astype(np.float32) if points.shape[1] > MOST_AXES else None
        centred = self.centred(points)
        self.least_spread = max(0.1 * float(centred.std()), 1e-12)
        self.spread = centred.std(axis=0) + self.least_spread
        self.truth = (labels[:, None] == np.arange(classes)).astype(np.float32)
        self.gallery = unit_rows(centred / self.spread)
        self.head = Mixture(centred[labels >= 0], np.ones(classes)).head(self.truth[labels >= 0])

    def centred(self, points: Array) -> Array:
        points = (points - points.mean(axis=0)).astype(np.float32)
        return points if self.axes is None else points @ self.axes

    def discriminant(self, points: Array) -> tuple[Array, Array]:
        """The slopes and offsets of a linear discriminant for these points, as they are."""
        slopes, offsets = self.head
        slopes = slopes * (self.spread / (self.centred(points).std(axis=0) + self.least_spread))[:, None]
        slopes = slopes if self.axes is None else self.axes @ slopes
        return slopes, offsets - points.mean(axis=0, dtype=np.float64) @ slopes

    def nearest(self, points: Array, *, skip_self: bool = False, most_searched: int | None = None) -> Array:
        """(n, k) shares of each class among the nearest labelled points."""
        centred = self.centred(points)
        queries = unit_rows(centred / (centred.std(axis=0) + self.least_spread))
        found = _neighbours(queries, self.gallery, NEAREST_ROWS, skip_self, most_searched)
        return sum(self.truth[column] for column in found.T) / found.shape[1]


def neighbour_graph(points: Array, classes: int, *, most_searched: int | None = None) -> csr_array:
    """Links between unit rows and their nearest, each row summing to one. Small classes get fewer links."""
    rows = len(points)
    neighbours = _neighbours(
        points, points, int(np.clip(min(rows, most_searched or rows) / classes / 6, 1, NEIGHBOURS)), True, most_searched
    )
    graph = csr_array(
        (np.ones(neighbours.size), (np.repeat(np.arange(rows), neighbours.shape[1]), neighbours.ravel())), (rows, rows)
    )
    graph = graph + graph.T
    return csr_array(graph / graph.sum(axis=1)[:, None])


def _neighbours(queries: Array, gallery: Array, k: int, skip_self: bool, most_searched: int | None) -> Array:
    """A gallery of over ``most_searched`` rows is dealt into like parts, and each query searches one of them."""
    if most_searched is None or len(gallery) <= most_searched:
        return most_similar(queries, gallery, k, skip_self=skip_self)[0]
    parts = -(-len(gallery) // most_searched)
    found = np.empty((len(queries), k), np.int64)
    # Dealing in the order of one projection makes the parts ignore the order of the rows.
    direction = np.sqrt(np.arange(2.0, 2 + gallery.shape[1]))
    query_order, gallery_order = (np.argsort(points @ direction, kind="stable") for points in (queries, gallery))
    for part in range(parts):
        asking = query_order[part::parts]
        searched = gallery_order[part::parts]
        found[asking] = searched[most_similar(queries[asking], gallery[searched], k, skip_self=skip_self)[0]]
    return found


def spread_labels(graph: csr_array, probs: Array, share: float) -> Array:
    """Each row takes ``share`` of its probabilities from its neighbours, over and over (Zhou et al. 2003)."""
    graph = graph.astype(probs.dtype) * share
    spread = probs
    own = (1 - share) * probs
    for _ in range(20):
        spread = graph @ spread
        spread += own
    return spread
