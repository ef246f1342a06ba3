"""The audit's measured figures by group, and its worst slices."""

from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base import progress
from deadreckon.groups import breakdown, worst_slices
from deadreckon.outputs import Outputs, drawn_rows, working_rows
from deadreckon.workflows.guard import FITTERS, Decisions, Setting

if TYPE_CHECKING:
    from deadreckon.workflows.audit._audit import Report

COVERAGE, MAX_RISK = 0.9, 0.05
MOST_GROUPS = 200


def by_group(report: "Report") -> dict[str, Any]:
    """Measured on the target if the verdict rests on its labels, else on the reference."""
    baseline, target = report._assessor.baseline, report._assessment.target
    side, rows = "reference", baseline.reference
    if target is not None and report._assessment.headline.basis == "measured":
        side, rows = "target", target._labelled_rows()
        rows = rows.take(drawn_rows(rows, working_rows(rows), baseline.generator(), by_labels=True))
    if rows.groups is None and rows.features is None:
        return {"groups": None}
    progress.step("Comparing groups")
    groups = () if rows.groups is None else breakdown(rows, _decisions(report, rows))
    kept = np.sort(np.argsort([-group.rows for group in groups], kind="stable")[:MOST_GROUPS])
    found = {
        "measured_on": side,
        "guard": {"coverage": COVERAGE, "max_risk": MAX_RISK},
        "figures": [{"where": groups[at].where, "rows": groups[at].rows, **groups[at].values} for at in kept],
        "worst_slices": worst_slices(rows, rng=baseline.seed),
    }
    return {"groups": found}


def _decisions(report: "Report", rows: Outputs) -> Decisions:
    """Those of a guard with the reference's own thresholds, which defers for doubt alone."""
    baseline = report._assessor.baseline
    evidence = report.shift._evidence if report.shift else baseline.observe(baseline.near)
    setting = Setting(evidence, report._assessor.objective, None, COVERAGE, MAX_RISK)
    fit = FITTERS[rows.task](setting)
    novelty = np.full(len(rows), np.nan)
    fields, sure = fit.rule.decide(rows, novelty)
    return Decisions(
        **fields, novelty=novelty, accepted=sure, reasons=np.where(sure, "", "uncertain"), classes=rows.classes
    )
