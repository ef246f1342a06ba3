"""AUROC and average precision from counts in score bins. The bins are fixed on the reference, so the counts add up."""

import math
from abc import abstractmethod

import numpy as np
from scipy.sparse import hstack

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.binning import bin_of
from deadreckon._numerics.softmax import TINY, log_odds
from deadreckon.metrics._decision_metrics import ClassifierMetric, Truth, chance_of, one_hot
from deadreckon.metrics._metric import MetricOptions
from deadreckon.metrics._totals import Statistics
from deadreckon.outputs import Outputs

BINS = 1_500
"""Shared among the classes."""
MOST_CLASSES = 30
"""A mean over more classes than this would leave each too few bins."""


class RankingMetric(ClassifierMetric):
    """Of the positive class against the rest, or else the mean over classes. Bins run from the highest score down."""

    direction = 1
    is_share = True

    def __init__(self, reference: Outputs, options: MetricOptions) -> None:
        super().__init__(reference, options)
        averaged = self.positive is None and len(reference.classes) <= MOST_CLASSES
        self.classes = list(range(len(reference.classes))) if averaged else [self._needs_positive()]
        self.edges = [self._edges(reference, position) for position in self.classes]

    def _edges(self, reference: Outputs, position: int) -> Array:
        """A third follow all rows, a third the class's own, and a third are even, for scores that move elsewhere."""
        scores = _descending(reference, position)
        own = scores[reference._require("labels") == position]
        steps = np.linspace(0, 1, BINS // (3 * len(self.classes)))
        even = np.interp(steps, [0, 1], [max(scores.min(), -30) - 3, min(scores.max(), 30) + 3])
        return np.sort(
            np.concatenate([np.quantile(scores, steps), np.quantile(own if len(own) else scores, steps), even])
        )

    def _of(self, rows: Outputs, truth: Truth) -> Statistics:
        blocks = []
        for position, edges in zip(self.classes, self.edges, strict=True):
            bins = bin_of(_descending(rows, position), edges)
            actual = chance_of(truth, position)
            blocks += [one_hot(bins, len(edges) + 1, actual), one_hot(bins, len(edges) + 1, 1 - actual)]
        statistics = hstack(blocks, format="csr")
        statistics.eliminate_zeros()
        return statistics

    def value(self, sums: Array) -> float:
        counts, counted = self._counts(sums)
        return float(np.mean([self._area(*pair)[0] for pair in counts[counted]])) if counted.any() else math.nan

    def gradient(self, sums: Array) -> Array:
        counts, counted = self._counts(sums)
        slopes = np.zeros(counts.shape)
        for at in np.flatnonzero(counted):
            slopes[at] = self._area(*counts[at])[1] / counted.sum()
        return slopes.ravel()

    def support(self, sums: Array) -> float:
        counts, counted = self._counts(sums)
        return float(counts[counted].sum(axis=2).min(axis=1).sum())

    def _counts(self, sums: Array) -> tuple[Array, Array]:
        """(classes, 2, bins) positives and negatives, and which classes have both."""
        counts = sums.reshape(len(self.classes), 2, -1)
        return counts, (counts.sum(axis=2) > 1e-9).all(axis=1)

    @abstractmethod
    def _area(self, positives: Array, negatives: Array) -> tuple[float, Array]:
        """The figure of one class, and its (2, bins) gradient."""


def _descending(rows: Outputs, position: int) -> Array:
    if not len(rows):
        return np.empty(0)
    return -log_odds(rows._as_logits(TINY), np.full(len(rows), position)).astype(np.float32)


class AUROC(RankingMetric):
    name = "auroc"
    title = "AUROC"
    default_tolerance = 0.05

    def _area(self, positives: Array, negatives: Array) -> tuple[float, Array]:
        negatives_below = 1 - (negatives.cumsum() - negatives / 2) / negatives.sum()
        positives_above = (positives.cumsum() - positives / 2) / positives.sum()
        area = float(positives @ negatives_below / positives.sum())
        return area, np.array([(negatives_below - area) / positives.sum(), (positives_above - area) / negatives.sum()])


class AveragePrecision(RankingMetric):
    name = "average_precision"
    title = "Average precision"
    default_tolerance = 0.1

    def _area(self, positives: Array, negatives: Array) -> tuple[float, Array]:
        flagged = np.maximum((positives + negatives).cumsum(), 1e-12)
        precision = positives.cumsum() / flagged
        area = float(positives @ precision / positives.sum())
        # A row also changes the precision at every lower score.
        lifted = np.cumsum((positives * (1 - precision) / flagged)[::-1])[::-1]
        lowered = np.cumsum((positives * precision / flagged)[::-1])[::-1]
        return area, np.array([precision + lifted - area, -lowered]) / positives.sum()

    def tolerance(self, reference: Interval) -> float:
        """Ten points, or a fifth of a figure under a half."""
        return min(self.default_tolerance, 0.2 * reference.value)
