"""A shift explained as a simple move of the reference's rows. Kulinski, Inouye 2023."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from deadreckon._base.errors import MissingError
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.neighbours import squared_distances
from deadreckon._numerics.transport import optimal_plan
from deadreckon.outputs import Outputs, align, drawn_rows, find_names

MOST_ROWS = 500


@dataclass(frozen=True)
class Move:
    share: float
    """Of the reference's rows."""
    start: Mapping[str, float]
    end: Mapping[str, float]
    """The rows' mean before and after, in the features' own units, largest standardised change first."""


@dataclass(frozen=True)
class Explanation:
    explained: float
    """The share of the squared Wasserstein distance that the moves remove. Sampling noise keeps it below 1."""
    moves: tuple[Move, ...]


def sparse_transport(reference: Outputs, target: Outputs, *, k: int = 3, rng: Seed = 0) -> Explanation:
    """Move rows by optimal transport, but only along the ``k`` numeric features that it moves most.

    Features are standardised, gaps take the mean, and at most 500 random rows a side are used.
    """
    problem = _Problem(reference, target, k, np.random.default_rng(rng))
    steps = problem.images - problem.before
    chosen = np.argsort(-np.linalg.norm(steps, axis=0), kind="stable")[:k]
    moved = problem.before.copy()
    moved[:, chosen] = problem.images[:, chosen]
    return Explanation(problem.explained(moved), (problem.move(np.ones(len(moved), bool), chosen),))


def cluster_transport(reference: Outputs, target: Outputs, *, k: int = 3, rng: Seed = 0) -> Explanation:
    """Cluster rows together with their optimal-transport images, and move each of ``k`` clusters as one."""
    from scipy.cluster.vq import kmeans2

    rng = np.random.default_rng(rng)
    problem = _Problem(reference, target, k, rng)
    joined = np.hstack([problem.before, problem.images])
    steps = problem.images - problem.before
    count = min(k, len({row.tobytes() for row in joined}))
    with warnings.catch_warnings(action="ignore"):  # A cluster that ends up empty is only left out.
        fits = [kmeans2(joined, count, minit="++", rng=rng) for _ in range(3)]
    clusters = min(fits, key=lambda fit: np.square(joined - fit[0][fit[1]]).sum())[1]
    moved = problem.before.copy()
    moves = []
    for rows in (clusters == cluster for cluster in np.unique(clusters)):
        moved[rows] += (step := steps[rows].mean(axis=0))
        moves.append((-rows.sum() * step @ step, problem.move(rows, np.argsort(-np.abs(step), kind="stable")[:3])))
    return Explanation(problem.explained(moved), tuple(move for _, move in sorted(moves, key=lambda pair: pair[0])))


def numeric_features(reference: Outputs, target: Outputs) -> list[str]:
    known = set(reference.feature_names).difference(target.categories)
    return [name for name in target.feature_names if name in known]


class _Problem:
    def __init__(self, reference: Outputs, target: Outputs, k: int, rng: np.random.Generator) -> None:
        target = align(target, reference)
        self.names = numeric_features(reference, target)
        if not self.names or k < 1:
            raise MissingError("Explaining a shift needs numeric features in both sets, and k of at least 1.")
        before, after = (
            o._require("features")[drawn_rows(o, MOST_ROWS, rng)][:, find_names(self.names, o.feature_names)]
            for o in (reference, target)
        )
        pooled = np.ma.masked_invalid(np.vstack([before, after]).astype(np.float64))
        self.mean = pooled.mean(axis=0).filled(0)
        spread = pooled.std(axis=0).filled(0)
        self.scale = np.where(spread > 0, spread, 1)
        self.before, self.after = (np.nan_to_num((x - self.mean) / self.scale) for x in (before, after))
        plan, self.distance = self._solve(self.before)
        self.images = len(before) * plan @ self.after

    def explained(self, moved: Array) -> float:
        return 1 - self._solve(moved)[1] / self.distance if self.distance > 1e-12 else 0.0

    def move(self, rows: Array, columns: Array) -> Move:
        start, end = (x[rows].mean(axis=0) * self.scale + self.mean for x in (self.before, self.images))
        return Move(float(rows.mean()), *({self.names[c]: float(x[c]) for c in columns} for x in (start, end)))

    def _solve(self, points: Array) -> tuple[Array, float]:
        costs = squared_distances(points, self.after)
        plan = optimal_plan(costs, np.ones(len(self.after)))
        return plan, float((plan * costs).sum())
