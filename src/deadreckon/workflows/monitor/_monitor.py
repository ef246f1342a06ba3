"""A log audited window by window."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from deadreckon._base import progress
from deadreckon._base.cluster import mapper
from deadreckon._base.errors import InputError, check_fraction, listing
from deadreckon._base.results import FORMAT_VERSION, plain
from deadreckon._numerics.arrays import Seed
from deadreckon.assessment import Assessor, Objective
from deadreckon.io import PathLike
from deadreckon.outputs import Outputs, check_outputs
from deadreckon.shift import FALSE_ALARMS
from deadreckon.workflows.monitor._calendar import Calendar
from deadreckon.workflows.monitor._intake import Intake, content_hash
from deadreckon.workflows.monitor._ledger import Ledger
from deadreckon.workflows.monitor._tally import MOST_WINDOWS
from deadreckon.workflows.monitor._timeline import Timeline
from deadreckon.workflows.monitor._windows import allowance, assess_window


def monitor(
    reference: Outputs,
    stream: Outputs | PathLike,
    *,
    every: str | None = None,
    rows: int | None = None,
    timezone: str = "UTC",
    train: Outputs | None = None,
    state: PathLike | None = None,
    metric: str | Sequence[str] | None = None,
    threshold: float | None = None,
    positive: object = None,
    costs: Mapping[str, float | str] | None = None,
    tolerance: float | Mapping[str, float] | None = None,
    false_alarms: float = FALSE_ALARMS,
    scheduler: str | None = None,
    workers: int | None = None,
    rng: Seed = 0,
    **columns: Any,
) -> Timeline:
    """Audit each window of a prediction log against one reference.

    Args:
        stream: outputs, or a file, folder or glob of any size, which is read in blocks.
        every, rows: a window is an hour, day, week, month, quarter or year in ``timezone``, or that many rows.
        state: a file that keeps what has been counted, so that the next call reads only new or changed files.
        metric, threshold, positive, costs, tolerance: the objective, as in ``audit``.
        false_alarms: the chance of any false alarm in a run of any length.
        scheduler, workers: read on the Dask cluster at that address, or on that many local processes.
        columns: the options of ``read``, such as ``time`` and ``label``.
    """
    check_outputs(reference=reference, train=train)
    if columns and isinstance(stream, Outputs):
        raise InputError(f"{listing(columns)} can only be used with a file. Outputs carry their own times and labels.")
    check_fraction("false_alarms", false_alarms)
    intake = Intake(stream, columns if positive is None else columns | {"positive": positive})
    first = intake.first_block()
    timed = first is not None and first.times is not None
    if not timed and columns.get("time"):
        raise InputError(f"{stream}: there is no column {columns['time']!r}. Check --time.")
    calendar = Calendar.checked(every, rows, timezone, timed)
    objective = Objective.of(
        reference, first, metric=metric, threshold=threshold, positive=positive, costs=costs, tolerance=tolerance
    )
    assessor = Assessor(reference, objective, train=train, rng=rng)
    ledger = Ledger(f"{content_hash(reference)} {assessor.baseline.seed}", calendar, objective)
    if state is not None and Path(state).exists():
        ledger = Ledger.load(state, ledger.setting, calendar, objective, reference.take(slice(0)))
    with mapper(scheduler, workers) as run:
        intake.update(ledger, assessor, run)
    if not ledger.total.windows:
        raise InputError("No row of the stream has a time. Check --time.")
    windows = list(_audited(ledger, assessor, false_alarms, "" if train is None else content_hash(train)))
    if state is not None:
        ledger.save(state)
    before = {metric.name: metric.value(assessor.totals[metric.name].sums) for metric in assessor.metrics}
    document = {
        "format_version": FORMAT_VERSION,
        "task": reference.task,
        "reference": {"source": reference.source, "rows": len(assessor.reference), **before},
        "stream": {
            "source": stream.source if isinstance(stream, Outputs) else str(stream),
            "rows": sum(w["rows"] for w in windows),
        },
        "objective": objective.to_dict(),
        "every": every,
        "tolerance": assessor.tolerance(assessor.metrics[0]),
        "false_alarms": false_alarms,
        "windows": windows,
        "notes": list(_notes(ledger, intake)),
    }
    return Timeline(plain(document))


def _audited(ledger: Ledger, assessor: Assessor, false_alarms: float, train: str) -> Iterator[dict[str, Any]]:
    tallies, earlier = ledger.total.windows, ledger.results
    numbers = range(min(tallies), max(tallies) + 1) if _span(ledger) <= MOST_WINDOWS else sorted(tallies)
    ledger.results, turn, release = {}, 0, version("deadreckon")
    for number in progress.track(numbers, "Auditing windows"):
        window: dict[str, Any] = {"start": ledger.calendar.start(number), "rows": 0}
        window |= dict.fromkeys(("verdict", "shift", "estimate", "measured"))
        if number in tallies:
            (sample, counts), turn = tallies[number].distinct(assessor.counter), turn + 1
            window["rows"] = tallies[number].distinct_rows
            if len(sample):
                inputs = [content_hash(sample), plain(counts), turn, false_alarms, assessor.objective, train]
                key = hashlib.sha256(repr([*inputs, release]).encode()).hexdigest()
                ledger.results[key] = earlier.get(key) or assess_window(
                    assessor, sample, counts, false_alarms * allowance(turn)
                )
                window |= ledger.results[key]
        yield window


def _span(ledger: Ledger) -> int:
    return max(ledger.total.windows) - min(ledger.total.windows) + 1


def _notes(ledger: Ledger, intake: Intake) -> Iterator[str]:
    tallies = ledger.total.windows.values()
    if untimed := sum(source.untimed for source in ledger.sources.values()):
        yield f"Rows without a time were left out: {untimed:,}."
    if intake.copies:
        yield f"Files that repeat the rows of another were not counted, nor their labels: {listing(intake.copies)}."
    if names := sorted({"the stream" if intake.in_memory else Path(name).name for name in ledger.overlap()}):
        which = " and ".join(names) if len(names) > 1 else f"Two versions of {names[0]}"
        yield (
            f"{which} share many rows of the same time and score, which were counted twice. If they are the same "
            "rows, the ranges are too narrow: add an id column, and start a new --state."
        )
    totals = np.array([(t.rows, t.distinct_rows, len(t.keys)) for t in tallies])
    if repeats := int((totals[:, 0] - totals[:, 1]).sum()):
        yield f"About {repeats:,} rows repeat another's id, time and score, and were counted once."
    if (sampled := totals[:, 2] < totals[:, 0]).any():
        yield (
            f"Large windows were tested and estimated on {totals[sampled, 2].max():,.0f} random rows, which the ranges "
            "allow for."
        )
    if _span(ledger) > MOST_WINDOWS:
        yield "The times span so many windows that the empty ones are not listed. Look for stray dates."
