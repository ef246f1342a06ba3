"""The change in any metric between two versions of the same rows, and the gate on it."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri, stdtrit

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import LEVEL
from deadreckon.assessment import Objective
from deadreckon.metrics import Metric
from deadreckon.outputs import Outputs
from deadreckon.paired._tango import tango_interval

Gate = Literal["pass", "fail", "undecided"]

MARGIN_SHARE = 0.2
"""Paired rows show far smaller losses than an audit can, so the default margin is a fifth of its tolerance."""


@dataclass(frozen=True)
class Change:
    """One metric, new minus old."""

    metric: str
    title: str
    is_share: bool
    direction: int
    change: Interval
    margin: float
    """The loss that is tolerated, in the metric's own units."""
    old: float | None = None
    new: float | None = None

    @property
    def loss(self) -> Interval:
        change = self.change
        if self.direction == 1 or (self.direction == 0 and change.value < 0):
            return Interval(-change.value, -change.high, -change.low)
        return change

    @property
    def gate(self) -> Gate:
        """A pass must rule out a loss of the margin. A loss that is merely unproven leaves it undecided."""
        if self.loss.low > self.margin:
            return "fail"
        worst = self.loss.high if self.direction else max(self.loss.high, -self.loss.low)
        return "pass" if worst <= self.margin else "undecided"

    @classmethod
    def of(cls, metric: Metric, change: Interval, margin: float, *figures: float) -> "Change":
        return cls(metric.name, metric.title, metric.is_share, metric.direction, change, margin, *figures)


def margin_of(objective: Objective, metric: Metric, old: float) -> float:
    """A tolerance is in points for a share, and otherwise a share of the old figure."""
    margin = objective.tolerances.get(metric.name, MARGIN_SHARE * metric.default_tolerance)
    return margin if metric.is_share else margin * abs(old)


def paired_change(objective: Objective, name: str, old: Outputs, new: Outputs) -> Change:
    """The change on labelled rows, with an interval for the population that they were drawn from.

    Each side's figure is linearised row by row, and the differences are summed by unit. A share gets Tango's interval
    at the counts that have this variance, which for plain accuracy are the rows broken and fixed.
    """
    metrics = [objective.metric(name, side) for side in (old, new)]
    (before, old_parts, old_rows), (after, new_parts, new_rows) = map(_linearised, metrics, (old, new))
    metric = metrics[0]
    value = after - before
    margin = margin_of(objective, metrics[0], before)
    parts = new_parts - old_parts
    by_unit = parts if old.units is None else np.bincount(np.unique(old.units, return_inverse=True)[1], parts)
    if math.isnan(value) or len(by_unit) < 2:
        widest = 1.0 if metric.is_share else math.inf
        return Change.of(metric, Interval(value, -widest, widest), margin, before, after)
    variance = float(by_unit @ by_unit)
    row_variance = float(parts @ parts)
    normal = ndtri((1 + LEVEL) / 2)
    student = stdtrit(len(by_unit) - 1, (1 + LEVEL) / 2)
    if metric.is_share:
        design_effect = max(1.0, variance / row_variance) if row_variance > 1e-24 else len(parts) / len(by_unit)
        inflation = 1.0 if len(by_unit) == len(parts) else (student / normal) ** 2
        rows = min(old_rows, new_rows) / design_effect / inflation
        flipped = float(np.clip(rows * variance * inflation + value**2, abs(value), 1))
        change = tango_interval(rows * (flipped - value) / 2, rows * (flipped + value) / 2, rows)
        return Change.of(metric, change, margin, before, after)
    # Where few rows differ, their spread says little. As in a score interval, allow for flips that were not seen.
    step = np.abs(old_parts**3).sum() / max(old_parts @ old_parts, 1e-300)
    unchanged = np.mean(_row_values(metrics[0], old) == _row_values(metrics[1], new))
    reach = math.hypot(student * math.sqrt(variance), normal**2 * step * unchanged)
    return Change.of(metric, Interval(value, value - reach, value + reach), margin, before, after)


def _linearised(metric: Metric, rows: Outputs) -> tuple[float, Array, float]:
    """The figure, what each row adds to its error, and the effective number of rows that it rests on."""
    statistics = metric.statistics(rows)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    sums = weights @ statistics
    if math.isnan(value := metric.value(sums)):
        return value, np.zeros(len(rows)), 0.0
    size = metric.support(sums) * weights.sum() / (weights @ weights)
    return value, weights * (statistics @ metric.gradient(sums)), float(size)


def _row_values(metric: Metric, rows: Outputs) -> Array:
    statistics = metric.statistics(rows)
    return statistics @ np.arange(1.0, statistics.shape[1] + 1)


def row_losses(metric: Metric, rows: Outputs) -> Array | None:
    """Each row's own figure, if the metric is a plain mean of those, and otherwise None."""
    statistics = metric.statistics(rows)
    if not isinstance(statistics, np.ndarray) or statistics.shape[1] != 2 or (statistics[:, 1] != 1).any():
        return None
    is_mean = math.isclose(metric.value(np.array([1.0, 4.0])), 0.25)
    return statistics[:, 0] if is_mean else None


def change_from_flips(differences: Array, changed: int, total: int, *, design_effect: float = 1.0) -> Interval:
    """The change in a mean, from the differences on a uniform sample of the ``changed`` rows among ``total``.

    The interval joins the error of that sample, which is none once every changed row has a label, with the error of
    the rows as a sample of their population.
    """
    drawn = len(differences)
    share = changed / total
    value = share * float(differences.mean())
    rows = total / design_effect
    within = _mean_of_differences(differences, drawn, 1.0)
    overall = _mean_of_differences(differences, rows, share * rows / drawn)
    scale = share * math.sqrt(1 - drawn / changed)
    below = math.hypot(scale and scale * (within.value - within.low), overall.value - overall.low)
    above = math.hypot(scale and scale * (within.high - within.value), overall.high - overall.value)
    return Interval(value, value - below, value + above)


def _mean_of_differences(differences: Array, rows: float, copies: float) -> Interval:
    """Among ``rows``, each difference occurs ``copies`` times, and the rest are zero."""
    if np.isin(differences, (-1, 0, 1)).all():
        return tango_interval(copies * (differences < 0).sum(), copies * (differences > 0).sum(), rows)
    value = float(copies * differences.sum() / rows)
    if len(differences) < 2:
        return Interval(value, -math.inf, math.inf)
    variance = max(0.0, copies * (differences @ differences) / rows - value**2) / max(rows - 1, 1)
    reach = float(stdtrit(len(differences) - 1, (1 + LEVEL) / 2)) * math.sqrt(variance)
    return Interval(value, value - reach, value + reach)
