"""Which rows to label, to teach an adapter. They are no random sample, so they measure nothing."""

from collections.abc import Callable

import numpy as np

from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.neighbours import most_similar, squared_distances
from deadreckon._numerics.structure import NEIGHBOURS

CANDIDATES_PER_LABEL = 10


def central_rows(points: Array, probs: Array, budget: int, seed: int) -> Array:
    """The row nearest the centre of each of ``budget`` clusters, the largest cluster first."""
    from sklearn.cluster import KMeans

    points = unit_rows(points - points.mean(axis=0))
    clusters = KMeans(min(budget, len(np.unique(points, axis=0))), n_init=1, random_state=seed).fit(points)
    nearest = squared_distances(clusters.cluster_centers_, points).argmin(axis=1)
    by_size = nearest[np.argsort(-np.bincount(clusters.labels_, minlength=len(nearest)), kind="stable")]
    return np.array(list(dict.fromkeys(by_size.tolist())))


def inconsistent_rows(points: Array, probs: Array, budget: int, seed: int) -> Array:
    """Central rows among those whose neighbours' predictions differ most from their own.

    This is LADA's selection (Sun, Lu, Ling 2023) in one round, without its training of the network.
    """
    units = unit_rows(points - points.mean(axis=0))
    neighbours, similarities = most_similar(units, units, NEIGHBOURS, skip_self=True)
    weights = np.maximum(similarities, 0) + 1e-9
    weights /= weights.sum(axis=1, keepdims=True)
    inconsistency = -sum(
        weights[:, at] * (probs * probs[neighbours[:, at]]).sum(axis=1) for at in range(neighbours.shape[1])
    )
    smoothed = inconsistency + (weights * np.asarray(inconsistency)[neighbours]).sum(axis=1)
    candidates = np.argsort(-smoothed, kind="stable")[: CANDIDATES_PER_LABEL * budget]
    return candidates[central_rows(points[candidates], probs[candidates], budget, seed)]


TEACHERS: dict[str, Callable[[Array, Array, int, int], Array]] = {"centres": central_rows, "lada": inconsistent_rows}
