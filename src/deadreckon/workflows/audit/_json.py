"""An audit as its JSON, from which the terminal summary and the page are drawn."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import InputError, listing
from deadreckon._base.results import FORMAT_VERSION, plain
from deadreckon.calibration import CrossValidated
from deadreckon.estimation import Estimate, follows_scores, only_decisions
from deadreckon.metrics import Measurements
from deadreckon.outputs import Outputs
from deadreckon.report import number, percent
from deadreckon.report.verdict import BLIND_SPOT, meaning_of
from deadreckon.shift import Diagnosis, Evidence, cluster_transport, sparse_transport
from deadreckon.workflows._catalogue import cited
from deadreckon.workflows.audit._groups import by_group
from deadreckon.workflows.audit._rows import rows_to_look_at

if TYPE_CHECKING:
    from deadreckon.workflows.audit._audit import Report

MOST_CELLS = 400
MOST_FEATURES = 100


def as_json(report: "Report") -> dict[str, Any]:
    progress.step("Writing the report")
    baseline, target = report._assessor.baseline, report._assessment.target
    skipped = dict(_skipped(baseline.whole, target))
    document: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "task": baseline.whole.task,
        "verdict": {
            **plain(report.verdict),
            "basis": report._assessment.headline.basis,
            "tolerance": report._assessment.headline.tolerance,
        },
        "checks": report._assessment.checks,
        "reference": {
            "source": baseline.whole.source,
            **_measured(report.reference),
            "calibration": _calibration(report),
        },
        **dict.fromkeys(("target", "shift", "estimate", "measured", "sample")),
        "rows_to_look_at": [],
    }
    if target is not None and report.shift is not None and report.estimate is not None:
        document |= {
            "target": {"source": target.source, "rows": len(target)},
            "shift": _shift(report.shift, skipped),
            "estimate": _estimate(report.estimate, target),
            "measured": report.measured and _measured(report.measured),
            "sample": _sample(report),
            "rows_to_look_at": rows_to_look_at(report.estimate),
        }
    document |= by_group(report)
    if (file := report._files.get("target")) is not None:
        document["target"]["rows"] = file.total
        for row in document["rows_to_look_at"]:
            row["row"] = file.positions[row["row"]]
    document |= {"notes": list(_notes(report)), "skipped": skipped}
    return plain(document | {"methods_used": cited(_used(report, document))})


def _measured(measured: Measurements) -> dict[str, Any]:
    values = {name: interval.value for name, interval in measured.values.items()}
    return {"rows": measured.rows, **values, "intervals": measured.values, "undefined": measured.undefined}


def _calibration(report: "Report") -> dict[str, Any] | None:
    if report._assessor.baseline.whole.task == "regression":
        return None
    choice = CrossValidated(rng=report._assessor.baseline.seed).fit(report._assessor.baseline.near)
    return {"method": choice.name_, "keeps_ranking": choice.best_.keeps_ranking, "held_out_nll": choice.losses_}


def _shift(diagnosis: Diagnosis, skipped: dict[str, str]) -> dict[str, Any]:
    evidence, priors = diagnosis._evidence, diagnosis.priors
    explanation = None
    if diagnosis.detected and diagnosis.features:
        try:
            sides, seed = (evidence.baseline.near, evidence.near), evidence.baseline.seed
            explanation = {
                "sparse": sparse_transport(*sides, rng=seed),
                "clusters": cluster_transport(*sides, rng=seed),
            }
        except InputError as error:
            skipped["the shift as a move of rows"] = str(error)
    shares = () if priors is None else zip(evidence.target.classes, priors.reference, priors.target, strict=True)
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
        "explanation": explanation,
    }


def _estimate(estimate: Estimate, target: Outputs) -> dict[str, Any]:
    cells = []
    if (confusion := estimate.confusion) is not None:
        largest = np.argpartition(-confusion.ravel(), min(MOST_CELLS, confusion.size - 1))[:MOST_CELLS]
        for true, said in zip(*np.unravel_index(np.sort(largest), confusion.shape), strict=True):
            if confusion[true, said] > 1e-6:
                name = (*target.classes, None)[true]
                cells.append({"true": name, "predicted": target.classes[said], "share": confusion[true, said]})
    shown = ("methods", "weights", "reason", "skipped", "classes", "groups")
    return {**estimate.values, **{name: getattr(estimate, name) for name in shown}, "confusion": cells}


def _sample(report: "Report") -> dict[str, Any] | None:
    if (sample := report.sample) is None:
        return None
    headline = report._assessment.headline
    margins = [0.05, 0.03, 0.01]
    if not headline.metric.is_share:
        margins = [share * abs(headline.current.value) for share in (0.1, 0.05)]
    return {
        "rows": len(sample.rows),
        "asked": len(sample._asked),
        **sample.values,
        "labels_alone": sample.labels_alone,
        "contradicts": sample.contradicts,
        "labels_needed": [{"margin": m, "labels": report.labels_needed(margin=m)} for m in margins if m > 0],
    }


def _notes(report: "Report") -> Iterator[str]:
    """What a reader must know about the inputs."""
    baseline, target = report._assessor.baseline, report._assessment.target
    reference = baseline.whole
    for name, file in report._files.items():
        if name != "train" and len(file.outputs) < file.total:
            yield f"The {name} has {file.total:,} rows. All were read, and {len(file.outputs):,} random ones were kept."
    if baseline.unlabelled:
        yield f"{baseline.unlabelled:,} reference rows have no label and were left out."
    if reference.task == "classification":
        labels = reference._require("labels")
        if absent := [reference.classes[at] for at in np.setdiff1d(np.arange(len(reference.classes)), labels)]:
            yield f"The reference has no row of class {listing(absent)}, so figures for those are guesses."
        if (labels < 0).any():
            names = sorted(set(reference.label_names[labels < 0].tolist()) - {""})
            which = f" ({listing(names)})" if names else ""
            yield f"{(labels < 0).sum():,} reference rows count as errors, since the model lacks their class{which}."
    if target is None or report.shift is None:
        return
    if reference.task == "classification":
        yield from _about_decisions(report.shift._evidence)
    if lost := [name for name in reference.feature_names if name not in target.feature_names]:
        yield f"The target lacks the features {listing(lost)}."
    if (evidence := report.shift._evidence).left_out:
        yield f"The feature {listing(evidence.left_out)} only names, counts or dates a row, and was left out."
    if len(evidence.near) < len(target):
        scores = "all of them" if len(evidence.target) == len(target) else f"{len(evidence.target):,}"
        yield (
            f"The tests and the figures by class and group used {len(evidence.near):,} random target rows, and the "
            f"estimators on scores {scores}. The ranges allow for that."
        )
    if report.measured is not None and report._assessment.headline.basis != "measured":
        yield f"The target's {report.measured.rows:,} labelled rows may not be typical, so the estimate ignores them."
    if report.sample is not None and not report.sample.contradicts:
        alone = (number if report.sample.accuracy is None else percent)(report.sample.labels_alone)
        yield f"The labels alone give {alone}. The figure shown also leans on the estimate, and its interval does not."
    if report.sample is not None and (blank := len(report.sample._asked) - len(report.sample.rows)):
        yield f"{blank:,} rows of the sheet are empty. The interval holds only if they were not skipped for being hard."


def _about_decisions(evidence: Evidence) -> Iterator[str]:
    sides = {"reference": evidence.baseline.near, "target": evidence.near}
    if len(own := [name for name, side in sides.items() if not follows_scores(side)]) == 1:
        yield (
            f"Only the {own[0]}'s predictions follow a threshold of their own, so two decision rules are being "
            "compared. If the model has one rule, give its predictions in both files."
        )
    if evidence.field == "scores" and only_decisions(evidence.baseline.near):
        yield "Every probability is 0 or 1, so only a change in the mix of predicted classes can be seen. Add features."


def _skipped(reference: Outputs, target: Outputs | None) -> Iterator[tuple[str, str]]:
    if target is None:
        yield "the shift and the estimate", "They need a target."
        return
    embeddings, features = (
        all(getattr(side, name) is not None for side in (reference, target)) for name in ("embeddings", "features")
    )
    if not embeddings and not features:
        yield "the map, and novelty by distance", "They need embeddings or features in both files."
    if not features:
        yield "which features moved", "It needs raw features in both files."
    if target.groups is None:
        yield "figures by group", "They need groups; in a table, use --group."


def _used(report: "Report", document: dict[str, Any]) -> dict[str, list[str]]:
    used: dict[str, list[str]] = {"metrics": list(report.reference.values)}
    if calibration := document["reference"]["calibration"]:
        used["calibration"] = [calibration["method"], *["temperature", "bias_corrected"] * bool(report.shift)]
    if report.shift is not None and report.estimate is not None:
        detector = report.shift._evidence.detector
        used["novelty"] = list(detector.parts_) if detector else []
        used["shift"] = [*report.shift.tests, *["mlls"] * bool(report.shift.priors)]
        used["shift"] += ["sparse_transport", "cluster_transport"] * bool(document["shift"]["explanation"])
        used["estimation"] = [*report.estimate.methods]
    return used
