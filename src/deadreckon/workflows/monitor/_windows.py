"""One window's assessment as it is kept and shown, under false-alarm rates that hold over the whole run."""

import math
from collections.abc import Iterator

import numpy as np

from deadreckon.assessment import Assessment, Assessor, Check, Counts
from deadreckon.outputs import Outputs
from deadreckon.report.audit_json import judgement_json
from deadreckon.report.checks import check_json
from deadreckon.report.verdict import verdict_of
from deadreckon.results.monitoring import (
    FailedCheck,
    JudgedMetric,
    MovedFeature,
    Window,
    WindowGroup,
    WindowShift,
    WindowVerdict,
)
from deadreckon.shift import FALSE_ALARMS, Diagnosis, stability_of

MOST_MOVED = 3
MOST_GROUPS = 50
FEWEST_GROUP_ROWS = 10
FULLY_LABELLED = 0.95


def allowance(turn: int) -> float:
    """The share of the false-alarm rate that a window may spend. Over all turns from 1, the shares add up to one."""
    return 1 / math.log2(turn + 1) - 1 / math.log2(turn + 2)


def assess_window(
    assessor: Assessor, sample: Outputs, counts: Counts, false_alarms: float, unreadable: int = 0
) -> Window:
    """``sample`` holds random rows of the window, and ``counts`` are of all its rows."""
    grouped = sample.groups is not None
    assessment = assessor.assess(
        sample, counts=counts, unreadable=unreadable, false_alarms=false_alarms, details=grouped
    )
    assert assessment.diagnosis is not None
    judgements = {judgement.metric.name: judgement for judgement in assessment.judgements}
    measured = {name: judgement.measured for name, judgement in judgements.items()}
    return Window(
        verdict=WindowVerdict(**vars(verdict_of(assessment)), basis=assessment.headline.basis),
        shift=_shift(assessment.diagnosis, sample, false_alarms / 2),
        estimate={name: judgement.estimated for name, judgement in judgements.items()},
        measured={"rows": assessment.labelled, **measured} if assessment.labelled else None,
        metrics=tuple(JudgedMetric(**judgement_json(judgement)) for judgement in assessment.judgements),
        checks=tuple(FailedCheck(**check_json(check)) for check in assessment.checks),
        groups=tuple(_groups(assessor, assessment, sample)) if grouped else (),
    )


def without_any_output(rows: int) -> Window:
    reason = f"None of the {rows:,} rows has a score or a prediction."
    step = "Find out why the model's output was not logged."
    return Window(
        verdict=WindowVerdict("alarm", "The model's output is missing.", (reason,), (step,), "measured"),
        shift=WindowShift(),
        checks=(FailedCheck(**check_json(Check("score", "unreadable", 0.0, 1.0))),),
    )


def _shift(diagnosis: Diagnosis, sample: Outputs, threshold: float) -> WindowShift:
    moved = [shift for shift in diagnosis.features if diagnosis.detected and shift.p_value <= FALSE_ALARMS]
    shares = []
    if diagnosis.kind == "label" and (priors := diagnosis.priors) is not None:
        for at in np.argsort(-np.abs(priors.target - priors.reference))[:MOST_MOVED]:
            shares.append({"class": sample.classes[at], "reference": priors.reference[at], "target": priors.target[at]})
    features = tuple(MovedFeature(**vars(shift)) for shift in moved[:MOST_MOVED])
    psi = stability_of(diagnosis._evidence, sample)
    return WindowShift(diagnosis.detected, diagnosis.p_value, diagnosis.kind, features, tuple(shares), threshold, psi)


def _groups(assessor: Assessor, assessment: Assessment, sample: Outputs) -> Iterator[WindowGroup]:
    """The largest groups' headline: measured where nearly all their rows have labels, and else estimated."""
    name = assessment.headline.metric.name
    estimates = {} if assessment.estimate is None else assessment.estimate.groups
    cells = sample._require("groups").reshape(len(sample), -1).astype(str)
    for column, members in zip(sample.group_names, cells.T, strict=True):
        values, sizes = np.unique(members, return_counts=True)
        for at in np.argsort(-sizes, kind="stable")[: min(MOST_GROUPS, (sizes >= FEWEST_GROUP_ROWS).sum())]:
            value = str(values[at])
            rows = sample.take(members == values[at])
            if rows.labelled.mean() >= FULLY_LABELLED:
                figure = assessor.measure(rows).values.get(name)
                basis = "measured"
            else:
                figure = estimates.get(column, {}).get(value, {}).get(name)
                basis = "estimated"
            yield WindowGroup(column, value, len(rows) / len(sample), figure, basis)
