"""First guesses at each row's hidden value. EM finds the attribute only from a start that is near it."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from sklearn.cluster import KMeans
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from deadreckon._numerics.arrays import Array
from deadreckon.shortcuts._mixture import Sample

MOST_VALUES = 8
DIRECTIONS = 4
TAIL = 1.5
"""In standard deviations within a class. Rows beyond it start with the other value."""


def starts(sample: Sample, predictions: Array, rng: np.random.Generator) -> Iterator[tuple[Array, int]]:
    """Pairs of each row's value and the number of values."""
    points = sample.points
    seed = int(rng.integers(2**31))
    for column in points.T[:DIRECTIONS]:
        yield (column > 0).astype(np.int64), 2
    for side in _sides_of_classes(sample):
        yield side[predictions], 2
    for along in _heavy_tailed(sample, seed):
        skewed_down = np.bincount(sample.labels, along**3)[sample.labels] < 0
        yield np.where(skewed_down, along > -TAIL, along > TAIL).astype(np.int64), 2
    tree = linkage(sample.class_means, "ward")
    for values in range(2, min(len(sample.class_means), MOST_VALUES) + 1):
        yield cut_tree(tree, values)[predictions, 0], values
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            clusters = KMeans(values, n_init=1, random_state=seed).fit_predict(points)
        yield clusters, values


def _sides_of_classes(sample: Sample) -> Array:
    """Splits of the classes in two. An attribute parts the classes' means, even where something else varies more."""
    means = sample.class_means - sample.class_means.mean(axis=0)
    positions = np.linalg.svd(means, full_matrices=False)[0].T
    return (positions[: min(DIRECTIONS, len(means) - 1)] > 0).astype(np.int64)


def _heavy_tailed(sample: Sample, seed: int) -> Array:
    """Rows' positions within their class along the widest directions, and along those with the most outliers."""
    variances, axes = np.linalg.eigh(sample.scatter / len(sample.points) + sample.ridge)
    white = (sample.residuals @ axes / np.sqrt(variances))[:, ::-1]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        independent = FastICA(whiten=False, max_iter=30, random_state=seed).fit_transform(white)
    peaked = np.argsort(np.abs(independent).mean(axis=0))
    return np.hstack([white[:, :DIRECTIONS], independent[:, peaked[: 2 * DIRECTIONS]]]).T
