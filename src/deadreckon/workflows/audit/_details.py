"""What an audit shows beside its verdict."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import InputError, OptionError
from deadreckon._base.methods import Method
from deadreckon._numerics.quantile import binomial_interval
from deadreckon.assessment import (
    Assessment,
    Assessor,
    AuditRecord,
    Calibration,
    ClassFigures,
    Goal,
    Thresholds,
    TradeOff,
    anomaly_details,
    answer_details,
    design_for,
    set_details,
)
from deadreckon.calibration import CrossValidated
from deadreckon.estimation import only_decisions
from deadreckon.metrics import RATIOS, Measurements
from deadreckon.outputs import Outputs, task_of
from deadreckon.sampling import independent_size, unit_codes
from deadreckon.shift import Diagnosis, Explanation, cluster_transport, sparse_transport, stability_of
from deadreckon.workflows._catalogue import cited
from deadreckon.workflows.audit._groups import by_group
from deadreckon.workflows.audit._rows import rows_to_look_at

CURVE_POINTS = 40
TASK_DETAILS: dict[str, Callable[[Assessor, Assessment, bool], object]] = {
    "answers": answer_details,
    "anomalies": anomaly_details,
    **dict.fromkeys(("multilabel", "masks", "tokens"), set_details),
}
SELECTIVE = "the labels do not cover flagged and unflagged rows evenly"


def record_of(assessor: Assessor, assessment: Assessment, show_rows: bool) -> AuditRecord:
    progress.step("Writing the report")
    calibration = _calibration(assessor)
    explanation = None if assessment.diagnosis is None else _explanation(assessment.diagnosis)
    details = TASK_DETAILS.get(assessor.reference.task)
    record = AuditRecord(
        assessment=assessment,
        baseline=assessor.baseline,
        reference=assessor.measurements,
        calibration=calibration,
        groups=by_group(assessor, assessment),
        thresholds=thresholds(assessor, assessment, {}),
        methods_used=_methods_used(assessor, assessment, calibration, explanation is not None),
        show_rows=show_rows,
        of_task=None if details is None else details(assessor, assessment, show_rows),
    )
    if assessment.estimate is None:
        return record
    assert assessment.diagnosis is not None and assessment.target is not None
    return dataclasses.replace(
        record,
        measured=_measured(assessor, assessment),
        classes=_classes(assessment),
        explanation=explanation,
        stability=stability_of(assessment.diagnosis._evidence, assessment.target),
        rows_to_look_at=rows_to_look_at(assessment.estimate, show_rows),
        labels_needed=_labels_needed(assessment),
    )


def trade_off(assessor: Assessor, assessment: Assessment) -> TradeOff:
    """On the target if there is one."""
    if (positive := assessor.counter.positive) is None:
        raise OptionError("A threshold needs a classifier, and with more than two classes --positive.")
    if assessment.target is None:
        return TradeOff.measured(assessor.reference, positive)
    return TradeOff.on_target(assessment, positive)


def thresholds(assessor: Assessor, assessment: Assessment, wanted: Mapping[str, float]) -> Thresholds | None:
    """With nothing wanted, the goals are the reference's own figures."""
    objective = assessor.objective
    reference = assessor.reference
    positive = assessor.counter.positive
    stuck = any(check.problem == "stuck_score" for check in assessment.checks)
    if not wanted and (positive is None or stuck or only_decisions(assessor.baseline.subsample)):
        return None
    curve = trade_off(assessor, assessment)
    assert positive is not None
    goals = dict(wanted)
    if not wanted and assessment.target is not None:
        figures = {name: objective.metric(name, reference) for name in ("precision", "recall", "flagged")}
        goals = {name: metric.value(metric.totals(reference).sums) for name, metric in figures.items()}
        goals = {name: value for name, value in goals.items() if value > 0}
    top_class = 0.5 if len(reference.classes) == 2 and not objective.own_decisions else None
    return Thresholds(
        current=objective.threshold or top_class,
        basis=curve.basis,
        reference=TradeOff.measured(reference, positive).points(CURVE_POINTS),
        target=() if assessment.target is None else curve.points(CURVE_POINTS),
        goals=tuple(Goal(name, value, bool(wanted), curve.reaching(name, value)) for name, value in goals.items()),
    )


def _calibration(assessor: Assessor) -> Calibration | None:
    if not task_of(assessor.reference).has_classes:
        return None
    choice = CrossValidated(rng=assessor.baseline.seed).fit(assessor.baseline.subsample)
    return Calibration(choice.name_, choice.best_.keeps_ranking, choice.losses_)


