"""Failures that share their causes, and regions that training data do not reach."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.head import fit_head, losses
from deadreckon.attribution._problem import Problem

ALIKE = 0.4
"""The mean cosine between the harm that two groups suffer, from which they are one group."""
CULPRITS = 10
RELIEF = 0.1
"""The share of a group's loss that a refit without its rows must remove."""
THIN = 3
"""How many times its share of the training rows a region's share of the queries must be."""
MOST_ROWS = 5_000


@dataclass(frozen=True)
class SharedFailure:
    queries: Array
    rows: Array
    """The problem's rows that harm these queries most."""
    loss: float
    loss_without: float
    """The queries' mean loss under a head refitted without those rows."""


def shared_failures(problem: Problem, scores: Array, design: Array, wanted: Array) -> list[SharedFailure]:
    """Groups of queries that the same rows harm, by average linkage, largest first, each confirmed by a refit."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(design) < 2:
        return []
    harm = np.maximum(-scores, 0)
    directions = unit_rows(harm)
    distances = np.maximum(1 - directions @ directions.T, 0)[np.triu_indices(len(harm), 1)]
    clusters = fcluster(linkage(distances, "average"), 1 - ALIKE, "distance")
    names, sizes = np.unique(clusters, return_counts=True)
    groups = []
    for name in names[np.argsort(-sizes, kind="stable")][: min(5, (sizes > 1).sum())]:
        members = np.flatnonzero(clusters == name)
        total = scores[members].sum(axis=0)
        if len(rows := np.argsort(total)[: min(CULPRITS, (total < 0).sum())]):
            kept = np.ones(len(total))
            kept[rows] = 0
            refit = fit_head(problem.design, problem.targets, problem.penalty, weights=kept, start=problem.theta)
            before, after = (
                losses(design[members] @ theta, wanted[members]).mean() for theta in (problem.theta, refit)
            )
            if after < (1 - RELIEF) * before:
                groups.append(SharedFailure(members, rows, before, after))
    return groups


@dataclass(frozen=True)
class Region:
    queries: Array
    """Most typical first."""
    training_rows: int


def sparse_regions(train: Array, queries: Array, rng: np.random.Generator) -> list[Region]:
    """Clusters of both sets whose share of the queries is over three times their share of the training rows.

    The binomial test is at 5% over all clusters.
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    sides = [side[rng.permutation(len(side))[:MOST_ROWS]] for side in (train, queries)]
    count = int(np.clip(min(len(train), len(queries)) // 20, 2, 20))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer distinct rows than clusters.
        means = KMeans(count, n_init=1, random_state=int(rng.integers(2**31))).fit(np.vstack(sides))
    distances = means.transform(queries)
    clusters = distances.argmin(axis=1)
    order = np.argsort(distances.min(axis=1), kind="stable")
    asked, trained = (np.bincount(side, minlength=count) for side in (clusters, means.predict(train)))
    thin = bdtrc(asked - 1, asked + trained, THIN * len(queries) / (THIN * len(queries) + len(train))) < 0.05 / count
    return [Region(order[clusters[order] == at], int(trained[at])) for at in np.argsort(-asked) if thin[at]]
