"""Labels on a uniform draw of the rows that bear on the change."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base.errors import InputError, MismatchError, MissingError, OptionError, TooFewError, UnsupportedError
from deadreckon._numerics.arrays import Array, Seed, count_of
from deadreckon.assessment import fingerprint, read_sheet, write_sheet
from deadreckon.io import PathLike
from deadreckon.outputs import Outputs, align, canonical_order, task_of
from deadreckon.paired import GRADED
from deadreckon.sampling import Draw
from deadreckon.workflows.diff._versions import Versions

if TYPE_CHECKING:
    from deadreckon.workflows.diff._diff import Diff


@dataclass(frozen=True)
class Labels:
    rows: Array
    """Positions in the pair of all the rows that were drawn, with or without a label."""
    values: Array


@dataclass(frozen=True)
class DiffPlan:
    """Rows to label, in random order, so any leading part is usable. They say nothing of either version by itself."""

    rows: Array
    """Positions in the new version's outputs."""
    _asked: Labels = field(repr=False)
    """Earlier rounds with their labels, and then this one without."""
    _versions: Versions = field(repr=False)
    _finish: Callable[[Labels], "Diff"] = field(repr=False)

    def complete(self, labels: Any) -> "Diff":
        """The comparison again, with the labels of ``rows``, in that order. None or NaN skips a row."""
        if (given := count_of(labels)) != len(self.rows):
            raise MismatchError(f"The plan has {len(self.rows)} rows, but there are {given} labels. Give one a row.")
        new = self._versions.pair.new
        own = self._versions.given[1]
        classes = own.classes if own._named and set(own.classes) == set(new.classes) else new.classes
        earlier = self._asked.values[: -len(self.rows)]
        values = np.array([*earlier, *task_of(new).read_labels(labels, new, classes)])
        if not task_of(new).labelled(values).any():
            raise MissingError("No row has a label yet. Fill some in first.")
        return self._finish(Labels(self._asked.rows, values))

    def save(self, sheet: PathLike) -> None:
        """Write a .csv or .xlsx sheet. It shows neither version's prediction, and only ``diff`` accepts it."""
        versions = self._versions
        positions = versions.pair.positions[self._asked.rows].tolist()
        draws = [Draw(row, 1, 0, len(versions.pool), len(versions.changed)) for row in positions]
        write_sheet(sheet, _for_sheet(versions), draws, self._asked.values, _mark(versions))


def plan(
    versions: Versions, earlier: Labels | None, budget: int, rng: Seed, finish: Callable[[Labels], "Diff"]
) -> DiffPlan:
    old = versions.pair.old
    new = versions.pair.new
    if budget != int(budget) or budget < 1:
        raise OptionError(f"The budget must be a whole number of labels, at least 1, not {budget}.")
    new._require_prediction()
    if task_of(new).holds_counts:
        raise UnsupportedError(f"diff draws no sheet for {new.task}. Give the labels with either version's outputs.")
    if old.task in GRADED and not old.labelled[versions.pool].all():
        raise InputError("A sheet grades the new version's answers, so the old version's must be graded already.")
    asked = earlier or Labels(np.empty(0, int), np.empty(0))
    order = canonical_order(new)
    left = order[np.isin(order, versions.pool) & ~np.isin(order, asked.rows)]
    if not len(left):
        raise TooFewError("No row is left to label: none changed, or every one that did is on the sheet already.")
    rows = np.random.default_rng(rng).permutation(left)[: int(budget)]
    blanks = task_of(new).blank_labels(new, len(rows))
    asked = Labels(np.concatenate([asked.rows, rows]), np.array([*asked.values, *blanks]))
    return DiffPlan(versions.pair.positions[rows], asked, versions, finish)


def read_labels(sheet: PathLike, versions: Versions) -> Labels:
    draws, values = read_sheet(sheet, _for_sheet(versions), _mark(versions))
    return Labels(np.searchsorted(versions.pair.positions, [draw.row for draw in draws]), values)


def _for_sheet(versions: Versions) -> Outputs:
    """All the new version's rows, so that a sheet's positions are those of its file."""
    return align(versions.given[1]._evolve(embeddings=None), versions.pair.old)


def _mark(versions: Versions) -> str:
    """It ties a sheet to both versions and to the rows that it was drawn among, so that no audit accepts it."""
    pool = hashlib.sha256(versions.pool.astype("<i8").tobytes()).hexdigest()
    return f"diff {fingerprint(versions.pair.old)} {fingerprint(versions.pair.new)} {pool}"
