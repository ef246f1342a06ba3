"""A classifier's metrics that follow from the confusion counts, and its log loss."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array, hstack

from deadreckon._base.errors import OptionError
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.softmax import TINY, log_softmax, probability_floor
from deadreckon.metrics._metric import Metric, MetricOptions, Ratio, per_row
from deadreckon.metrics._totals import Statistics
from deadreckon.outputs import Outputs

Truth = Any
"""(n, k) chances of each true class: sparse and one-hot for known labels. Only the model's classes count."""

DECISIONS = ("tp", "fp", "fn", "tn")


class ClassifierMetric(Metric):
    """Its statistics are linear in the truth, so one formula gives them both as measured and in expectation."""

    def statistics(self, rows: Outputs) -> Statistics:
        return self._of(rows, one_hot(rows._require("labels"), len(rows.classes)))

    def expected(self, rows: Outputs, beliefs: Array) -> Statistics:
        return self._of(rows, beliefs)

    @abstractmethod
    def _of(self, rows: Outputs, truth: Truth) -> Statistics: ...

    def _needs_positive(self) -> int:
        if self.positive is None:
            raise OptionError(f"With more than two classes, {self.name} needs the class of interest. Give --positive.")
        return self.positive


def one_hot(positions: Array, classes: int, values: Array | None = None) -> csr_array:
    rows = np.flatnonzero(positions >= 0)
    entries = np.ones(len(rows)) if values is None else values[rows]
    return csr_array((entries, (rows, positions[rows])), shape=(len(positions), classes))


def chance_of(truth: Truth, classes: Array | int) -> Array:
    """(n,) the chance that each row is of the given class."""
    rows = truth.shape[0]
    if not rows:
        return np.empty(0)
    return np.asarray(truth[np.arange(rows), np.broadcast_to(classes, rows)], np.float64)


class Accuracy(ClassifierMetric, Ratio):
    name = "accuracy"
    title = "Accuracy"
    direction = 1
    is_share = True
    default_tolerance = 0.05

    def _of(self, rows: Outputs, truth: Truth) -> Statistics:
        return per_row(chance_of(truth, rows.predictions))

    def tolerance(self, reference: Interval) -> float:
        """Five points, or for a model that is rarely wrong, errors that triple."""
        return min(self.default_tolerance, 2 * (1 - reference.low))


class ClassRatio(ClassifierMetric, Ratio):
    """Hits over a mix of the rows that have a class and the rows that are predicted as it."""

    direction = 1
    is_share = True
    default_tolerance = 0.1
    actual_share: ClassVar[float]

    def _of(self, rows: Outputs, truth: Truth) -> Statistics:
        if self.positive is not None:
            actual = chance_of(truth, self.positive)
            flagged = rows.predictions == self.positive
            return np.column_stack([actual * flagged, self.actual_share * actual + (1 - self.actual_share) * flagged])
        classes = len(rows.classes)
        hits = one_hot(rows.predictions, classes, chance_of(truth, rows.predictions))
        predicted = one_hot(rows.predictions, classes)
        return hstack([hits, self.actual_share * csr_array(truth) + (1 - self.actual_share) * predicted], format="csr")

    def _counted(self, denominators: Array) -> Array:
        """In expectation every class has a sliver of a row, which must not count as a class that occurs."""
        return denominators > max(1e-9, 1e-3 * denominators.mean())

    def tolerance(self, reference: Interval) -> float:
        """Ten points, or a fifth of a figure under a half."""
        return min(self.default_tolerance, 0.2 * reference.value)


class Precision(ClassRatio):
    name = "precision"
    title = "Precision"
    actual_share = 0.0

    def __init__(self, reference: Outputs, options: MetricOptions) -> None:
        super().__init__(reference, options)
        if self.positive is not None:
            self.labels_from = "flagged rows"


class Recall(ClassRatio):
    name = "recall"
    title = "Recall"
    actual_share = 1.0


class F1(ClassRatio):
    name = "f1"
    title = "F1"
    actual_share = 0.5


class BalancedAccuracy(Recall):
    name = "balanced_accuracy"
    title = "Balanced accuracy"
    default_tolerance = 0.05

    def __init__(self, reference: Outputs, options: MetricOptions) -> None:
        self.positive = None


class Flagged(ClassifierMetric, Ratio):
    """The share of rows that are predicted as the positive class."""

    name = "flagged"
    title = "Share flagged"
    direction = 0
    is_share = True
    default_tolerance = 0.1
    labels_from = "no rows"

    def __init__(self, reference: Outputs, options: MetricOptions) -> None:
        super().__init__(reference, options)
        self._needs_positive()

    def _of(self, rows: Outputs, truth: Truth) -> Statistics:
        return per_row(rows.predictions == self.positive)

    def tolerance(self, reference: Interval) -> float:
        """Ten points, or a third of a small share."""
        return min(self.default_tolerance, reference.high / 3)


class Cost(ClassifierMetric, Ratio):
    """The mean cost of a row. A gain is a negative cost."""

    name = "cost"
    title = "Cost per row"
    direction = -1

    def __init__(self, reference: Outputs, options: MetricOptions) -> None:
        super().__init__(reference, options)
        self._needs_positive()
        if not options.costs:
            raise OptionError("The metric cost needs the cost of each decision, as in --cost fp=5 --cost fn=100.")
        self.costs = np.array([options.costs.get(decision, (0.0, 0.0)) for decision in DECISIONS], np.float64)
        amounts_signed = reference.amounts is not None and (reference.amounts < 0).any()
        self.signed = bool((self.costs < 0).any() or amounts_signed)

    def _of(self, rows: Outputs, truth: Truth) -> Statistics:
        amounts = np.zeros(len(rows))
        if self.costs[:, 1].any():
            amounts = rows._require("amounts", "A cost that depends on the amount (--amount COLUMN)")
        true_positive, false_positive, false_negative, true_negative = self.costs[:, :1] + self.costs[:, 1:] * amounts
        flagged = rows.predictions == self.positive
        if_positive = np.where(flagged, true_positive, false_negative)
        if_negative = np.where(flagged, false_positive, true_negative)
        actual = chance_of(truth, self._needs_positive())
        return per_row(actual * if_positive + (1 - actual) * if_negative)


class LogLoss(ClassifierMetric, Ratio):
    """Over the rows whose class the model has. The reference fixes what a probability of exactly 0 stands for."""

    name = "nll"
    title = "Log loss"
    direction = -1

    def __init__(self, reference: Outputs, options: MetricOptions) -> None:
        super().__init__(reference, options)
        self.floor = TINY if reference.logits is not None else probability_floor(reference.probs)

    def _of(self, rows: Outputs, truth: Truth) -> Statistics:
        if not len(rows):
            return np.empty((0, 2))
        losses = -log_softmax(rows._as_logits(self.floor))
        return np.column_stack([(truth * losses).sum(axis=1), truth.sum(axis=1)])
