"""Blocks of rows to tallies."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from deadreckon._base.errors import InputError
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.hashing import mixed
from deadreckon.assessment import Counter, Objective
from deadreckon.io import Readable, contents, details, id_hashes, row_names, sketch
from deadreckon.outputs import Outputs, Schema, task_of
from deadreckon.workflows.monitor._calendar import Calendar
from deadreckon.workflows.monitor._tally import POSITION_BITS, Rows, Summary, Tally

NOT_SAMPLED = ("_outside", "soft_labels", "texts", "paths")
NOT_COUNTED = ("embeddings", "features", "groups", "ids", "times", "units", "member_logits", "member_predictions")


@dataclass(frozen=True)
class Reader:
    """It is sent to each worker once."""

    no_rows: Outputs
    """The reference's columns."""
    schema: Schema
    calendar: Calendar
    seed: int
    objective: Objective
    counter: Counter

    def summary(self, blocks: Iterable[Readable], source: int, start: int, offset: int) -> Summary:
        """``start`` is the first row's position in its file, and ``offset`` the file's in a stream without times."""
        summary = Summary()
        for block in blocks:
            positions = start + summary.rows + np.arange(len(block.empty))
            if block.outputs is not None:
                decided = self.objective.decide(block.outputs, self.schema)
                summary.add(self._of(decided, source, positions[~block.empty], offset))
            if block.empty.any():
                summary.add(self._of_empty(block.times, source, offset + positions[block.empty]))
        return summary

    def starts(self, blocks: Iterable[Readable], lengths: Iterable[int]) -> dict[int, int]:
        """The ``content`` that the first so many rows would have as a file of their own."""
        found: dict[int, int] = {}
        wanted = sorted(set(lengths))
        start = 0
        total = 0
        for block in blocks:
            hashes = np.zeros(len(block.empty), np.uint64)
            if block.outputs is not None:
                decided = self.objective.decide(block.outputs, self.schema)
                hashes[~block.empty] = details(decided, contents(decided)) ^ row_names(decided)
            sums = np.cumsum(hashes)
            found |= {n: (total + int(sums[n - start - 1])) % 2**64 for n in wanted if start < n <= start + len(sums)}
            start = start + len(sums)
            total = total + int(sums[-1])
            if start >= wanted[-1]:
                break
        return found

    def _of(self, block: Outputs, source: int, positions: Array, offset: int) -> Summary:
        times = block._require("times", "Monitoring by time") if self.calendar.timed else None
        content = contents(block)
        names = row_names(block)
        detailed = details(block, content)
        summary = Summary(rows=len(block), labelled=int(block.labelled.sum()), notes=block.notes[1:])
        summary.content = int((detailed ^ names).sum())
        summary.head = int(content[0])
        summary.sketch = sketch(detailed[names == 0])
        # Copies of a row with an id get one key, so that the sample holds all of them or none.
        keys = mixed(content, np.where(names == 0, positions.astype(np.uint64), names), self.seed)
        places = (source << POSITION_BITS) + positions
        own = {name: x for name, x in block.task_fields.items() if name not in task_of(block).text_fields}
        sampled = Rows(block._evolve(**dict.fromkeys(NOT_SAMPLED), layers={}, task_fields=own, notes=()), places, keys)
        ids = None if block.ids is None else id_hashes(block.ids)
        counted = Rows(self._for_counting(sampled.outputs), places, names, content, ids)
        for number, inside in self._by_window(times, offset + positions, summary):
            named = inside[names[inside] != 0]
            unnamed = inside[names[inside] == 0]
            counts = {source: self.counter(counted.outputs.take(unnamed))} if len(unnamed) else {}
            kept = (counted.take(named),) if len(named) else ()
            summary.windows[number] = Tally(sampled.take(inside), counts=counts, named=kept)
        return summary

    def _of_empty(self, times: Array | None, source: int, positions: Array) -> Summary:
        summary = Summary(rows=len(positions))
        if self.calendar.timed and times is None:
            times = np.full(len(positions), "NaT", "datetime64[us]")
        nothing = Rows(self.no_rows, np.empty(0, np.int64), np.empty(0, np.uint64))
        for number, inside in self._by_window(times if self.calendar.timed else None, positions, summary):
            summary.windows[number] = Tally(nothing, unreadable={source: len(inside)})
        return summary

    def _by_window(self, times: Array | None, positions: Array, summary: Summary) -> Iterator[tuple[int, Array]]:
        """Each window's number and rows. The summary learns their span, and how many rows have no usable time."""
        rows = np.arange(len(positions)) if times is None else np.flatnonzero(self.calendar.usable(times))
        summary.untimed = len(positions) - len(rows)
        if not len(rows):
            return iter(())
        clock = (positions if times is None else times.astype(np.int64))[rows]
        summary.first = int(clock.min())
        summary.last = int(clock.max())
        windows = self.calendar.windows(clock)
        order = np.argsort(windows, kind="stable")
        numbers, firsts = np.unique(windows[order], return_index=True)
        return zip(numbers.tolist(), np.split(rows[order], firsts[1:]), strict=True)

    def _for_counting(self, block: Outputs) -> Outputs:
        """Without the scores too, if no metric reads them."""
        lean = block._evolve(
            **dict.fromkeys(NOT_COUNTED), feature_names=(), categories={}, group_names=(), task_fields={}
        )
        decided = lean._evolve(logits=None, _probs=None, _predictions=block.predictions)
        try:
            # With a label, since one may arrive later.
            self.counter(task_of(block).as_if_right(decided.take(slice(1))))
        except InputError:
            return lean
        return decided
