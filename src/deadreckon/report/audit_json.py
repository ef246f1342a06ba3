"""An audit's record as JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deadreckon._base.results import FORMAT_VERSION, plain
from deadreckon._numerics.arrays import Array
from deadreckon.assessment import AuditRecord, GroupFigures, Judgement
from deadreckon.metrics import Measurements
from deadreckon.report._audit_notes import notes_of, skipped_of
from deadreckon.report.checks import check_json
from deadreckon.report.verdict import BLIND_SPOT, meaning_of, verdict_of
from deadreckon.shift import Diagnosis

MOST_CELLS = 400
MOST_FEATURES = 100


def as_json(record: AuditRecord) -> dict[str, Any]:
    assessment = record.assessment
    reference = record.baseline.whole
    headline = assessment.headline
    document: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "task": reference.task,
        "verdict": {**vars(verdict_of(assessment)), "basis": headline.basis, "tolerance": headline.tolerance},
        "objective": assessment.objective.to_dict(),
        "metrics": [judgement_json(judgement) for judgement in assessment.judgements],
        "checks": [check_json(check) for check in assessment.checks],
        "reference": {"source": reference.source, **_measured(record.reference), "calibration": record.calibration},
        **dict.fromkeys(("target", "shift", "estimate", "measured", "sample")),
    }
    if assessment.target is not None and assessment.diagnosis is not None:
        document["target"] = {"source": assessment.target.source, "rows": record.target_rows}
        document["shift"] = _shift(assessment.diagnosis, reference.classes) | {
            "explanation": record.explanation,
            "psi": record.stability,
        }
    if (estimate := assessment.estimate) is not None:
        shown = {
            name: getattr(estimate, name) for name in ("methods", "weights", "reason", "skipped", "classes", "groups")
        }
        document["estimate"] = {
            **estimate.values,
            **shown,
            "confusion": cells_of(estimate.confusion, reference.classes),
        }
    if record.measured is not None:
        document["measured"] = _measured(record.measured)
        if record.classes is not None and record.classes.basis == "measured":
            confusion = cells_of(record.classes.confusion, reference.classes)
            document["measured"] |= {"classes": record.classes.figures, "confusion": confusion}
    if (sample := assessment.sample) is not None:
        document["sample"] = {
            "rows": len(sample.rows),
            "asked": len(sample._asked),
            **sample.values,
            "labels_alone": sample.labels_alone,
            "contradicts": sample.contradicts,
            "labels_needed": [{"margin": margin, "labels": labels} for margin, labels in record.labels_needed],
        }
    document |= {
        "outcomes": record.outcomes,
        "thresholds": record.thresholds,
        "rows_to_look_at": record.rows_to_look_at,
        "groups": record.groups and _groups(record.groups),
        "notes": notes_of(record),
        "skipped": skipped_of(record),
        "methods_used": record.methods_used,
    }
    return plain(document) | (plain(record.of_task) or {})


def judgement_json(judgement: Judgement) -> dict[str, Any]:
    shown = ("level", "basis", "reference", "current", "tolerance")
    return {"name": judgement.metric.name, **{name: getattr(judgement, name) for name in shown}}


def cells_of(confusion: Array | None, classes: Sequence[str]) -> list[dict[str, Any]]:
    """The largest cells. A true class of None is one that the model lacks."""
    if confusion is None:
        return []
    largest = np.argpartition(-confusion.ravel(), min(MOST_CELLS, confusion.size - 1))[:MOST_CELLS]
    return [
        {"true": (*classes, None)[true], "predicted": classes[predicted], "share": float(confusion[true, predicted])}
        for true, predicted in zip(*np.unravel_index(np.sort(largest), confusion.shape), strict=True)
        if confusion[true, predicted] > 1e-6
    ]


def _measured(measured: Measurements) -> dict[str, Any]:
    values = {name: interval.value for name, interval in measured.values.items()}
    return {"rows": measured.rows, **values, "intervals": measured.values, "undefined": measured.undefined}


def _shift(diagnosis: Diagnosis, classes: Sequence[str]) -> dict[str, Any]:
    priors = diagnosis.priors
    shares = () if priors is None else zip(classes, priors.reference, priors.target, strict=True)
    return {
        "detected": diagnosis.detected,
        "p_value": diagnosis.p_value,
        "kind": diagnosis.kind,
        "meaning": meaning_of(diagnosis),
        "blind_spot": BLIND_SPOT,
        "tests": {name: {"p_value": test.p_value, "effect": test.effect} for name, test in diagnosis.tests.items()},
        "priors": [{"class": name, "reference": before, "target": after} for name, before, after in shares],
        "novel_share": diagnosis.novel_share,
        "features": diagnosis.features[:MOST_FEATURES],
    }


def _groups(found: GroupFigures) -> dict[str, Any]:
    return {
        "measured_on": found.measured_on,
        "guard": {"coverage": found.coverage, "max_risk": found.max_risk},
        "figures": [{"where": group.where, "rows": group.rows, **group.values} for group in found.groups],
        "worst_slices": found.worst_slices,
    }
