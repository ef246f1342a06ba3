"""The numbers behind an audit's figures. Their size does not grow with the rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.covariance import principal_axes
from deadreckon.assessment._record import AuditRecord
from deadreckon.metrics import Reliability, confidence_odds, reliability, risk_coverage
from deadreckon.outputs import Outputs, task_of
from deadreckon.shift import Evidence

MAP_ROWS = 1_000
CURVE_POINTS = 100
PERIODS = 20

Histograms = tuple[Array, Array, Array]
"""Bin edges, and the shares of the reference's rows and of the target's."""


@dataclass(frozen=True)
class ClassifierPictures:
    reliability: Mapping[str, Reliability]
    risk_coverage: Mapping[str, tuple[Array, Array]]
    confidence: Histograms | None


@dataclass(frozen=True)
class RegressorPictures:
    fit: Mapping[str, tuple[Array, Array]]
    predictions: Histograms | None
    over_time: Mapping[str, tuple[Array, Array, Array]]
    """For forecasts: some periods' middles, their mean absolute errors and their mean absolute outcomes."""


@dataclass(frozen=True)
class Pictures:
    of_task: Any
    """What the task's row of ``TASK_PICTURES`` gives, or None."""
    novelty: Histograms | None = None
    map: tuple[Array, Array] | None = None


def pictures_of(record: AuditRecord) -> Pictures:
    draw = TASK_PICTURES.get(record.baseline.whole.task)
    of_task = None if draw is None else draw(record)
    if record.assessment.diagnosis is None:
        return Pictures(of_task)
    evidence = record.assessment.diagnosis._evidence
    novelty = None
    if evidence.detector is not None and evidence.novelty is not None:
        novelty = histograms(evidence.detector.scores_, evidence.novelty)
    return Pictures(of_task, novelty, _map(evidence))


def labelled_sides(record: AuditRecord) -> dict[str, Outputs]:
    """The reference, and the target if it has its labels."""
    sides = {"reference": record.baseline.reference}
    target = record.assessment.target
    if target is not None and record.assessment.fully_labelled:
        sides["new data"] = target._labelled_rows()
    return sides


def histograms(before: Array, after: Array) -> Histograms:
    """The outermost bins take in the far tails."""
    ends = np.quantile(np.concatenate([before, after]).astype(np.float64), [0.005, 0.995])
    edges = np.linspace(ends[0], max(ends[1], ends[0] + 1e-6 * max(1, abs(ends[0]))), 31)
    counts = [np.histogram(np.clip(side.astype(np.float64), edges[0], edges[-1]), edges)[0] for side in (before, after)]
    return edges, counts[0] / len(before), counts[1] / len(after)


def _of_classifier(record: AuditRecord) -> ClassifierPictures:
    scored = {name: (confidence_odds(o), o.predictions == o.labels) for name, o in labelled_sides(record).items()}
    curves = {name: _curve(odds, ~right) for name, (odds, right) in scored.items()}
    estimate = record.assessment.estimate
    confidence = None
    if estimate is not None:
        odds = confidence_odds(estimate.diagnosis._evidence.subsample)
        curves["new data, estimated"] = _curve(odds, 1 - estimate._rows)
        confidence = histograms(expit(confidence_odds(record.baseline.subsample)), expit(odds))
    binned = {name: reliability(expit(odds), right, bins=10) for name, (odds, right) in scored.items()}
    return ClassifierPictures(binned, curves, confidence)


def _of_answers(record: AuditRecord) -> ClassifierPictures:
    """The confidence is the signals' combined chance of being right."""
    chances = expit(record.of_task._held_out)
    right = record.baseline.labels == 1
    binned = {"reference": reliability(chances, right, bins=10)}
    curves = {"reference": _curve(chances, ~right)}
    if (estimate := record.assessment.estimate) is None:
        return ClassifierPictures(binned, curves, None)
    curves["new data, estimated"] = _curve(estimate._rows, 1 - estimate._rows)
    if (target := record.assessment.target) is not None and record.assessment.fully_labelled:
        labels = target._require("labels")[estimate.diagnosis._evidence.rows]
        new = estimate._rows[~np.isnan(labels)]
        right = labels[~np.isnan(labels)] == 1
        binned["new data"] = reliability(new, right, bins=10)
        curves["new data"] = _curve(new, ~right)
    return ClassifierPictures(binned, curves, histograms(chances, estimate._rows))


def _of_regressor(record: AuditRecord) -> RegressorPictures:
    fit = {}
    for name, rows in labelled_sides(record).items():
        spaced = np.argsort(rows.predictions)[:: -(-len(rows) // MAP_ROWS)]
        fit[name] = rows.predictions[spaced], rows._require("labels")[spaced]
    diagnosis = record.assessment.diagnosis
    if diagnosis is None:
        return RegressorPictures(fit, None, _over_time(record))
    predictions = histograms(record.baseline.reference.predictions, diagnosis._evidence.target.predictions)
    return RegressorPictures(fit, predictions, _over_time(record))


def _over_time(record: AuditRecord) -> dict[str, tuple[Array, Array, Array]]:
    if not record.baseline.memory:
        return {}
    sides = {name: (o.times, task_of(o).errors(o), o.labels) for name, o in labelled_sides(record).items()}
    if (estimate := record.assessment.estimate) is not None:
        target = estimate.diagnosis._evidence.target
        sides["new data, estimated"] = target.times, estimate._rows, target.predictions
    curves = {}
    for name, (times, errors, sizes) in sides.items():
        if times is not None and sizes is not None and (timed := ~np.isnat(times)).any():
            clock = times[timed].astype(np.int64)
            steps = np.unique(clock, return_inverse=True)[1]
            periods = steps // -(-(steps.max() + 1) // PERIODS)
            sums = (np.bincount(periods, part) for part in (clock, errors[timed], np.abs(sizes[timed])))
            middles, mean_errors, mean_sizes = (total / np.bincount(periods) for total in sums)
            curves[name] = middles.astype(np.int64).astype("M8[us]"), mean_errors, np.maximum(mean_sizes, 1e-300)
    return curves


def _of_sets(record: AuditRecord) -> Histograms | None:
    """Of each row's expected F1."""
    return None if record.of_task._row_f1 is None else histograms(*record.of_task._row_f1)


def _curve(confidence: Array, losses: Array) -> tuple[Array, Array]:
    curve = risk_coverage(confidence, losses.astype(float))
    coverage = np.linspace(0.02, 1, CURVE_POINTS)
    return coverage, np.interp(coverage, curve.coverage, curve.risk)


def _map(evidence: Evidence) -> tuple[Array, Array] | None:
    if evidence.points is None or evidence.points[0].shape[1] < 2:
        return None
    before, after = (side[:MAP_ROWS] for side in evidence.points)
    centred = np.concatenate([before, after])
    centred = centred - centred.mean(axis=0)
    flat = centred @ principal_axes(centred, 2)
    return flat[: len(before)], flat[len(before) :]


TASK_PICTURES: dict[str, Callable[[AuditRecord], Any]] = {
    "classification": _of_classifier,
    "regression": _of_regressor,
    "answers": _of_answers,
    "masks": _of_sets,
}
"""The page shows each through ``report/templates/audit_<task>.html``."""
