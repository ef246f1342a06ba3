"""Density-based pruning (Abbas et al. 2024)."""

import numpy as np
from scipy.special import softmax

from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.covariance import class_means
from deadreckon._numerics.neighbours import most_similar
from deadreckon.selection._pool import SAMPLE_ROWS, Picked, Pool, Rows

MOST_CLUSTERS = 100
NEIGHBOURS = 20
TEMPERATURE = 0.1


def quotas(shares: Array, sizes: Array, budget: int) -> Array:
    """The whole numbers nearest ``budget * shares`` that sum to the budget, each from one to its cluster's size."""
    low = -float(budget)
    high = float(budget)
    for _ in range(60):
        exact = np.clip(budget * shares + (shift := (low + high) / 2), np.minimum(sizes, 1), sizes)
        low, high = (shift, high) if exact.sum() < budget else (low, shift)
    whole = np.floor(exact + 1e-6).astype(np.int64)
    whole[np.argsort(whole - exact, kind="stable")[: budget - whole.sum()]] += 1
    return whole


def _centroids(points: Array, count: int, rng: np.random.Generator) -> Array:
    """Spherical k-means. A cluster that empties is dropped."""
    from sklearn.cluster import kmeans_plusplus

    centroids = kmeans_plusplus(points, count, random_state=int(rng.integers(2**31)))[0]
    for _ in range(25):
        used, members = np.unique((points @ centroids.T).argmax(axis=1), return_inverse=True)
        centroids = unit_rows(class_means(points, members, len(used)))
    return centroids


def prune(pool: Pool, target: Rows | None, budget: int, rng: np.random.Generator) -> Picked:
    """Each cluster keeps its rows farthest from the centroid. The score is that cosine distance."""
    sample = unit_rows(pool.take(pool.draw(SAMPLE_ROWS, rng)).points)
    centroids = _centroids(sample, min(MOST_CLUSTERS, budget, round(len(sample) ** 0.5)), rng)

    def placed(block: Rows) -> tuple[Array, Array]:
        cosines = unit_rows(block.points) @ centroids.T
        return cosines.argmax(axis=1), 1 - cosines.max(axis=1)

    sizes, within = np.zeros((2, len(centroids)))
    for _, block in pool.blocks():
        members, distances = placed(block)
        sizes += np.bincount(members, minlength=len(sizes))
        within += np.bincount(members, distances, len(sizes))
    between = (
        1 - most_similar(centroids, centroids, NEIGHBOURS, skip_self=True)[1].mean(axis=1) if len(sizes) > 1 else 1
    )
    quota = quotas(softmax(within / np.maximum(sizes, 1) * between / TEMPERATURE), sizes, budget)

    rows = np.zeros(0, np.int64)
    clusters = np.zeros(0, np.int64)
    scores = np.zeros(0)
    for start, block in pool.blocks():
        members, distances = placed(block)
        rows = np.append(rows, start + np.arange(len(block)))
        clusters = np.append(clusters, members)
        scores = np.append(scores, distances)
        order = np.lexsort((-scores, clusters))
        place = np.arange(len(order)) - np.searchsorted(clusters[order], clusters[order])
        keep = order[place < quota[clusters[order]]]
        rows = rows[keep]
        clusters = clusters[keep]
        scores = scores[keep]
    order = np.argsort(-scores, kind="stable")
    return rows[order], scores[order]
