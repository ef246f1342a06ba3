"""Any metric of predicted labels, pixels or entities, without labels.

Each item is true with its calibrated probability, as in CBPE. What that misses on the reference is then added back: on
average, or after a shift as it is missed on the reference rows nearest to the new ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import issparse
from scipy.special import expit, logit

from deadreckon._base import progress
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.neighbours import nearest
from deadreckon._numerics.quantile import binomial_interval
from deadreckon.calibration import isotonic
from deadreckon.estimation._expected import groups_of
from deadreckon.estimation._result import Estimate
from deadreckon.metrics import METRICS, SHARES, Metric, MetricOptions, Totals, ratio_parts
from deadreckon.outputs import Items, Outputs, row_f1, set_task_of
from deadreckon.sampling import independent_share, independent_size, unit_codes
from deadreckon.shift import Baseline, Diagnosis, Evidence

NEIGHBOURS = 30
FEWEST_ALIKE = 5
IMAGINED_ITEMS = 2
DRIFT = 0.3
DRIFT_WITH_CHANGE = 0.25
"""How far, in log-odds, a shift may move the truth unseen, and more for each unit by which the estimate moved. See
benchmarks/multilabel.py."""
UNSHIFTED = "No shift was detected, so the estimate is the reference's figure, adjusted for the probabilities."
SHIFTED = (
    "The data changed. The estimate assumes that a probability means what it meant on the reference, or on its nearest "
    "rows where there are embeddings or features. The range allows for some change in that."
)


class ItemCalibration:
    """One rising map from an item's score to its chance of being true, for all classes."""

    def __init__(self, reference: Outputs) -> None:
        items, true = set_task_of(reference).judged_items(reference)
        present = items.counts > 0
        steps, where = np.unique(np.round(4 * _log_odds(items.scores[present])), return_inverse=True)
        counts, hits = (np.bincount(where, part[present]) for part in (items.counts, true))
        self.log_odds, self.chances = isotonic(steps / 4, hits / counts, counts)

    def true(self, items: Items) -> Array:
        """The expected number of true items in each bin."""
        return items.counts * np.interp(_log_odds(items.scores), self.log_odds, self.chances)

    def overlaps(self, rows: Outputs) -> Array:
        items = set_task_of(rows).items(rows)
        return items.overlaps(self.true(items))


@dataclass(frozen=True)
class _Rows:
    """Some target rows, and the weight of each reference row's residual in their correction."""

    rows: Outputs
    beliefs: Array
    residual_weights: Array
    shifted: bool
    unfamiliar: float
    """The share of the target that is unlike the reference."""

    @cached_property
    def weights(self) -> Array:
        return _shares(self.rows)


