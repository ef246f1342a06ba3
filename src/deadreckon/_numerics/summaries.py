"""Centres of several rows, which stand in for the rows in a file that gets passed on."""

import numpy as np

from deadreckon._base.limits import FEWEST_SHARED
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.covariance import class_means


def group_centres(points: Array, size: int = FEWEST_SHARED) -> Array:
    """The means of disjoint groups of ``size`` to ``2 * size - 1`` near rows. Fewer rows give one mean.

    The row farthest from the overall mean takes its nearest rows with it, until few are left. This is the one-sided
    variant of MDAV microaggregation (Domingo-Ferrer, Torra 2005).

    >>> group_centres(np.array([[0.0], [10], [1], [11]]), 2).ravel().tolist()
    [0.5, 10.5]
    """
    if size == 1:
        return points
    centred = points - points.mean(axis=0)
    squares = np.einsum("ij,ij->i", centred, centred)
    free = np.ones(len(points), bool)
    centres = []
    for seed in np.argsort(-squares, kind="stable"):
        if free.sum() < 2 * size:
            break
        if free[seed]:
            distances = np.where(free, squares - 2 * (centred @ centred[seed]), np.inf)
            group = np.argpartition(distances, size)[:size]
            centres.append(points[group].mean(axis=0))
            free[group] = False
    return np.array([*centres, points[free].mean(axis=0)])


def merged_means(means: Array, counts: Array, size: int = FEWEST_SHARED) -> Array:
    """Each mean of fewer than ``size`` rows joins the mean nearest to it, until none is that small."""
    means = np.array(means, np.float64)
    counts = np.array(counts, np.float64)
    while len(counts) > 1 and counts.min() < size:
        small = int(counts.argmin())
        distances = np.square(means - means[small]).sum(axis=1)
        distances[small] = np.inf
        pair = [small, int(distances.argmin())]
        means[pair[1]] = np.average(means[pair], axis=0, weights=counts[pair])
        counts[pair[1]] += counts[small]
        means = np.delete(means, small, axis=0)
        counts = np.delete(counts, small)
    return means


def filled_means(
    points: Array, labels: Array, classes: int, spare: Array, size: int = FEWEST_SHARED
) -> tuple[Array, bool]:
    """Each class's mean, where a class of under ``size`` rows is filled up with the nearest ``spare`` rows.

    The flag says whether every mean then stands for that many rows. A class without rows has a mean of zero.
    """
    means = class_means(points, labels, classes)
    counts = np.bincount(labels, minlength=classes)
    small = np.flatnonzero((counts > 0) & (counts < size))
    if not len(small) or len(spare) < size:
        return means, not len(small)
    for at in small:
        nearest = np.argsort(np.square(spare - means[at]).sum(axis=1), kind="stable")[: size - counts[at]]
        means[at] = (counts[at] * means[at] + spare[nearest].sum(axis=0)) / size
    return means, True
