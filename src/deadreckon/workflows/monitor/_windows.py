"""One window's assessment as it is kept and shown, under false-alarm rates that hold over the whole run."""

import math
from typing import Any

import numpy as np

from deadreckon._base.results import plain
from deadreckon.assessment import Assessor, Counts
from deadreckon.outputs import Outputs
from deadreckon.report.audit_json import judgement_json
from deadreckon.report.checks import check_json
from deadreckon.report.verdict import verdict_of
from deadreckon.shift import FALSE_ALARMS, Diagnosis

MOST_MOVED = 3


def allowance(turn: int) -> float:
    """The share of the false-alarm rate that a window may spend. Over all turns from 1, the shares add up to one."""
    return 1 / math.log2(turn + 1) - 1 / math.log2(turn + 2)


def assess_window(
    assessor: Assessor, sample: Outputs, counts: Counts, false_alarms: float, unreadable: int = 0
) -> dict[str, Any]:
    """``sample`` holds random rows of the window, and ``counts`` are of all its rows."""
    assessment = assessor.assess(sample, counts=counts, unreadable=unreadable, false_alarms=false_alarms, details=False)
    assert assessment.diagnosis is not None
    judgements = {judgement.metric.name: judgement for judgement in assessment.judgements}
    measured = {name: judgement.measured for name, judgement in judgements.items()}
    return plain(
        {
            "verdict": vars(verdict_of(assessment)) | {"basis": assessment.headline.basis},
            "metrics": [judgement_json(judgement) for judgement in assessment.judgements],
            "checks": [check_json(check) for check in assessment.checks],
            "shift": _shift(assessment.diagnosis, sample.classes) | {"threshold": false_alarms / 2},
            "estimate": {name: judgement.estimated for name, judgement in judgements.items()},
            "measured": {"rows": assessment.labelled, **measured} if assessment.labelled else None,
        }
    )


def _shift(diagnosis: Diagnosis, classes: tuple[str, ...]) -> dict[str, Any]:
    moved = [shift for shift in diagnosis.features if diagnosis.detected and shift.p_value <= FALSE_ALARMS]
    shares = []
    if diagnosis.kind == "label" and (priors := diagnosis.priors) is not None:
        for at in np.argsort(-np.abs(priors.target - priors.reference))[:MOST_MOVED]:
            shares.append({"class": classes[at], "reference": priors.reference[at], "target": priors.target[at]})
    return {
        "detected": diagnosis.detected,
        "p_value": diagnosis.p_value,
        "kind": diagnosis.kind,
        "features": moved[:MOST_MOVED],
        "priors": shares,
    }
