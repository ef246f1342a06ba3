"""Which files have been counted, what they held, and the saved form of both."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from deadreckon._base.errors import InputError
from deadreckon._base.saveable import Attributes, migration, saveable
from deadreckon._numerics.arrays import Array
from deadreckon.assessment import Counts, Objective
from deadreckon.io import PathLike, load_object, save_object
from deadreckon.metrics import Totals
from deadreckon.outputs import Outputs
from deadreckon.workflows.monitor._calendar import Calendar
from deadreckon.workflows.monitor._source import Source
from deadreckon.workflows.monitor._tally import Summary, Tally


@dataclass
class Ledger:
    setting: str
    """A hash of the reference and the seed."""
    calendar: Calendar
    objective: Objective
    sources: dict[int, Source] = field(default_factory=dict)
    stamps: dict[str, tuple[int, int, str]] = field(default_factory=dict)
    """Each file's size, time of change and digest when it was last seen."""
    seen: set[str] = field(default_factory=set)
    """The digests of every file that was counted or replaced."""
    total: Summary = field(default_factory=Summary)
    results: dict[str, Any] = field(default_factory=dict)
    """Audits of windows, by a hash of all that went into them."""

    def admit(self, number: int, source: Source, summary: Summary, present: set[str]) -> None:
        """Count a file in place of any earlier version of it, unless a fuller one is counted already."""
        self.seen.add(source.digest)
        gone = {at: old for at, old in self.sources.items() if old.digest not in present}
        earlier = {*source.absorbed(gone), *(at for at, old in gone.items() if source.rewrites(old))}
        for at, old in self.sources.items():
            if at not in earlier and old.extends(source, True):
                fuller = at not in gone and self.total.labelled(at) > summary.labelled(number)
                if old.rows > source.rows or fuller:
                    return
        for at in earlier | {at for at, old in self.sources.items() if source.extends(old, at not in gone)}:
            del self.sources[at]
            windows = {n: t.without(at) if at in t.counts else t for n, t in self.total.windows.items()}
            self.total.windows = {n: tally for n, tally in windows.items() if tally.counts}
        self.sources[number] = source
        self.total.add(summary)

    def unread(self, digests: dict[str, str]) -> list[str]:
        """The files that are new or changed, or were put back as they were before a change."""
        counted, present = {source.digest for source in self.sources.values()}, set(digests.values())
        changed = {source.name for source in self.sources.values() if source.digest not in present}
        return [name for name, digest in digests.items() if digest not in (counted if name in changed else self.seen)]

    def overlap(self) -> tuple[str, ...]:
        """The names of two counted files that share rows which no id tells apart, or nothing."""
        tallies = self.total.windows.values()
        unnamed = {at for tally in tallies for at in np.unique(tally.sources[~tally.named]).tolist()}
        ordered = sorted((self.sources[at] for at in unnamed), key=lambda source: (source.first, source.last))
        return next(((one.name, other.name) for one, other in pairwise(ordered) if one.overlaps(other)), ())

    def save(self, path: PathLike) -> None:
        windows = {
            n: vars(t) | {"outputs": t.outputs.fields() if len(t.keys) else None} for n, t in self.total.windows.items()
        }
        state = _State(
            self.setting,
            self.calendar,
            self.sources,
            self.stamps,
            sorted(self.seen),
            windows,
            self.results,
            self.objective,
        )
        save_object(path, state)

    @classmethod
    def load(cls, path: PathLike, setting: str, calendar: Calendar, objective: Objective, no_rows: Outputs) -> "Ledger":
        state = load_object(path, _State)
        if state.setting != setting or state.calendar != calendar:
            what = "reference or seed" if state.setting != setting else "--every, --rows, --time or --timezone"
            raise InputError(f"{path}: this state was made with another {what}. Use those again, or a new --state.")
        if not _counts_serve(state.objective, objective):
            raise InputError(
                f"{path}: this state was made with another --metric, --threshold, --positive or --cost. Use those "
                "again, or a new --state."
            )
        for saved in state.windows.values():
            saved["outputs"] = Outputs(**saved["outputs"]) if saved["outputs"] else no_rows
        windows = {number: Tally(**saved) for number, saved in state.windows.items()}
        return cls(
            setting,
            state.calendar,
            objective,
            state.sources,
            state.stamps,
            set(state.seen),
            Summary(windows),
            state.results,
        )


@saveable("monitor state")
@dataclass(frozen=True)
class _State:
    setting: str
    calendar: Calendar
    sources: dict[int, Source]
    stamps: dict[str, tuple[int, int, str]]
    seen: list[str]
    windows: dict[int, dict[str, Any]]
    results: dict[str, Any]
    objective: Objective | None
    """None if the state was counted by the task's default metric, with the decisions as logged."""


def _counts_serve(saved: Objective | None, objective: Objective) -> bool:
    if saved is None:
        return not (objective.chosen or objective.threshold_given)
    return replace(saved, tolerances={}) == replace(objective, tolerances={})


@migration("monitor state", to_version=2)
def _with_counts(state: Attributes) -> Attributes:
    """Version 1 kept each row's error in place of its label, and the sums of the errors and of their squares."""
    for window in state["windows"].values():
        window["counts"] = {source: _counts_of(sums) for source, sums in window["counts"].items()}
        errors, fields = window.pop("losses"), window["outputs"]
        if fields:
            rows = Outputs(**fields)
            if rows.classes:
                other = 1 - rows.predictions if len(rows.classes) == 2 else -1
                fields["labels"] = np.where(np.isnan(errors), -2, np.where(errors == 0, rows.predictions, other))
            else:
                fields["labels"] = rows.predictions + errors
    return state | {"objective": None, "results": {}}


def _counts_of(sums: Array) -> Counts:
    rows, labelled, errors, squares = sums.tolist()

    def mean_of(count: float, total: float, total_of_squares: float) -> Totals:
        products = np.array([total_of_squares, total, total, count])
        return Totals(np.array([total, count]), np.arange(4), products, count, count, int(count), int(count))

    right, unlabelled, empty = labelled - errors, rows - labelled, mean_of(0, 0, 0)
    totals = {
        "accuracy": (mean_of(labelled, right, right), empty, mean_of(unlabelled, unlabelled, unlabelled)),
        "mae": (mean_of(labelled, errors, squares), empty, mean_of(unlabelled, 0, 0)),
    }
    return Counts(np.array([int(rows), 0]), np.array([int(labelled), 0]), totals, None)
