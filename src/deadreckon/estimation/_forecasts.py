"""A forecaster's error without outcomes.

Trends and seasons always take a series' inputs beyond the reference's, where a second model is worse than the first. So
this goes by each series' own errors and by the size of its forecasts alone.
"""

import math
from collections.abc import Sequence

import numpy as np

from deadreckon._base import progress
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon.estimation._expected import groups_of
from deadreckon.estimation._from_beliefs import ExpectedMetric
from deadreckon.estimation._loss import SPREADS, spread_of
from deadreckon.estimation._result import Estimate
from deadreckon.metrics import METRICS, Metric, MetricOptions
from deadreckon.outputs import Outputs
from deadreckon.sampling import ErrorGrowth, level_jumps, series_columns, series_names
from deadreckon.shift import Baseline, Diagnosis

BLOCKS = 5
DRIFT_BELOW = 0.18
DRIFT_ABOVE = 0.36
"""How far, on the log scale, another period's error may be from the estimate. See benchmarks/forecasts.py."""
REASON = (
    "These are forecasts of time series. Each series keeps its error on the reference, moved halfway to what the size "
    "of its forecasts suggests. The range allows for a harder period, but no estimate foresees a shock."
)


class ForecastEstimator:
    def __init__(self, baseline: Baseline, metrics: Sequence[Metric]) -> None:
        reference = baseline.given._labelled_rows()
        self.reference = reference = reference.take(~np.isnat(reference._require("times")))
        self.metrics = metrics
        self.columns = series_columns(reference)
        self.growth = ErrorGrowth.of(reference)
        self.names, codes = np.unique(series_names(reference, self.columns), return_inverse=True)
        outcomes = reference._require("labels")
        rows = np.bincount(codes)
        errors = np.abs(outcomes - reference.predictions)
        scales = self.growth.scales(reference.predictions)
        self.errors = np.bincount(codes, errors) / rows
        self.scales = np.bincount(codes, scales) / rows
        self.error_per_scale = errors.sum() / scales.sum()
        self.lowest = np.full(len(rows), np.inf)
        self.highest = np.full(len(rows), -np.inf)
        np.minimum.at(self.lowest, codes, np.minimum(outcomes, reference.predictions))
        np.maximum.at(self.highest, codes, np.maximum(outcomes, reference.predictions))

    def estimate(self, diagnosis: Diagnosis, *, details: bool = True) -> Estimate:
        progress.step("Estimating the error")
        evidence = diagnosis._evidence
        target = evidence.given._evolve(embeddings=None, layers={}).take(evidence.rows)
        spreads = [name for name in SPREADS if all(getattr(o, name) is not None for o in (self.reference, target))][:1]
        before, errors = (self._expected(rows, spreads) for rows in (self.reference, target))
        metrics = [*(kind(self.reference, MetricOptions()) for kind in METRICS["regression"][:2]), *self.metrics]
        fitted = [(ExpectedMetric(metric, self.reference, before), self._unrest(metric)) for metric in metrics]
        strayed = self._strayed(target)
        jumps = level_jumps(self.reference, target)

        def figures(inside: Array | slice, drift: float) -> dict[str, Interval]:
            rows = target.take(inside)
            own = errors[inside]
            found = {}
            # Errors that are correlated in time vary between periods by more than their number suggests.
            noise = math.sqrt(1 / BLOCKS + min(len(self.reference) / BLOCKS / len(rows), 4))
            growth = self._growth(rows)
            for expected, unrest in fitted:
                value = expected.value(rows, own)
                worst = expected.value(rows, own + strayed[inside])
                if not value > 0:
                    found[expected.metric.name] = expected.metric.unknown(value)
                    continue
                below, above = (math.hypot(unrest * noise, drift * end, growth) for end in (DRIFT_BELOW, DRIFT_ABOVE))
                # A jump is probably all error, but the low end allows that the outcomes jumped too.
                likely = expected.value(rows, own + jumps[inside])
                high = max(likely * math.exp(above), worst)
                found[expected.metric.name] = Interval(likely, value * math.exp(-below), high)
            return found

        groups: dict[str, dict[str, dict[str, Interval]]] = {}
        for column, name, inside in groups_of(target) if details else ():
            groups.setdefault(column, {})[name] = figures(inside, 1.0)
        values = figures(slice(None), 1.0)
        return Estimate(
            values=values,
            methods={"series_errors": values["mae"].value},
            weights={},
            reason=REASON,
            skipped={},
            classes={},
            confusion=None,
            groups=groups,
            diagnosis=diagnosis,
            _rows=errors,
            _headline=self.metrics[0].name,
            _sampling_only=figures(slice(None), 0.0),
        )

    def _series(self, rows: Outputs) -> tuple[Array, Array]:
        """Each row's position among the reference's series, and whether it is one of them."""
        names = series_names(rows, self.columns)
        at = np.searchsorted(self.names, names) % len(self.names)
        return at, self.names[at] == names

    def _expected(self, rows: Outputs, spreads: Sequence[str]) -> Array:
        """Errors grow with a series less surely than they differ between series, hence the root."""
        (at, known) = self._series(rows)
        scales = self.growth.scales(rows.predictions)
        errors = np.where(known, self.errors[at] * np.sqrt(scales / self.scales[at]), self.error_per_scale * scales)
        for name in spreads:
            if (usual := spread_of(self.reference, name).mean()) > 0:
                errors = (errors + spread_of(rows, name) * self.errors.mean() / usual) / 2
        return errors

    def _growth(self, rows: Outputs) -> float:
        """The log of the factor between the estimate and either no change or errors in full proportion."""
        at, known = self._series(rows)
        now = self.growth.scales(rows.predictions)[known].sum()
        return abs(math.log(now / self.scales[at[known]].sum())) / 2 if known.any() else DRIFT_ABOVE

    def _strayed(self, rows: Outputs) -> Array:
        """How far each forecast lies beyond where its series could have gone at the pace that the reference shows."""
        (at, known) = self._series(rows)
        times = self.reference._require("times")
        later = 0.0 if rows.times is None else np.nan_to_num((rows.times - times.max()) / np.ptp(times)).clip(0)
        lowest = self.lowest[at]
        highest = self.highest[at]
        reach = (highest - lowest) * later
        compound = np.divide(highest, lowest, out=np.ones(len(at)), where=lowest > 0).clip(max=10) ** np.minimum(
            later, 20
        )
        beyond = np.maximum(
            lowest - reach - rows.predictions, rows.predictions - np.maximum(highest + reach, highest * compound)
        )
        return known * beyond.clip(0)

    def _unrest(self, metric: Metric) -> float:
        """The standard deviation of the figure's logarithm over consecutive parts of the reference."""
        order = np.lexsort([self.reference.predictions, self.reference._require("times")])
        parts = (self.reference.take(part) for part in np.array_split(order, BLOCKS))
        figures = np.array([metric.value(metric.totals(part).sums) for part in parts])
        return float(np.log(figures).std(ddof=1)) if (figures > 0).all() else 1.0
