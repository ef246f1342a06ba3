"""A ledger's file: locked while a run uses it, and readable by its owner only."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import MismatchError
from deadreckon._base.saveable import Attributes, migration, saveable
from deadreckon._numerics.arrays import Array
from deadreckon.assessment import Counts, Objective
from deadreckon.io import Outcomes, PathLike, load_object, save_object
from deadreckon.metrics import Totals
from deadreckon.outputs import Outputs
from deadreckon.workflows.monitor._calendar import Calendar
from deadreckon.workflows.monitor._ledger import Ledger
from deadreckon.workflows.monitor._source import Source
from deadreckon.workflows.monitor._tally import POSITION_BITS, Rows, Summary, Tally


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
    reading: dict[str, Any] | None
    looks: dict[int, tuple[str, int]]
    notes: tuple[str, ...]
    outcomes: Outcomes | None = None
    levels: dict[int, str] | None = None


@contextmanager
def locked(path: PathLike | None) -> Iterator[None]:
    """A second run on the same state waits for the first."""
    if path is None:
        yield
        return
    state = Path(path).expanduser().resolve()
    state.parent.mkdir(parents=True, exist_ok=True)
    progress.step(f"Waiting for any other run on {path}")
    with filelock.FileLock(state.with_name(f".{state.name}.lock")):
        yield


def save(ledger: Ledger, path: PathLike) -> None:
    windows = {}
    for number, tally in ledger.total.windows.items():
        named = [_plain(Rows.joined(tally.named))] if tally.named else []
        windows[number] = vars(tally) | {"sample": _plain(tally.sample), "named": named}
    state = _State(
        ledger.setting,
        ledger.calendar,
        ledger.sources,
        ledger.stamps,
        sorted(ledger.seen),
        windows,
        ledger.results,
        ledger.objective,
        ledger.reading,
        ledger.looks,
        ledger.total.notes,
        ledger.outcomes and replace(ledger.outcomes, revised=0),
        ledger.levels,
    )
    save_object(path, state, private=True)


def load(path: PathLike, fresh: Ledger, no_rows: Outputs) -> Ledger:
    """The saved ledger, if it was kept under the settings of ``fresh``."""
    state = load_object(path, _State)
    if what := _difference(state, fresh):
        raise MismatchError(f"{path}: this state was made with another {what}. Use those again, or a new --state.")
    windows = {}
    for number, saved in state.windows.items():
        named = tuple(_rows(rows, no_rows) for rows in saved["named"])
        windows[number] = Tally(
            _rows(saved["sample"], no_rows), saved["cut"], saved["counts"], named, saved["unreadable"]
        )
    return replace(
        fresh,
        calendar=state.calendar,
        reading=state.reading if fresh.reading is None else fresh.reading,
        sources=state.sources,
        stamps=state.stamps,
        seen=set(state.seen),
        total=Summary(windows, notes=state.notes),
        results=state.results,
        looks=state.looks,
        outcomes=state.outcomes,
        levels=state.levels or {},
    )


def _difference(state: _State, fresh: Ledger) -> str:
    if state.reading is not None and fresh.reading is not None and state.reading != fresh.reading:
        names = sorted(state.reading.keys() | fresh.reading.keys())
        changed = [name for name in names if state.reading.get(name) != fresh.reading.get(name)]
        return " and ".join("--type" if name == "types" else f"--{name}" for name in changed)
    if state.setting != fresh.setting:
        return "reference or seed"
    if state.calendar != fresh.calendar:
        return "--every, --rows, --time or --timezone"
    return "" if _counts_serve(state.objective, fresh.objective) else "--metric, --threshold, --positive or --cost"


def _plain(rows: Rows) -> dict[str, Any]:
    return vars(rows) | {"outputs": rows.outputs.__getstate__() if len(rows) else None}


def _rows(saved: dict[str, Any], no_rows: Outputs) -> Rows:
    fields: dict[str, Any] = saved | {"outputs": no_rows._evolve(**saved["outputs"] or {})}
    return Rows(**fields)


def _counts_serve(saved: Objective | None, objective: Objective) -> bool:
    if saved is None:
        return not (objective.chosen or objective.threshold_given)
    return replace(saved, tolerances={}) == replace(objective, tolerances={})


@migration("monitor state", to_version=2)
def _with_counts(state: Attributes) -> Attributes:
    """Version 1 kept each row's error in place of its label, and the sums of the errors and of their squares."""
    windows = {number: _window_of(window) for number, window in state["windows"].items()}
    return state | {"windows": windows, "objective": None, "results": {}, "reading": None, "looks": {}, "notes": ()}


def _window_of(window: Attributes) -> Attributes:
    errors = window["losses"]
    keys = window["keys"]
    sources = window["sources"].astype(np.int64)
    # Version 1 counted repeats, and scaled a window down by their share of its sample. An odd key marked an id.
    order = np.lexsort([np.isnan(errors), keys])
    repeated = np.zeros(len(keys), bool)
    repeated[order[1:]] = (np.diff(keys[order]) == 0) & (keys[order[1:]] % np.uint64(2) == 1)
    counts = {}
    for source, sums in window["counts"].items():
        own = sources == source
        if own.sum() == sums[0]:
            kept = errors[own & ~repeated]
            sums = np.array([len(kept), (~np.isnan(kept)).sum(), np.nansum(kept), np.nansum(kept**2)])
        elif own.any():
            sums = sums * (1 - repeated[own].mean())
        counts[source] = _counts_of(sums)
    outputs = window["outputs"] and _with_labels(Outputs(**window["outputs"]), errors).take(~repeated).__getstate__()
    places = (sources << POSITION_BITS) + np.arange(len(keys))
    sample = {"outputs": outputs, "places": places[~repeated], "keys": keys[~repeated], "content": None}
    return {"sample": sample, "cut": window["cut"], "counts": counts, "named": [], "unreadable": {}}


def _with_labels(rows: Outputs, errors: Array) -> Outputs:
    if not rows.classes:
        return rows._evolve(labels=rows.predictions + errors)
    other = 1 - rows.predictions if len(rows.classes) == 2 else -1
    return rows._evolve(labels=np.where(np.isnan(errors), -2, np.where(errors == 0, rows.predictions, other)))


def _counts_of(sums: Array) -> Counts:
    rows, labelled, errors, squares = sums.tolist()

    def mean_of(count: float, total: float, total_of_squares: float) -> Totals:
        products = np.array([total_of_squares, total, total, count])
        return Totals(np.array([total, count]), np.arange(4), products, count, count, int(count), int(count))

    right = labelled - errors
    unlabelled = rows - labelled
    empty = mean_of(0, 0, 0)
    totals = {
        "accuracy": (mean_of(labelled, right, right), empty, mean_of(unlabelled, unlabelled, unlabelled)),
        "mae": (mean_of(labelled, errors, squares), empty, mean_of(unlabelled, 0, 0)),
    }
    return Counts(np.array([round(rows), 0]), np.array([round(labelled), 0]), totals, None)
