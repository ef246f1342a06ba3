"""Columns that name, count or date a row and say nothing about it. They always differ, so they are no shift."""

from typing import Literal

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.outputs import Outputs
from deadreckon.sampling import ID_NAME

Role = Literal["id", "counter", "year", "file"]

FEWEST_VALUES = 20
MOST_ROWS = 20_000


def bookkeeping_in(rows: Outputs) -> dict[str, Role]:
    """What one file shows by itself. Its rows must be in the file's order."""
    found: dict[str, Role] = {}
    for name in rows.feature_names:
        values = _column(rows, name)
        if not _whole_numbers(values):
            continue
        distinct = len(np.unique(values))
        if distinct < FEWEST_VALUES:
            continue
        if ID_NAME.search(name) and distinct >= len(values) / 50:
            found[name] = "id"
        elif name in rows.categories:
            if distinct >= len(values) / 2:
                found[name] = "id"
        elif (
            distinct >= 0.95 * len(values) and _even(values) and (_rising(values) or np.ptp(values) < 1.05 * len(rows))
        ):
            found[name] = "counter"
    return found


def bookkeeping_between(reference: Outputs, target: Outputs) -> dict[str, Role]:
    """What shows only when the aligned target is set beside the reference."""
    found: dict[str, Role] = {}
    for name in set(target.feature_names).intersection(reference.feature_names):
        old = _column(reference, name)
        new = _column(target, name)
        if not (_whole_numbers(old) and _whole_numbers(new)):
            continue
        if ID_NAME.search(name) and len(np.unique(old)) >= FEWEST_VALUES and np.isin(new, old).mean() < 0.5:
            found[name] = "id"
        elif name in target.categories:
            if np.ptp(old) == np.ptp(new) == 0 and old[0] != new[0]:
                found[name] = "file"
        elif old.max() <= new.min() and old.min() < new.max():
            if old.min() >= 1990 and new.max() <= 2100 and np.ptp(new) <= 30:
                found[name] = "year"
            elif (
                np.ptp(old) > 0
                and _even(old)
                and (len(np.unique(old)) >= 0.95 * len(old) or (_rising(old) and _rising(new)))
            ):
                found[name] = "counter"
    return dict(sorted(found.items()))


def _column(rows: Outputs, name: str) -> Array:
    return rows._require("features")[:: -(-len(rows) // MOST_ROWS), rows.feature_names.index(name)]


def _whole_numbers(values: Array) -> bool:
    return bool((values[:10] % 1 == 0).all() and (values % 1 == 0).all())


def _rising(values: Array) -> bool:
    return bool((np.diff(values) >= 0).all())


def _even(values: Array) -> bool:
    """Whether the values fill their range evenly, as a count does and an amount does not."""
    ordered = np.sort(values)
    return bool(np.abs((ordered - ordered[0]) / np.ptp(ordered) - np.linspace(0, 1, len(ordered))).max() < 0.15)
