"""A metric as a function of per-row statistics that add up.

One definition serves every use. Summed over labelled rows, the statistics give a measurement. Summed with design
weights, they give a labelled sample's figure. Summed in expectation, they give an estimate without labels.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np
from scipy.special import ndtri, stdtrit

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import LEVEL
from deadreckon.metrics._intervals import share_interval
from deadreckon.metrics._totals import Statistics, Totals
from deadreckon.outputs import Outputs

Costs = Mapping[str, tuple[float, float]]
"""For each kind of decision, a fixed cost and a share of the row's amount."""


@dataclass(frozen=True)
class MetricOptions:
    positive: int | None = None
    """The position of the class of interest. Without one, figures of classes are averaged."""
    costs: Costs = field(default_factory=dict)


class Metric(ABC):
    """A metric is made for one reference, which fixes whatever must be the same on every target."""

    name: ClassVar[str]
    title: ClassVar[str]
    direction: ClassVar[Literal[-1, 0, 1]]
    """1 if higher is better, -1 if lower is, and 0 if a change either way is harm."""
    is_share: ClassVar[bool] = False
    """Whether it lies between 0 and 1. A tolerance is then in points, and otherwise a share of the reference's."""
    default_tolerance: ClassVar[float] = 0.2
    labels_from: Literal["all rows", "flagged rows", "no rows"] = "all rows"
    """The rows whose labels it reads."""
    signed = False
    """Whether it can be negative."""

    def __init__(self, reference: Outputs, options: MetricOptions) -> None:
        self.positive = options.positive

    @abstractmethod
    def statistics(self, rows: Outputs) -> Statistics:
        """(n, s) for rows that all have labels."""

    @abstractmethod
    def expected(self, rows: Outputs, beliefs: Array) -> Statistics:
        """(n, s) in expectation. ``beliefs`` is what the task's estimator holds about each row's label."""

    @abstractmethod
    def value(self, sums: Array) -> float:
        """The figure, or NaN where it is undefined. Multiplying all sums by one number must not change it."""

    @abstractmethod
    def gradient(self, sums: Array) -> Array:
        """(s,) derivatives of the value."""

    @abstractmethod
    def support(self, sums: Array) -> float:
        """The weight of the rows that the figure rests on, such as the alerts behind a precision."""

    def tolerance(self, reference: Interval) -> float:
        """The default loss that counts as harm, given the figure on the reference."""
        return self.default_tolerance

    def totals(self, rows: Outputs) -> Totals:
        return Totals.of(self.statistics(rows), rows.weights, rows.units)

    def expected_sums(self, rows: Outputs, beliefs: Array) -> Array:
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        return weights @ self.expected(rows, beliefs)

    def measure(self, rows: Outputs, level: float = LEVEL) -> Interval:
        """The figure on rows that all have labels, with an interval for the population that they were drawn from."""
        return self.interval(self.totals(rows), level)

    def design_effect(self, rows: Outputs) -> float:
        """The factor by which the units of these labelled rows raise the figure's variance. It is at least 1."""
        if rows.units is None or not len(rows):
            return 1.0
        statistics = self.statistics(rows)
        by_unit = Totals.of(statistics, rows.weights, rows.units)
        by_row = Totals.of(statistics, rows.weights)
        worst = by_row.effective_size / by_unit.effective_size
        if by_unit.units < 2 or math.isnan(self.value(by_row.sums)):
            return worst
        gradient = self.gradient(by_row.sums)
        if (variance := by_row.variance(gradient)) <= 1e-18:
            return worst
        return max(1.0, by_unit.variance(gradient) * _few_units(by_unit.units, LEVEL) / variance)

    def interval(self, totals: Totals, level: float = LEVEL, design_effect: float = 1.0) -> Interval:
        """``design_effect`` multiplies the variance, for dependence between rows that the totals do not know of."""
        value = self.value(totals.sums)
        if math.isnan(value):
            return self.unknown(value)
        variance = totals.variance(self.gradient(totals.sums)) * design_effect
        size = self.support(totals.sums) / totals.weight * totals.effective_size / design_effect
        if self.is_share and totals.units == totals.rows:
            return share_interval(value, variance, size, level)
        if totals.units < 2:
            return self.unknown(value)
        return self.interval_from(value, variance * _few_units(totals.units, level), size, level)

    def interval_from(self, value: float, variance: float, size: float, level: float = LEVEL) -> Interval:
        """Clopper-Pearson for a share, and else a normal interval, on the log scale if the figure is never negative.

        ``size`` is the number of rows that stands in when a share shows no variance.
        """
        if self.is_share:
            return share_interval(value, variance, size, level)
        reach = float(ndtri((1 + level) / 2)) * math.sqrt(variance)
        if self.signed:
            return Interval(value, value - reach, value + reach)
        if value <= 0:
            return self.unknown(value)
        factor = math.exp(min(reach / value, 50))
        return Interval(value, value / factor, value * factor)

    def unknown(self, value: float = math.nan) -> Interval:
        """The interval that rules nothing out."""
        return Interval(value, -math.inf if self.signed else 0.0, 1.0 if self.is_share else math.inf)


def _few_units(units: int, level: float) -> float:
    """The factor on a variance that was itself estimated from so many units: Bessel's correction and Student's."""
    quantile = (1 + level) / 2
    return float(units / (units - 1) * (stdtrit(units - 1, quantile) / ndtri(quantile)) ** 2)


class Ratio(Metric):
    """The statistics are m numerators and then m denominators. The value is the mean of the ratios that exist."""

    def value(self, sums: Array) -> float:
        numerators, denominators = np.split(sums, 2)
        counted = self._counted(denominators)
        return float(np.mean(numerators[counted] / denominators[counted])) if counted.any() else math.nan

    def gradient(self, sums: Array) -> Array:
        numerators, denominators = np.split(sums, 2)
        counted = self._counted(denominators)
        slopes = np.divide(1 / max(counted.sum(), 1), denominators, out=np.zeros(len(counted)), where=counted)
        return np.concatenate([slopes, -slopes * numerators / np.where(counted, denominators, 1)])

    def support(self, sums: Array) -> float:
        denominators = np.split(sums, 2)[1]
        counted = denominators[self._counted(denominators)]
        return float(len(counted) ** 2 / (1 / counted).sum()) if len(counted) else 0.0

    def _counted(self, denominators: Array) -> Array:
        return denominators > 1e-9


def per_row(values: Array) -> Array:
    """The statistics of a ratio that is the mean of these values."""
    return np.column_stack([values, np.ones(len(values))])
