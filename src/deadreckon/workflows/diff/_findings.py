"""Everything that ``diff`` reports, from two matched versions."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import binomial_interval
from deadreckon.metrics import measure_with
from deadreckon.outputs import Outputs, align, task_of
from deadreckon.paired import (
    GRADED,
    Difference,
    Example,
    GuardCheck,
    Move,
    Outcomes,
    examples_of,
    losing_classes,
    losing_groups,
    losing_slices,
    nearest_rows,
)
from deadreckon.workflows.diff._gate import Labelled, changes_of, gate_of, labels_needed
from deadreckon.workflows.diff._guard_check import check_guard
from deadreckon.workflows.diff._labels import Labels
from deadreckon.workflows.diff._versions import Versions

EXAMPLES = 12
MOVES = 8
NEIGHBOURS = 10
MOST_NEIGHBOUR_ROWS = 5000
CALIBRATION = ("ece", "brier", "nll")


def findings_of(versions: Versions, sample: Labels | None) -> Difference:
    old = versions.pair.old
    new = versions.pair.new
    changed = versions.changed
    labelled = Labelled.of(versions, sample)
    size = len(changed) / versions.design_effect
    churn = binomial_interval(np.average(changed, weights=old.weights) * size, size)
    changes = changes_of(versions, labelled)
    measured = labelled.basis == "measured"
    rises = _rises(old, new) if measured else changed.astype(float)
    return Difference(
        task=old.task,
        rows=len(old),
        unmatched=versions.pair.unmatched,
        labelled_rows=len(labelled.rows),
        churn=churn,
        gate=gate_of(versions, labelled, changes, churn),
        basis=labelled.basis,
        changes=changes,
        labels_needed=labels_needed(versions, labelled, changes),
        outcomes=_outcomes(_rises(labelled.old, labelled.new)[changed[labelled.rows]]) if changes else None,
        moves=_moves(old, new, changed),
        classes=losing_classes(old, new) if measured else (),
        groups=losing_groups(old, new) if measured else (),
        slices=losing_slices(old if old.features is not None else new, rises, versions.seed),
        figures=_calibration(versions, measured),
        distances=DISTANCES.get(old.task, lambda *_: {})(old, new) | _neighbours_kept(versions),
        guard=_guard(versions),
        examples=_examples(versions, labelled),
    )


def _rises(old: Outputs, new: Outputs) -> Array:
    return task_of(new).errors(new) - task_of(old).errors(old)


def _outcomes(rises: Array) -> Outcomes:
    return Outcomes(broken=int((rises > 0).sum()), fixed=int((rises < 0).sum()), neither=int((rises == 0).sum()))


def _moves(old: Outputs, new: Outputs, changed: Array) -> tuple[Move, ...]:
    if not (task_of(old).has_classes and task_of(old).predicts):
        return ()
    counts = Counter(zip(old.predictions[changed].tolist(), new.predictions[changed].tolist(), strict=True))
    commonest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:MOVES]
    return tuple(Move(old.classes[before], old.classes[after], rows) for (before, after), rows in commonest)


def _calibration(versions: Versions, measured: bool) -> dict[str, tuple[float, float]]:
    old = versions.pair.old
    new = versions.pair.new
    if not (versions.metrics and task_of(old).has_classes):
        return {}
    before, after = (side.probs[np.arange(len(side)), side.predictions].mean() for side in (old, new))
    figures = {"confidence": (float(before), float(after))}
    if measured:
        before, after = (measure_with(side, (), versions.metrics[0].positive).values for side in (old, new))
        figures |= {name: (before[name].value, after[name].value) for name in CALIBRATION if name in before}
    return figures


def _value_moves(old: Outputs, new: Outputs) -> dict[str, float]:
    moves = np.quantile(np.abs(new.predictions - old.predictions), [0.5, 0.9, 1]).tolist()
    return dict(zip(("median_move", "move_at_90", "largest_move"), moves, strict=True))


DISTANCES: dict[str, Callable[[Outputs, Outputs], dict[str, float]]] = {"regression": _value_moves}


def _matched(versions: Versions) -> tuple[Outputs, Outputs]:
    """Both versions' matched rows, the new with its own embeddings and features."""
    return versions.pair.old, versions.given[1].take(versions.pair.positions)


def _neighbours_kept(versions: Versions) -> dict[str, float]:
    old, new = _matched(versions)
    if old.embeddings is None or new.embeddings is None or len(old) <= 2 * NEIGHBOURS or old.task in GRADED:
        return {}
    rows = np.random.default_rng(versions.seed).permutation(len(old))[:MOST_NEIGHBOUR_ROWS]
    before, after = (nearest_rows(side.take(rows), NEIGHBOURS) for side in (old, new))
    return {"neighbours_kept": float((before[:, :, None] == after[:, None, :]).any(axis=2).mean())}


def _guard(versions: Versions) -> GuardCheck | None:
    if versions.guard is None:
        return None
    old, new = _matched(versions)
    schema = versions.guard._stored.schema
    old = align(old, schema)
    new = align(versions.pair.new, schema)._evolve(embeddings=new.embeddings)
    return check_guard(versions.guard, old, new)


def _examples(versions: Versions, labelled: Labelled) -> tuple[Example, ...]:
    old = versions.pair.old
    new = versions.pair.new
    rows = np.arange(len(versions.changed))
    if labelled.basis == "sampled":
        old = labelled.old
        new = labelled.new
        rows = labelled.rows
    found = []
    for example in examples_of(old, new, versions.changed[rows], EXAMPLES, show_rows=versions.show_rows):
        inputs = (_input(new, example.row) or _input(old, example.row)) if versions.show_rows else ()
        found.append(replace(example, row=int(versions.pair.positions[rows[example.row]]), _inputs=inputs))
    return tuple(found)


def _input(outputs: Outputs, row: int) -> tuple[str | Path, ...]:
    if outputs.texts is not None:
        return (str(outputs.texts[row]),)
    return () if outputs.paths is None else (Path(outputs.paths[row]),)
