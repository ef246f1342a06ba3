"""The change in each metric from whichever labels there are, and the gate that follows."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon.metrics import Metric
from deadreckon.outputs import Outputs, task_of
from deadreckon.paired import GRADED, Change, Gate, change_from_flips, margin_of, paired_change, row_losses
from deadreckon.workflows.diff._labels import Labels
from deadreckon.workflows.diff._versions import Versions


@dataclass(frozen=True)
class Labelled:
    """The rows that have a label, in both versions."""

    basis: Literal["measured", "sampled", "partly_labelled", "unlabelled"]
    rows: Array
    old: Outputs
    new: Outputs

    @classmethod
    def of(cls, versions: Versions, sample: Labels | None) -> "Labelled":
        old = versions.pair.old
        new = versions.pair.new
        known = old.labelled & new.labelled & bool(versions.metrics)
        if sample is None or known.all():
            rows = np.flatnonzero(known)
            basis = "measured" if known.all() else "partly_labelled" if known.any() else "unlabelled"
            return cls(basis, rows, old.take(rows), new.take(rows))  # type: ignore[arg-type]
        filled = task_of(new).labelled(sample.values)
        rows = sample.rows[filled]
        labels = sample.values[filled]
        old = old.take(rows) if old.task in GRADED else old.take(rows)._evolve(labels=labels)
        return cls("sampled", rows, old, new.take(rows)._evolve(labels=labels))


def changes_of(versions: Versions, labelled: Labelled) -> tuple[Change, ...]:
    if versions.objective is None or labelled.basis == "unlabelled":
        return ()
    if labelled.basis == "sampled" and versions.flips_settle:
        return tuple(_from_flips(versions, labelled, metric) for metric in versions.metrics)
    return tuple(paired_change(versions.objective, m.name, labelled.old, labelled.new) for m in versions.metrics)


def _from_flips(versions: Versions, labelled: Labelled, metric: Metric) -> Change:
    assert versions.objective is not None
    before, after = (np.asarray(row_losses(metric, side), float) for side in (labelled.old, labelled.new))
    weights = versions.pair.old.weights
    differences = (after - before) * (1.0 if weights is None else weights[labelled.rows] / weights.mean())
    changed = len(versions.pool)
    total = len(versions.changed)
    change = change_from_flips(differences, changed, total, design_effect=versions.design_effect)
    # The unchanged rows' part of the old figure is not known. Leaving it out makes a relative margin stricter.
    return Change.of(metric, change, margin_of(versions.objective, metric, before.mean() * changed / total))


def gate_of(versions: Versions, labelled: Labelled, changes: tuple[Change, ...], churn: Interval) -> Gate:
    gate = _on_shared_rows(versions, labelled, changes, churn)
    dropped = versions.pair.unmatched[0] / (versions.pair.unmatched[0] + len(versions.changed))
    if gate != "pass" or not dropped or _bounded(versions, churn.high + dropped):
        return gate
    # A pass must stand even if every row that the new version lacks was right before.
    is_bounded = versions.flips_settle and labelled.basis in ("measured", "sampled")
    holds = all(change.is_share and change.loss.high + dropped <= change.margin for change in changes)
    return "pass" if is_bounded and holds else "undecided"


def _on_shared_rows(versions: Versions, labelled: Labelled, changes: tuple[Change, ...], churn: Interval) -> Gate:
    if _bounded(versions, churn.high):
        return "pass"
    if labelled.basis == "partly_labelled":
        return _whatever_the_rest(versions, labelled, changes)
    gates = {change.gate for change in changes}
    return "fail" if "fail" in gates else "pass" if gates == {"pass"} else "undecided"


def _whatever_the_rest(versions: Versions, labelled: Labelled, changes: tuple[Change, ...]) -> Gate:
    """The first labels to arrive need not be typical, so a verdict must stand however the other rows turn out."""
    if not (versions.flips_settle and all(change.is_share for change in changes)):
        return "undecided"
    weights = np.ones(len(versions.changed)) if versions.pair.old.weights is None else versions.pair.old.weights
    known = weights[labelled.rows].sum() / weights.sum()
    unknown = weights[np.setdiff1d(versions.pool, labelled.rows)].sum() / weights.sum()
    if any(known * change.loss.low - unknown > change.margin for change in changes):
        return "fail"
    return "pass" if all(known * change.loss.high + unknown <= change.margin for change in changes) else "undecided"


def _bounded(versions: Versions, churn: float) -> bool:
    """A share that only decisions set cannot move by more than the share of decisions that changed."""
    objective = versions.objective
    if objective is None or not versions.flips_settle:
        return False
    return all(metric.is_share and churn <= margin_of(objective, metric, 1.0) for metric in versions.metrics)


def labels_needed(versions: Versions, labelled: Labelled, changes: tuple[Change, ...]) -> int | None:
    """If the change stays as it is and its interval narrows with the root of the labels. None if no row is left."""
    open_changes = [change for change in changes if change.gate == "undecided"]
    if labelled.basis != "sampled" or not open_changes:
        return None
    needed = 0.0
    for change in open_changes:
        gap = abs(change.margin - change.loss.value)
        reach = (change.loss.high - change.loss.low) / 2
        needed = max(needed, len(labelled.rows) * (reach / gap) ** 2 if gap > 0 else math.inf)
    remaining = len(versions.pool) - len(labelled.rows)
    return max(1, math.ceil(min(needed - len(labelled.rows), remaining))) if remaining > 0 else None
