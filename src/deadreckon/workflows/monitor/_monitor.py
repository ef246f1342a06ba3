"""A log audited window by window."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from deadreckon._base import progress
from deadreckon._base.cluster import mapper
from deadreckon._base.errors import MissingError, OptionError, check_fraction, listing
from deadreckon._base.results import plain
from deadreckon._numerics.arrays import Seed
from deadreckon.assessment import Assessor, Objective
from deadreckon.io import NO_IDS, Outcomes, PathLike, Source, local
from deadreckon.outputs import Outputs, check_outputs
from deadreckon.report.outcomes import outcome_notes
from deadreckon.results.monitoring import LEVELS, Monitoring, Stream, Window
from deadreckon.shift import FALSE_ALARMS
from deadreckon.workflows.monitor import _state
from deadreckon.workflows.monitor._calendar import Calendar
from deadreckon.workflows.monitor._intake import Intake, content_hash
from deadreckon.workflows.monitor._ledger import Counted, Ledger
from deadreckon.workflows.monitor._strays import strays
from deadreckon.workflows.monitor._tally import MOST_WINDOWS
from deadreckon.workflows.monitor._timeline import Timeline
from deadreckon.workflows.monitor._windows import allowance, assess_window, without_any_output

MOST_READING_NOTES = 8


def monitor(
    reference: Outputs,
    stream: Outputs | Source,
    *,
    every: str | None = None,
    rows: int | None = None,
    timezone: str = "UTC",
    train: Outputs | None = None,
    state: PathLike | None = None,
    outcomes: Source | None = None,
    metric: str | Sequence[str] | None = None,
    threshold: float | Mapping[str, float] | None = None,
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
        stream: outputs, or anything that ``read`` takes, of any size. It is read in blocks.
        every, rows: a window is an hour, day, week, month, quarter or year in ``timezone``, or that many rows.
        state: a file that keeps what has been counted, so that the next call reads only new or changed files.
        outcomes: a table of ids and labels that arrived later. They revise old windows, and the state keeps them.
        metric, threshold, positive, costs, tolerance: the objective, as in ``audit``.
        false_alarms: the chance of any false alarm in a run of any length.
        scheduler, workers: read on the Dask cluster at that address, or on that many local processes.
        columns: the options of ``read``, such as ``time`` and ``label``.
    """
    check_outputs(reference=reference, train=train)
    stream = stream if isinstance(stream, Outputs) else local(stream)
    if columns and outcomes is None and isinstance(stream, Outputs):
        raise OptionError(f"{listing(columns)} can only be used with a file. Outputs carry their own times and labels.")
    check_fraction("false_alarms", false_alarms)
    # The files are listed under the lock, so that a run which had to wait sees them as they are by then.
    with _state.locked(state):
        intake = Intake(stream, columns if positive is None else columns | {"positive": positive})
        if (first := intake.first_block()) is None:
            raise MissingError(f"{stream}: no row has a score or a prediction.")
        if first.times is None and columns.get("time"):
            raise MissingError(f"{stream}: there is no column {columns['time']!r}. Check --time.")
        calendar = Calendar.checked(every, rows, timezone, first.times is not None)
        objective = Objective.of(
            reference, first, metric=metric, threshold=threshold, positive=positive, costs=costs, tolerance=tolerance
        )
        assessor = Assessor(reference, objective, train=train, rng=rng)
        ledger = Ledger(f"{content_hash(reference)} {assessor.baseline.seed}", calendar, objective, intake.reading)
        if state is not None and Path(state).exists():
            ledger = _state.load(state, ledger, reference.take(slice(0)))
        if outcomes is not None:
            if first.ids is None:
                raise MissingError(f"{intake.source or 'The stream'}: {NO_IDS}")
            ledger.outcomes = Outcomes.read(outcomes, reference, **columns).after(ledger.outcomes)
        with mapper(scheduler, workers) as run:
            intake.update(ledger, assessor, run)
        if not (counted := dict(ledger.windows(assessor.counter))):
            raise MissingError("No row of the stream has a time. Check --time.")
        aside = strays({number: w.rows + w.unreadable for number, w in counted.items()}, ledger.calendar)
        kept = {number: window for number, window in counted.items() if number not in aside}
        windows = dict(_audited(ledger, kept, assessor, false_alarms, "" if train is None else content_hash(train)))
        level, deciding = _news(ledger, windows)
        joined = ledger.outcome_counts(reference)
        if state is not None:
            _state.save(ledger, state)
    before = {metric.name: metric.value(assessor.totals[metric.name].sums) for metric in assessor.metrics}
    record = Monitoring(
        task=reference.task,
        reference={"source": reference.source, "rows": len(assessor.reference), **before},
        stream=Stream(intake.source, sum(window.rows for window in windows.values()), next(iter(first.notes), None)),
        objective=objective.to_dict(),
        every=every,
        tolerance=assessor.tolerance(assessor.metrics[0]),
        false_alarms=false_alarms,
        windows=tuple(windows.values()),
        notes=(*_notes(ledger, intake, counted, aside), *outcome_notes(joined), *_warnings(reference, ledger)),
        outcomes=joined,
        level=level,
        deciding=list(windows).index(deciding),
    )
    return Timeline(record)


