"""Whether the old version's guard keeps its promises on the new version's outputs."""

import numpy as np

from deadreckon._base.errors import InputError
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import binomial_interval
from deadreckon.outputs import Outputs, SetTask, task_of
from deadreckon.paired import GuardCheck
from deadreckon.workflows.guard import Guard, decide_block, tally

SLACK = 0.03
"""A promise holds once the labels rule out missing it by more than this."""


def check_guard(guard: Guard, old: Outputs, new: Outputs) -> GuardCheck:
    """Both versions come as they were given, each with the labels that are known for all of its rows, if any."""
    before = _figures(guard, old)
    try:
        after = _figures(guard, new)
    except InputError as error:
        return GuardCheck(False, refusal=str(error))
    promises = guard.to_dict()["promises"]
    promised = {name: promises[name]["value"] for name in ("coverage", "risk") if name in promises}
    misses = [_miss(name, after[name], level) for name, level in promised.items() if name in after]
    holds: bool | None = None
    if any(low > 0 for low, _ in misses):
        holds = False
    elif misses and all(high <= SLACK for _, high in misses):
        holds = True
    return GuardCheck(holds, {name: (before[name], after[name]) for name in after if name in before}, promised)


def _miss(name: str, figure: Interval, level: float) -> tuple[float, float]:
    return (
        (level - figure.high, level - figure.low) if name == "coverage" else (figure.low - level, figure.high - level)
    )


def _figures(guard: Guard, rows: Outputs) -> dict[str, Interval]:
    decisions = guard.apply(rows)
    figures = {"accepted": _share(decisions.accepted)}
    if not rows.labelled.all():
        return figures
    if isinstance(task_of(rows), SetTask):
        measured = tally(guard, decide_block(guard, rows)[1]).measured or {}
        return figures | {name: measured[name] for name in ("coverage", "risk") if name in measured}
    labels = rows._require("labels")
    if decisions.low is not None and decisions.high is not None:
        figures["coverage"] = _share((decisions.low <= labels) & (labels <= decisions.high))
    elif decisions.sets is not None and task_of(rows).has_classes:
        known = np.flatnonzero(labels >= 0)
        figures["coverage"] = _share(decisions.sets[known, labels[known]])
    if decisions.low is None and decisions.accepted.any():
        errors = task_of(rows).errors(rows._evolve(_predictions=decisions.predictions))
        figures["risk"] = _share(errors[decisions.accepted])
    return figures


def _share(flags: Array) -> Interval:
    return binomial_interval(float(flags.sum()), len(flags))