class SetEstimator:
    def __init__(self, baseline: Baseline, metrics: Sequence[Metric]) -> None:
        self.reference = baseline.reference
        self.metrics = metrics
        self.calibration = ItemCalibration(self.reference)
        self.beliefs = self.calibration.overlaps(self.reference)
        self.overlaps = set_task_of(self.reference).overlaps(self.reference)

    def estimate(self, diagnosis: Diagnosis, *, details: bool = True) -> Estimate:
        progress.step("Estimating from the probabilities")
        evidence = diagnosis._evidence
        target = evidence.target
        kinds = METRICS[self.reference.task]
        beliefs = self.calibration.overlaps(target)
        neighbours = self._neighbours(evidence) if diagnosis.detected else None

        unfamiliar = 0.0 if diagnosis.novel_share is None else diagnosis.novel_share.value

        def chosen(inside: Array, shifted: bool) -> _Rows:
            rows = target.take(inside)
            own = beliefs[inside]
            weights = self._residual_weights(rows, own)
            if neighbours is not None and (subsample := neighbours[inside[: len(neighbours)]]).size:
                weights = np.bincount(subsample.ravel(), minlength=len(self.reference)) / subsample.size
            return _Rows(rows, own, weights, shifted, unfamiliar)

        whole = chosen(np.ones(len(target), bool), diagnosis.detected)
        others = [kind(self.reference, MetricOptions()) for kind in (kinds if details else kinds[:1])]
        values = {metric.name: self._figure(metric, whole) for metric in (*others, *self.metrics)}
        groups: dict[str, dict[str, dict[str, Interval]]] = {}
        for column, name, inside in groups_of(target) if details else ():
            part = chosen(inside, True)
            groups.setdefault(column, {})[name] = {metric.name: self._figure(metric, part) for metric in self.metrics}
        return Estimate(
            values=values,
            methods={"cbpe": values[kinds[0].name].value},
            weights={},
            reason=SHIFTED if diagnosis.detected else UNSHIFTED,
            skipped={},
            classes=self._classes(whole) if details else {},
            confusion=None,
            groups=groups,
            diagnosis=diagnosis,
            _rows=self.expected_f1(beliefs),
            _headline=self.metrics[0].name,
        )

    @staticmethod
    def expected_f1(beliefs: Array) -> Array:
        """(n,) an empty prediction is right if nothing is true."""
        return np.where(_is_empty(beliefs), np.exp(-beliefs[:, 2].sum(axis=1)), row_f1(beliefs))

    def _residual_weights(self, rows: Outputs, beliefs: Array) -> Array:
        """Rows with an empty prediction err in their own way, so each kind is corrected by its like."""
        shares = _shares(self.reference)
        was_empty = _is_empty(self.beliefs)
        if min(shares[was_empty].astype(bool).sum(), shares[~was_empty].astype(bool).sum()) < FEWEST_ALIKE:
            return shares
        before = shares @ was_empty
        after = _shares(rows) @ _is_empty(beliefs)
        return shares * np.where(was_empty, after / before, (1 - after) / (1 - before))

    def _neighbours(self, evidence: Evidence) -> Array | None:
        """The reference rows nearest to each of the evidence's ``subsample`` rows."""
        if evidence.points is None or len(evidence.points[0]) < 10 * NEIGHBOURS:
            return None
        before, after = map(unit_rows, evidence.points) if evidence.field == "embeddings" else evidence.points
        return nearest(after, before, NEIGHBOURS, device=evidence.baseline.device)[0]

    def _figure(self, metric: Metric, part: _Rows) -> Interval:
        measured = metric.statistics(self.reference)
        measured = measured.toarray() if issparse(measured) else measured
        residuals = measured - metric.expected(self.reference, self.beliefs)
        expected = metric.expected(part.rows, part.beliefs)
        hits, sizes = np.split(np.maximum(part.weights @ expected + part.residual_weights @ residuals, 0), 2)
        # A class that less than half a row is expected to have will probably not be counted.
        sizes = np.where((sizes * len(part.rows) >= 0.5) | (len(sizes) == 1), sizes, 0)
        sums = np.concatenate([np.minimum(hits, sizes), sizes])
        if math.isnan(value := metric.value(sums)):
            return metric.unknown()
        gradient = metric.gradient(sums)
        size = independent_size(unit_codes(part.rows), part.rows.weights)
        errors = (residuals - _shares(self.reference) @ residuals) @ gradient
        known = Totals.of(errors[:, None], part.residual_weights, self.reference.units)
        # The reference shows the correction only so well, and the new rows' own labels are as noisy again.
        variance = known.variance(np.ones(1)) + _shares(self.reference) @ errors**2 / size
        variance += Totals.of((expected @ gradient)[:, None], part.weights, part.rows.units).variance(np.ones(1))
        rows = 1 / (1 / known.effective_size + 1 / size)
        rows *= max(np.mean(measured.any(axis=1)), 1 / len(measured))
        # Near 0 or 1, the reference's variance would stand for far fewer rows than there are.
        variance = min(variance * (1 + 4 / known.effective_size), 2 * value * (1 - value) / rows)
        noise = metric.interval_from(value, variance if 1e-9 < value < 1 - 1e-9 else 0.0, rows)
        before = metric.value(_shares(self.reference) @ measured)
        if not part.shifted:
            return noise
        figure = _with_drift(noise, before, 1.0, part.unfamiliar)
        return Interval(figure.value, min(figure.low, self._if_unseen(metric, part, value)), figure.high)

    def _if_unseen(self, metric: Metric, part: _Rows, value: float) -> float:
        """The figure if the model finds fewer items because it now misses them, while rows hold as many as before."""
        before = _shares(self.reference) @ self.beliefs[:, 2].sum(axis=1)
        now = part.weights @ part.beliefs[:, 2].sum(axis=1)
        if not 0 < now < before:
            return value
        unseen = part.beliefs.copy()
        unseen[:, 2] += self.beliefs[:, 2].mean(axis=0) * (1 - now / before)
        old, new = (metric.value(part.weights @ metric.expected(part.rows, side)) for side in (part.beliefs, unseen))
        return value * new / old if old > 0 else value

    def _classes(self, part: _Rows) -> dict[str, dict[str, Interval]]:
        """One class's calibration is known less well than that of all, and drifts further."""
        weights = part.residual_weights * len(self.reference)
        seen, believed = (_cells(np.tensordot(weights, side, 1)) for side in (self.overlaps, self.beliefs))
        expected = np.tensordot(part.weights, part.beliefs, 1)
        # A factor, unlike a sum, cannot take a rare class's counts to zero.
        right, wrong, missed = _cells(expected) * (seen + IMAGINED_ITEMS) / (believed + IMAGINED_ITEMS)
        right = expected[1] * right / np.maximum(right + wrong, 1e-300)
        sums = np.array([[right, expected[1], right + missed]])
        names = set_task_of(self.reference).item_classes(self.reference.classes)
        figures: dict[str, dict[str, Interval]] = {name: {} for name in names}
        for share in SHARES:
            (hits,), (sizes,) = ratio_parts(sums, share)
            old_hits, old_sizes = ratio_parts(self.overlaps, share)
            rows = [
                np.minimum(ratio_parts(overlaps, share)[1], 1).sum(axis=0) * independent_share(side) + 0.5
                for overlaps, side in ((self.overlaps, self.reference), (part.beliefs, part.rows))
            ]
            before = old_hits.sum(axis=0) / np.maximum(old_sizes.sum(axis=0), 1e-300)
            for at, size in enumerate(1 / (1 / rows[0] + 1 / rows[1])):
                figure = Interval(math.nan, 0.0, 1.0)
                if sizes[at] > 0:
                    figure = binomial_interval(size * min(hits[at] / sizes[at], 1), size)
                    figure = _with_drift(figure, before[at], 1.5, part.unfamiliar) if part.shifted else figure
                figures[names[at]][share] = figure
        return figures


