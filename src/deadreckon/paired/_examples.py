"""A few rows whose decision changed."""

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.outputs import Outputs, task_of, text_of
from deadreckon.paired._pair import GRADED
from deadreckon.paired._records import Example


def examples_of(old: Outputs, new: Outputs, changed: Array, count: int, *, show_rows: bool) -> tuple[Example, ...]:
    """Those whose error rose most come first. ``row`` is the position among these outputs."""
    task = task_of(old)
    found = []
    rises = np.nan_to_num(task.errors(new) - task.errors(old)) if task.predicts else np.zeros(len(old))
    for row in np.flatnonzero(changed)[np.argsort(-rises[changed], kind="stable")[:count]].tolist():
        before = old.take([row])
        after = new.take([row])
        decisions = ["", ""]
        if task.predicts and (show_rows or old.task not in GRADED):  # A graded output is the user's own text.
            decisions = [_cell(task.write_predictions(side)[0]) for side in (before, after)]
        label = None
        if after.labelled[0] and not task.holds_counts:
            label = _cell(task.write_labels(after._require("labels"), after)[0])
        found.append(
            Example(row, None if old.ids is None else text_of(old.ids[row]), decisions[0], decisions[1], label)
        )
    return tuple(found)


def _cell(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float | np.floating) else text_of(value)[:200]