def _explanation(diagnosis: Diagnosis) -> dict[str, Explanation] | None:
    evidence = diagnosis._evidence
    if diagnosis.detected and diagnosis.features and not task_of(evidence.subsample).derives_features:
        with suppress(InputError):  # There are no numeric features.
            sides = (evidence.baseline.subsample, evidence.subsample)
            seed = evidence.baseline.seed
            return {"sparse": sparse_transport(*sides, rng=seed), "clusters": cluster_transport(*sides, rng=seed)}
    return None


def _measured(assessor: Assessor, assessment: Assessment) -> Measurements | None:
    """Where labels favour one decision, as when only alerts are followed up, no figure is taken at face value."""
    target = assessment.target
    if target is None or not assessment.labelled:
        return None
    measured = assessor.measure(target)
    values = dict(measured.values)
    if not assessment.fully_labelled and _selective(target, assessor.counter.positive):
        values = {
            name: dataclasses.replace(figure, value=math.nan, low=math.nan, high=math.nan)
            for name, figure in values.items()
        }
        values["precision"] = measured["precision"]
    values |= {j.metric.name: j.measured for j in assessment.judgements if j.measured is not None}
    undefined = {name: measured.undefined.get(name, SELECTIVE) for name in values if math.isnan(values[name].value)}
    return Measurements(measured.rows, values, undefined)


def _selective(target: Outputs, positive: int | None) -> bool:
    if positive is None:
        return False
    flagged = target.predictions == positive
    if flagged.all() or not flagged.any():
        return False
    one, other = (binomial_interval(target.labelled[side].sum(), side.sum(), 0.99) for side in (flagged, ~flagged))
    return min(one.value, other.value) == 0 or one.low > other.high or other.low > one.high


def _classes(assessment: Assessment) -> ClassFigures | None:
    estimate = assessment.estimate
    target = assessment.target
    assert estimate is not None and target is not None
    if assessment.fully_labelled and task_of(target).has_classes:
        return _measured_classes(target._labelled_rows())
    return None if estimate.confusion is None else ClassFigures("estimated", estimate.classes, estimate.confusion)


def _measured_classes(rows: Outputs) -> ClassFigures:
    confusion = np.zeros((len(rows.classes) + 1, len(rows.classes)))
    np.add.at(confusion, (rows._require("labels"), rows.predictions), 1 if rows.weights is None else rows.weights)
    confusion /= confusion.sum()
    counts = confusion * independent_size(unit_codes(rows), rows.weights)
    hits = np.diagonal(counts)
    actual = counts.sum(axis=1)
    predicted = counts.sum(axis=0)
    figures = {
        name: {
            metric: binomial_interval(hits[at], max(hits[at], of_actual * actual[at] + of_predicted * predicted[at]))
            for metric, (of_actual, of_predicted) in RATIOS.items()
        }
        for at, name in enumerate(rows.classes)
    }
    return ClassFigures("measured", figures, confusion)


def _labels_needed(assessment: Assessment) -> tuple[tuple[float, int], ...]:
    headline = assessment.headline
    if assessment.sample is None or headline.metric.labels_from == "no rows":
        return ()
    margins = [0.05, 0.03, 0.01]
    if not headline.metric.is_share:
        margins = [share * abs(headline.current.value) for share in (0.1, 0.05)]
    design = design_for(assessment)
    return tuple((margin, design.labels_needed(margin)) for margin in margins if margin > 0)


def _methods_used(
    assessor: Assessor, assessment: Assessment, calibration: Calibration | None, explained: bool
) -> tuple[Method, ...]:
    used: dict[str, list[str]] = {"metrics": list(assessor.measurements.values)}
    diagnosis = assessment.diagnosis
    estimate = assessment.estimate
    if calibration is not None:
        used["calibration"] = [calibration.method]
        if diagnosis is not None:
            used["calibration"] += ["temperature", "bias_corrected"]
    if diagnosis is not None and estimate is not None:
        detector = diagnosis._evidence.detector
        used["novelty"] = list(detector.parts_) if detector else []
        used["shift"] = list(diagnosis.tests)
        if diagnosis.priors is not None:
            used["shift"].append("mlls")
        if explained:
            used["shift"] += ["sparse_transport", "cluster_transport"]
        used["estimation"] = list(estimate.methods)
    return tuple(cited(used))