def _audited(
    ledger: Ledger, windows: Mapping[int, Counted], assessor: Assessor, false_alarms: float, train: str
) -> Iterator[tuple[int, Window]]:
    earlier = ledger.results
    ledger.results = {}
    turns = {number: turn for turn, number in enumerate(windows, 1)}
    release = version("deadreckon")
    numbers = range(min(windows), max(windows) + 1) if _span(windows) <= MOST_WINDOWS else list(windows)
    for number in progress.track(numbers, "Auditing windows"):
        window = windows.get(number)
        found = Window()
        if window is not None and window.counts is not None and len(window.sample):
            rows = _hash([content_hash(window.sample), plain(window.counts), window.unreadable])
            share = _share_of_look(ledger, number, rows) if number == numbers[-1] else 1 / 2
            rate = false_alarms * allowance(turns[number]) * share
            key = _hash([rows, rate, assessor.objective, train, release])
            found = earlier.get(key) or assess_window(assessor, window.sample, window.counts, rate, window.unreadable)
            ledger.results[key] = found
        elif window is not None and window.unreadable and not window.rows:
            found = without_any_output(window.unreadable)
        yield number, replace(found, start=ledger.calendar.start(number), rows=0 if window is None else window.rows)


def _news(ledger: Ledger, windows: Mapping[int, Window]) -> tuple[str, int]:
    """The worst verdict that is current or was not yet reported, and its window. An old alarm fails one run only."""
    levels = {number: window.verdict.level for number, window in windows.items() if window.verdict is not None}
    news = [number for number, level in levels.items() if ledger.levels.get(number) != level or number == max(levels)]
    worst = max(news, key=lambda number: (LEVELS.index(levels[number]), number))
    ledger.levels = levels
    return levels[worst], worst


def _share_of_look(ledger: Ledger, number: int, rows: str) -> float:
    """Half of a window's rate is for when it is complete. The looks at it while it fills share the other half."""
    last, looks = ledger.looks.get(number, ("", 0))
    looks += rows != last
    ledger.looks[number] = rows, looks
    return 1 / 4 if looks == 1 else allowance(looks - 1) / 4


def _hash(values: list[Any]) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def _span(windows: Mapping[int, Counted]) -> int:
    return max(windows) - min(windows) + 1


def _notes(ledger: Ledger, intake: Intake, windows: Mapping[int, Counted], aside: Sequence[int]) -> Iterator[str]:
    if untimed := sum(source.untimed for source in ledger.sources.values()):
        which = "without a time, or dated over a year ahead," if ledger.calendar.rows else "without a time"
        yield f"Rows {which} were left out: {untimed:,}."
    if unreadable := sum(window.unreadable for window in windows.values()):
        yield f"Rows with an empty score or prediction were left out: {unreadable:,}."
    if aside:
        rows = sum(windows[number].rows + windows[number].unreadable for number in aside)
        dates = listing(str(ledger.calendar.start(number))[:10] for number in aside)
        yield f"Rows dated far from the rest, or in the future, were set aside: {rows:,}, in the windows of {dates}."
    if intake.copies:
        yield f"Files that repeat the rows of another were not counted, nor their labels: {listing(intake.copies)}."
    if names := sorted({"the stream" if intake.in_memory else Path(name).name for name in ledger.overlap()}):
        which = " and ".join(names) if len(names) > 1 else f"Two versions of {names[0]}"
        yield (
            f"{which} share runs of rows, which were counted twice. If they are the same rows, the ranges are too "
            "narrow: add an id column, and start a new --state."
        )
    if repeats := sum(ledger.total.windows[number].rows - window.rows for number, window in windows.items()):
        yield f"{repeats:,} rows repeat another's id, time and score, and were counted once."
    if sampled := [len(window.sample) for window in windows.values() if len(window.sample) < window.rows]:
        yield f"Large windows were tested and estimated on {max(sampled):,} random rows, which the ranges allow for."
    if _span({number: window for number, window in windows.items() if number not in aside}) > MOST_WINDOWS:
        yield "The times span so many windows that the empty ones are not listed."


def _warnings(reference: Outputs, ledger: Ledger) -> list[str]:
    return list(dict.fromkeys((*reference.notes[1:], *ledger.total.notes)))[:MOST_READING_NOTES]
