"""A hidden attribute by EM: a point is its class's mean, plus its attribute value's offset, plus Gaussian noise.

Each class has a usual value, and all classes share one chance of another value. With a chance for each class, EM
drifts to subtopics of a single class.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import logsumexp, softmax

from deadreckon._numerics.arrays import Array

ROUNDS = 40
REASSIGNMENTS = 3
SETTLED = 1e-3
"""EM stops when a round moves a row's beliefs by less than this on average."""


@dataclass(frozen=True)
class Mixture:
    means: Array
    """(classes, d)"""
    offsets: Array
    """(values, d), the same in every class."""
    precision: Array
    usual: Array
    """Each class's commonest value."""
    rarity: float
    """The chance that a row has another value than its class's usual one."""

    @property
    def shares(self) -> Array:
        """(classes, values): how common each value is in each class."""
        values = len(self.offsets)
        return np.where(self.usual[:, None] == np.arange(values), 1 - self.rarity, self.rarity / (values - 1))

    @property
    def separation(self) -> float:
        """The distance between the two closest values, in standard deviations of the noise."""
        return float(pdist(self.offsets, "mahalanobis", VI=self.precision).min())

    def log_odds(self, points: Array, labels: Array) -> Array:
        """(values, n) log-probabilities of each value, up to one constant a row."""
        slopes = self.offsets @ self.precision
        constants = np.log(self.shares) - self.means @ slopes.T - np.sum(slopes * self.offsets, axis=1) / 2
        return slopes @ points.T + constants.T[:, labels]

    def values(self, points: Array, labels: Array) -> Array:
        return self.log_odds(points, labels).argmax(axis=0)


class Sample:
    """Labelled points, with the sums that every round of EM needs."""

    def __init__(self, points: Array, labels: Array, classes: int) -> None:
        self.points = points
        self.labels = labels
        self.counts = np.maximum(np.bincount(labels, minlength=classes), 1)
        self.class_means = self._by_class(points.T) / self.counts[:, None]
        self.residuals = points - self.class_means[labels]
        self.scatter = self.residuals.T @ self.residuals
        self.ridge = (1e-4 * np.trace(self.scatter) / points.size + 1e-12) * np.eye(points.shape[1])

    def fit(self, start: Array, values: int) -> Mixture:
        """The mixture that EM reaches from each row's ``start`` value."""
        mixture = self._converge(start, values)
        for _ in range(REASSIGNMENTS):
            moved = self._with_best_usual_values(mixture)
            if np.array_equal(moved.usual, mixture.usual):
                break
            mixture = self._converge(moved.values(self.points, self.labels), values)
        return mixture

    def _converge(self, start: Array, values: int) -> Mixture:
        beliefs = np.eye(values)[:, start]
        for _ in range(ROUNDS):
            mixture = self._maximise(beliefs)
            previous = beliefs
            beliefs = softmax(mixture.log_odds(self.points, self.labels), axis=0)
            if np.abs(beliefs - previous).sum() < SETTLED * len(self.points):
                break
        return mixture

    def _maximise(self, beliefs: Array) -> Mixture:
        """Least squares on the class and the value, with the class's part taken out first."""
        totals = self._by_class(beliefs)
        shares = totals / self.counts[:, None]
        gram = np.diag(totals.sum(axis=0)) - totals.T @ shares
        moments = beliefs @ self.residuals
        offsets = np.linalg.solve(gram + 1e-3 * np.eye(len(beliefs)), moments)
        precision = np.linalg.inv((self.scatter - offsets.T @ moments) / len(self.points) + self.ridge)
        rarity = 1 - totals.max(axis=1).sum() / (len(self.points) + 1)
        return Mixture(self.class_means - shares @ offsets, offsets, precision, totals.argmax(axis=1), float(rarity))

    def _with_best_usual_values(self, mixture: Mixture) -> Mixture:
        """EM cannot change a class's usual value, since the class's mean has to jump with it. This tries each jump."""

        def with_usual(usual: Array) -> Mixture:
            moved = replace(mixture, usual=usual)
            return replace(moved, means=self.class_means - moved.shares @ mixture.offsets)

        trials = [with_usual(np.full_like(mixture.usual, value)) for value in range(len(mixture.offsets))]
        return with_usual(np.argmax([self._class_likelihoods(trial) for trial in trials], axis=0))

    def _class_likelihoods(self, mixture: Mixture) -> Array:
        """Each class's log-likelihood, but for terms that depend on the precision alone."""
        gaps = self.class_means - mixture.means
        by_row = logsumexp(mixture.log_odds(self.points, self.labels), axis=0)
        return self._by_class(by_row[None])[:, 0] - self.counts * np.sum(gaps @ mixture.precision * gaps, axis=1) / 2

    def _by_class(self, rows: Array) -> Array:
        return np.column_stack([np.bincount(self.labels, row, len(self.counts)) for row in rows])