def _cells(overlaps: Array) -> Array:
    """The items that are rightly predicted, wrongly predicted and missed."""
    hits, predicted, true = overlaps
    return np.array([hits, predicted - hits, true - hits])


def _with_drift(noise: Interval, before: float, factor: float, unfamiliar: float) -> Interval:
    old, new = logit(np.clip([np.nan_to_num(before, nan=noise.value), noise.value], 0.01, 0.99))
    drift = factor * (DRIFT + DRIFT_WITH_CHANGE * abs(new - old))
    # Surer scores on unfamiliar rows may be overconfidence, so that part of a gain may be a loss of the same size.
    lowest = new - drift - 2 * unfamiliar * max(0.0, new - old)
    below = math.hypot(noise.value - noise.low, expit(new) - expit(lowest))
    above = math.hypot(noise.high - noise.value, expit(new + drift) - expit(new))
    return Interval(noise.value, max(0.0, noise.value - below), min(1.0, noise.value + above))


def _shares(rows: Outputs) -> Array:
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    return weights / max(weights.sum(), 1e-300)


def _is_empty(overlaps: Array) -> Array:
    return overlaps[:, 1].sum(axis=1) == 0


def _log_odds(scores: Array) -> Array:
    return logit(np.clip(scores.astype(np.float64), 5e-7, 1 - 5e-7))
