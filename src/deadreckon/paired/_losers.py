"""The classes, groups and slices of rows on which the new version is worse."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from deadreckon._numerics.arrays import Array, Seed
from deadreckon.groups import worst_slices
from deadreckon.outputs import Outputs, task_of

FALSE_ALARMS = 0.05


@dataclass(frozen=True)
class Loser:
    name: str
    rows: int
    rise: float
    """Of the mean error: for a classifier, the fall in accuracy or in a class's recall."""
    p_value: float
    """Corrected for the number that were tested."""


def losing_classes(old: Outputs, new: Outputs) -> tuple[Loser, ...]:
    if not task_of(old).has_classes:
        return ()
    labels = old._require("labels")
    return _losers(old, new, ((old.classes[at], labels == at) for at in np.unique(labels[labels >= 0])))


def losing_groups(old: Outputs, new: Outputs) -> tuple[Loser, ...]:
    side = old if new.groups is None else new
    if side.groups is None:
        return ()
    columns = zip(side.group_names, side.groups.reshape(len(side), -1).T, strict=True)
    parts = ((f"{name} = {level}", values == level) for name, values in columns for level in np.unique(values))
    return _losers(old, new, parts)


def losing_slices(inputs: Outputs, rises: Array, rng: Seed) -> tuple[Loser, ...]:
    """Slices of the features where ``rises`` is positive and above the rest: found on half, tested on the other."""
    if inputs.features is None or not rises.any():
        return ()
    # The search is for a regressor's errors, so each row's rise is posed as one, lifted to be positive.
    lift = float(np.abs(rises).max())
    posed = Outputs(predictions=np.zeros(len(rises)), labels=rises + lift)._evolve(
        **{name: getattr(inputs, name) for name in ("features", "feature_names", "categories", "units")}
    )
    # A search for pairs of conditions often fits noise and misses the plain slice, so single conditions go first.
    for depth in (1, 2):
        found = worst_slices(posed, depth=depth, false_alarms=FALSE_ALARMS / 2, rng=rng)
        if slices := [part for part in found if part.error.low > lift]:
            return tuple(Loser(" and ".join(s.conditions), s.rows, s.error.value - lift, 2 * s.p_value) for s in slices)
    return ()


def _losers(old: Outputs, new: Outputs, parts: Iterable[tuple[str, Array]]) -> tuple[Loser, ...]:
    """McNemar's exact test in each part, on units where there are any, with Holm's correction."""
    rises = task_of(new).errors(new) - task_of(old).errors(old)
    units = np.arange(len(old)) if old.units is None else np.unique(old.units, return_inverse=True)[1]
    tested = []
    for name, inside in parts:
        totals = np.bincount(units[inside], rises[inside])
        worse = int((totals > 0).sum())
        better = int((totals < 0).sum())
        p_value = float(bdtrc(worse - 1, worse + better, 0.5)) if worse else 1.0
        tested.append((p_value, name, int(inside.sum()), float(rises[inside].mean())))
    found = []
    corrected = 0.0
    for rank, (p_value, name, rows, rise) in enumerate(sorted(tested)):
        corrected = max(corrected, (len(tested) - rank) * p_value)
        if corrected <= FALSE_ALARMS and rise > 0:
            found.append(Loser(name, rows, rise, corrected))
    return tuple(sorted(found, key=lambda loser: -loser.rise))
