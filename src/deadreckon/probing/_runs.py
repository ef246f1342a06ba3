"""Two runs of the same probes, paired case by case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deadreckon._base.errors import MismatchError
from deadreckon._base.results import Interval
from deadreckon._numerics.quantile import LEVEL
from deadreckon.paired import Gate, tango_interval
from deadreckon.probing._finding import Finding, mean_of


@dataclass(frozen=True)
class FindingChange:
    probe: str
    title: str
    is_share: bool
    old: float
    new: float
    """Both are over the cases that the two runs share."""
    change: Interval
    """How much worse the new version is. The intervals of a comparison hold together, at 90%."""
    cases: int
    gate: Gate


def changes_between(old: Sequence[Finding], new: Sequence[Finding]) -> tuple[FindingChange, ...]:
    earlier = {(finding.probe, finding.title): finding for finding in old}
    pairs = [(earlier[f.probe, f.title], f) for f in new if (f.probe, f.title) in earlier]
    if alone := {f.probe for f in old} ^ {f.probe for f in new}:
        raise MismatchError(f"Only one of the runs has the probe {sorted(alone)[0]}. Probe both with the same options.")
    for before, after in pairs:
        if before.inputs != after.inputs:
            raise MismatchError(f"The runs gave the probe {after.probe} different cases. Use the same files and seed.")
    return tuple(_change(before, after, 1 - (1 - LEVEL) / len(pairs)) for before, after in pairs)


def _change(old: Finding, new: Finding, level: float) -> FindingChange:
    shared = [case for case in new.cases if case in old.cases]
    if not shared:
        nothing = Interval(math.nan, -math.inf, math.inf)
        return FindingChange(new.probe, new.title, new.is_share, math.nan, math.nan, nothing, 0, "undecided")
    before, after = (np.array([side.cases[case] for case in shared]) for side in (old, new))
    if new.is_share:
        change = tango_interval((before > after).sum(), (after > before).sum(), len(shared), level)
    else:
        change = mean_of(np.sign(after.mean()) * after - np.sign(before.mean()) * before, level)
    # No number of cases rules out a margin of zero, so there it is enough that no case got worse.
    is_safe = change.high <= new.margin or (new.margin == 0 and not (after > before).any())
    is_newly_found = new.margin == 0 and new.status == "found" and old.status != "found" and change.value > 0
    is_reversed = new.status == "found" and not new.is_share and before.mean() * after.mean() < 0
    gate: Gate = "pass" if is_safe and not new.untested and not is_reversed else "undecided"
    if change.low > new.margin or is_newly_found:
        gate = "fail"
    figures = float(before.mean()), float(after.mean())
    return FindingChange(new.probe, new.title, new.is_share, *figures, change, len(shared), gate)
