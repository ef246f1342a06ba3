"""The audit's measured figures by group, and its worst slices."""

import dataclasses
from typing import Literal

import numpy as np

from deadreckon._base import progress
from deadreckon.assessment import Assessment, Assessor, GroupFigures
from deadreckon.groups import Group, breakdown, worst_slices
from deadreckon.outputs import Outputs, drawn_rows, task_of, working_rows
from deadreckon.shift import with_features
from deadreckon.workflows.guard import FITTERS, Decisions, Setting

COVERAGE = 0.9
MAX_RISK = 0.05
MOST_GROUPS = 200


def by_group(assessor: Assessor, assessment: Assessment) -> GroupFigures | None:
    """Measured on the target if it has its labels, else on the reference."""
    baseline = assessor.baseline
    side: Literal["reference", "target"] = "reference"
    rows = baseline.reference
    if assessment.target is not None and assessment.fully_labelled:
        side = "target"
        rows = assessment.target._labelled_rows()
        rows = rows.take(drawn_rows(rows, working_rows(rows), baseline.generator(), by_labels=True))
    inputs = [name for name in rows.feature_names if name not in baseline.bookkeeping]
    scored = rows
    rows = with_features(rows, () if task_of(rows).derives_features else inputs)
    if (rows.groups is None and rows.features is None) or (side == "reference" and not task_of(rows).has_model):
        return None
    progress.step("Comparing groups")
    groups = () if rows.groups is None else breakdown(rows, _decisions(assessor, assessment, scored))
    kept = np.sort(np.argsort([-group.rows for group in groups], kind="stable")[:MOST_GROUPS])
    figures = tuple(_with_objective(groups[at], rows, assessor) for at in kept)
    return GroupFigures(side, COVERAGE, MAX_RISK, figures, worst_slices(rows, rng=baseline.seed))


def _with_objective(group: Group, rows: Outputs, assessor: Assessor) -> Group:
    """The owner's metrics come first, and respect weights and units."""
    cells = rows._require("groups").reshape(len(rows), -1)
    inside = np.all([cells[:, rows.group_names.index(name)] == value for name, value in group.where.items()], axis=0)
    members = rows._evolve(embeddings=None, features=None, layers={}).take(inside)
    own = {metric.name: metric.measure(members) for metric in assessor.metrics}
    return dataclasses.replace(group, values={**own, **group.values, **own})


def _decisions(assessor: Assessor, assessment: Assessment, rows: Outputs) -> Decisions | None:
    """Those of a guard with the reference's own thresholds, which defers only uncertain rows."""
    if task_of(rows).holds_counts or not task_of(rows).has_model:
        return None  # Masks would fill the memory, and without a model there is no uncertainty.
    baseline = assessor.baseline
    diagnosis = assessment.diagnosis
    evidence = diagnosis._evidence if diagnosis else baseline.observe(baseline.subsample)
    fit = FITTERS[rows.task](Setting(evidence, assessor.objective, None, COVERAGE, MAX_RISK))
    novelty = np.full(len(rows), np.nan)
    fields, sure = fit.rule.decide(rows, novelty)
    return Decisions(
        **fields, novelty=novelty, accepted=sure, reasons=np.where(sure, "", "uncertain"), classes=rows.classes
    )
