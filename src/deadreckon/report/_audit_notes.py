"""What a reader must know about an audit's inputs, and what was left out."""

from collections.abc import Iterator

import numpy as np

from deadreckon._base.errors import listing
from deadreckon.assessment import AuditRecord, Objective
from deadreckon.estimation import only_decisions
from deadreckon.outputs import Outputs, follows_top_class, task_of
from deadreckon.report._figures import figure
from deadreckon.report.outcomes import outcome_notes
from deadreckon.sampling import Dependence
from deadreckon.shift import Evidence

FEW_PERIODS = 50
ROLES = {
    "id": "identifies rows",
    "counter": "counts rows",
    "year": "holds later calendar years",
    "file": "only names the file",
}
SIGNS = {
    "ids": "their ids repeat",
    "column": "they share a value of {column}",
    "times": "rows of the same time are alike",
    "runs": "neighbouring rows are alike",
}


def notes_of(record: AuditRecord) -> list[str]:
    """Warnings first, and last what the readers took each column for."""
    reference = record.baseline.whole
    target = record.assessment.target
    notes = [*outcome_notes(record.outcomes), *_about_reference(record)]
    if record.assessment.diagnosis is not None and target is not None:
        notes += _about_target(record, target, record.assessment.diagnosis._evidence)
    notes += [f"Reference: {note}" for note in reference.notes]
    if target is not None:
        notes += [f"New data: {note}" for note in target.notes if note not in reference.notes]
    return list(dict.fromkeys(notes))


def skipped_of(record: AuditRecord) -> dict[str, str]:
    reference = record.baseline.whole
    target = record.assessment.target
    if target is None:
        return {"the shift and the estimate": "They need a target."}
    embeddings = reference.embeddings is not None and target.embeddings is not None
    features = reference.features is not None and target.features is not None
    skipped = {}
    if not embeddings and not features:
        skipped["the map, and novelty by distance"] = "They need embeddings or features in both files."
    if not features:
        skipped["which features moved"] = "It needs raw features in both files."
    if target.groups is None:
        skipped["figures by group"] = "They need groups; in a table, use --group."
    return skipped


def decision_rule(objective: Objective) -> str:
    """Empty for a model that predicts its likeliest class."""
    if objective.label_thresholds:
        return "Each label is predicted from a threshold of its own."
    if objective.threshold is None:
        return (
            "The model's own decisions are used. No single threshold explains them." if objective.own_decisions else ""
        )
    if objective.positive is None:
        return f"A label or a pixel is predicted from a score of {objective.threshold:g}."
    rule = f"A row is flagged when its score for class {objective.positive} is at least {objective.threshold:g}"
    return f"{rule}." if objective.threshold_given else f"{rule}. That threshold was read off the predictions."


def _about_reference(record: AuditRecord) -> Iterator[str]:
    baseline = record.baseline
    reference = record.baseline.whole
    for name, (kept, total) in record.file_rows.items():
        if kept < total:
            yield f"The {name} has {total:,} rows. All were read, and {kept:,} random ones were kept."
    if record.assessment.objective.relative and record.assessment.target is not None:
        yield "These forecasts' errors grow with their size, so a higher MAE counts as harm only if WAPE rises too."
    if not task_of(reference).has_model and record.assessment.headline.basis == "estimated":
        yield "Anomalies that look like normal rows cannot be counted without labels, so the estimate leans low."
    if baseline.unlabelled:
        yield f"{baseline.unlabelled:,} reference rows have no label and were left out."
    yield from _dependence("reference", baseline.dependence)
    if task_of(reference).has_classes:
        labels = reference._require("labels")
        if absent := [reference.classes[at] for at in np.setdiff1d(np.arange(len(reference.classes)), labels)]:
            yield f"The reference has no row of class {listing(absent)}, so figures for those are guesses."
        if (labels < 0).any():
            names = sorted(set(reference.label_names[labels < 0].tolist()) - {""})
            which = f" ({listing(names)})" if names else ""
            yield f"{(labels < 0).sum():,} reference rows count as errors, since the model lacks their class{which}."


def _about_target(record: AuditRecord, target: Outputs, evidence: Evidence) -> Iterator[str]:
    assessment = record.assessment
    reference = record.baseline.whole
    if task_of(reference).has_classes:
        yield from _about_decisions(evidence, assessment.objective)
    yield from _dependence("target", evidence.dependence)
    if (
        record.baseline.memory
        and min(periods := (len(record.baseline.subsample), len(evidence.subsample))) < FEW_PERIODS
    ):
        yield f"The shift tests compare {periods[0]:,} independent rows with {periods[1]:,}, so see only gross changes."
    if reference.feature_names and target.features is None:
        yield f"The target lacks the features {listing(reference.feature_names)}."
    for name, role in evidence.left_out.items():
        yield f"The column {listing([name])} {ROLES[role]}, so it was left out of the features."
    if len(evidence.subsample) < len(target) and evidence.dependence is None:
        scores = "all of them" if len(evidence.target) == len(target) else f"{len(evidence.target):,}"
        yield (
            f"The tests and the figures by class or group used {len(evidence.subsample):,} random target rows, and the "
            f"estimators on scores {scores}. The ranges allow for that."
        )
    if assessment.labelled and not assessment.fully_labelled:
        measured = [
            j.metric.title for j in assessment.judgements if j.basis == "measured" and j.metric.labels_from != "no rows"
        ]
        if measured:
            yield f"The flagged rows have labels and the others lack them, so they measure only {measured[0].lower()}."
        else:
            yield f"The target's {assessment.labelled:,} labels may not be typical, so the estimate ignores them."
    if (sample := assessment.sample) is None:
        return
    if assessment.headline.basis == "sampled" and not sample.contradicts:
        alone = figure(sample.labels_alone, assessment.headline.metric.is_share)
        yield (
            f"The labels alone give {alone}. The figure shown also uses the estimate without labels. Its interval "
            "uses the labels alone."
        )
    if unseen := [j.metric.title.lower() for j in assessment.judgements if j.basis == "estimated"]:
        yield (
            "The sheet lacks labels for either the flagged or the unflagged rows, so it cannot measure "
            f"{' or '.join(unseen)}."
        )
    if blank := len(sample._asked) - len(sample.rows):
        yield f"{blank:,} rows of the sheet are empty. The interval holds only if they were not skipped for being hard."


def _about_decisions(evidence: Evidence, objective: Objective) -> Iterator[str]:
    sides = {"reference": evidence.baseline.subsample, "target": evidence.subsample}
    own = [name for name, side in sides.items() if not follows_top_class(side)]
    if len(own) == 1 and not objective.threshold_given:
        yield (
            f"Only the {own[0]}'s predictions follow a threshold of their own, so two decision rules are being "
            "compared. If the model has one rule, give it with --threshold."
        )
    if evidence.field == "scores" and only_decisions(evidence.baseline.subsample):
        yield "Every probability is 0 or 1, so only a change in the mix of predicted classes can be seen. Add features."


def _dependence(side: str, dependence: Dependence | None) -> Iterator[str]:
    if dependence is not None and dependence.source != "given":
        sign = SIGNS[dependence.source].format(column=listing([dependence.column]))
        yield (
            f"The {side}'s rows are not independent, since {sign}. The tests and ranges count them as "
            f"{dependence.units:,} units. To name the units, use --unit."
        )
