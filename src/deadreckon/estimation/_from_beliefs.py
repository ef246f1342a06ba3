"""Any metric without labels, from what is believed about each row's label."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import binomial_interval
from deadreckon.metrics import Metric, Totals
from deadreckon.outputs import Outputs


class ExpectedMetric:
    """A metric in expectation, corrected by how far the same expectation misses the reference's measured figure.

    ``beliefs`` are those about the reference's own rows, made as they will be for a target.
    """

    def __init__(self, metric: Metric, reference: Outputs, beliefs: Array) -> None:
        self.metric = metric
        self.totals = metric.totals(reference)
        self.measured = metric.interval(self.totals)
        self.expected = metric.value(metric.expected_sums(reference, beliefs))

    def value(self, rows: Outputs, beliefs: Array) -> float:
        return self.corrected(self.metric.value(self.metric.expected_sums(rows, beliefs)))

    def interval(self, rows: Outputs, beliefs: Array, alternatives: Sequence[Array]) -> Interval:
        """The range joins the spread over the alternative beliefs with the sampling noise of both sides."""
        sums = self.metric.expected_sums(rows, beliefs)
        value = self.corrected(self.metric.value(sums))
        if math.isnan(value):
            return self.metric.unknown()
        values = [value, *(self.value(rows, alternative) for alternative in alternatives)]
        sizes = Totals.of(np.ones((len(rows), 1)), rows.weights, rows.units)
        noise = self._noise(value, self.metric.support(sums) / sizes.weight * sizes.effective_size)
        below = math.hypot(value - noise.low, value - np.nanmin(values))
        above = math.hypot(noise.high - value, np.nanmax(values) - value)
        widest = self.metric.unknown()
        return Interval(value, max(widest.low, value - below), min(widest.high, value + above))

    def corrected(self, value: float) -> float:
        measured = self.measured.value
        expected = self.expected
        if math.isnan(measured) or math.isnan(expected):
            return value
        if self.metric.is_share:
            step = np.diff(logit(np.clip([expected, measured], 1e-3, 1 - 1e-3)))[0]
            return float(expit(logit(np.clip(value, 0, 1)) + step))
        if self.metric.signed or expected <= 0:
            return value + measured - expected
        return value * measured / expected

    def _noise(self, value: float, support: float) -> Interval:
        """``support`` is the effective number of target rows that the figure rests on."""
        totals = self.totals
        measured = self.measured
        if math.isnan(measured.value):
            return self.metric.unknown(value)
        reference_support = self.metric.support(totals.sums) / totals.weight * totals.effective_size
        inflation = 1 + reference_support / max(support, 1e-9)
        if self.metric.is_share:
            variance = totals.variance(self.metric.gradient(totals.sums))
            size = measured.value * (1 - measured.value) / variance if variance > 1e-18 else reference_support
            return binomial_interval(value * size / inflation, size / inflation)
        ends = np.array([measured.value, measured.low, measured.high])
        if self.metric.signed or measured.value <= 0:
            return Interval(*(value + (ends - measured.value) * math.sqrt(inflation)).tolist())
        return Interval(*(value * (ends / measured.value) ** min(math.sqrt(inflation), 30)).tolist())
