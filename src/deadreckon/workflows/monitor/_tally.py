"""What is kept of a window's rows: exact counts, and a uniform sample. Tallies merge in any grouping."""

import dataclasses
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from operator import add

import numpy as np

from deadreckon._base.errors import InputError
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.hashing import mixed
from deadreckon.assessment import Counter, Counts, Objective
from deadreckon.io import row_bytes
from deadreckon.outputs import Outputs, Schema, concatenate, task_of
from deadreckon.workflows.monitor._calendar import Calendar

MOST_WINDOWS = 5_000
MOST_BYTES = 2**27
FEWEST_ROWS, MOST_ROWS = 200, 5_000
HEAD_ROWS, SKETCH_ROWS = 32, 128
NO_CUT = 2**64 - 1
UNUSED = ("_outside", "soft_labels", "groups", "ids", "times", "texts", "paths")


@dataclass(frozen=True)
class Tally:
    """The sample is every row whose random key is under ``cut``, so that it stays uniform when a source leaves."""

    counts: dict[int, Counts]
    """By source."""
    outputs: Outputs
    keys: Array
    sources: Array
    cut: int = NO_CUT

    @property
    def named(self) -> Array:
        """Which rows have an id."""
        return self.keys & np.uint64(1) == 1

    def merged(self, other: "Tally") -> "Tally":
        cut = min(self.cut, other.cut)
        sides = [side._only(side.keys < np.uint64(cut)) for side in (self, other)]
        sides = [side for side in sides if len(side.keys)] or sides[:1]
        counts = dict(self.counts)
        for source, count in other.counts.items():
            counts[source] = counts[source] + count if source in counts else count
        keys, sources = (np.concatenate([getattr(side, name) for side in sides]) for name in ("keys", "sources"))
        return Tally(counts, concatenate([side.outputs for side in sides]), keys, sources, cut)

    def thinned(self, rows: int) -> "Tally":
        if len(self.keys) <= rows:
            return self
        cut = np.partition(self.keys, rows)[rows]
        return self._only(self.keys < cut, int(cut))

    def without(self, source: int) -> "Tally":
        kept = self._only(self.sources != source)
        counts = {other: count for other, count in self.counts.items() if other != source}
        return Tally(counts, kept.outputs, kept.keys, kept.sources, self.cut)

    @property
    def rows(self) -> int:
        """With repeats."""
        return int(sum(count.rows.sum() for count in self.counts.values()))

    @property
    def distinct_rows(self) -> int:
        return round(self.rows * len(self._firsts()) / len(self.keys)) if len(self.keys) else self.rows

    def distinct(self, counter: Counter) -> tuple[Outputs, Counts]:
        """The sample without repeats of a row, and the counts less the share that repeats."""
        sample = self.outputs.take(self._firsts())
        if len(sample) == len(self.keys):
            return sample, reduce(add, (self.counts[source] for source in sorted(self.counts)))
        counts = counter(sample)
        return sample, dataclasses.replace(counts, rows=np.round(counts.rows * self.distinct_rows / len(sample)))

    def _firsts(self) -> Array:
        order = np.lexsort([~self.outputs.labelled, self.keys])
        repeats = self.named[order] & np.append(False, np.diff(self.keys[order]) == 0)[: len(order)]
        return order[~repeats]

    def _only(self, kept: Array, cut: int | None = None) -> "Tally":
        if kept.all() and cut is None:
            return self
        rest = self.outputs.take(kept), self.keys[kept], self.sources[kept]
        return Tally(self.counts, *rest, self.cut if cut is None else cut)


@dataclass
class Summary:
    """Some rows of the stream, by window."""

    windows: dict[int, Tally] = field(default_factory=dict)
    rows: int = 0
    untimed: int = 0
    first: int = 2**63 - 1
    last: int = -(2**63)
    head: tuple[int, ...] = ()
    """Hashes of the first rows, which tell a file that has grown from a new one."""
    sketch: tuple[int, ...] = ()
    """The smallest hashes of all the rows, which do the same for a file that was sorted again."""

    def labelled(self, source: int) -> int:
        return int(
            sum(tally.counts[source].labelled.sum() for tally in self.windows.values() if source in tally.counts)
        )

    def add(self, later: "Summary") -> None:
        for number, tally in later.windows.items():
            self.windows[number] = self.windows[number].merged(tally) if number in self.windows else tally
        if len(self.windows) > MOST_WINDOWS:
            raise InputError(f"The stream has over {MOST_WINDOWS:,} windows. Use a longer --every, or more --rows.")
        if self.windows:
            share = MOST_BYTES // (len(self.windows) * max(8, row_bytes(next(iter(self.windows.values())).outputs)))
            self.windows = {n: t.thinned(int(np.clip(share, FEWEST_ROWS, MOST_ROWS))) for n, t in self.windows.items()}
        self.rows, self.untimed = self.rows + later.rows, self.untimed + later.untimed
        self.first, self.last = min(self.first, later.first), max(self.last, later.last)
        self.head = (*self.head, *later.head)[:HEAD_ROWS]
        self.sketch = tuple(sorted({*self.sketch, *later.sketch})[:SKETCH_ROWS])


@dataclass(frozen=True)
class Reader:
    """Turns blocks of rows into a summary. It is sent to each worker once."""

    schema: Schema
    calendar: Calendar
    seed: int
    objective: Objective
    counter: Counter

    def summary(self, blocks: Iterable[Outputs], source: int, start: int, offset: int) -> Summary:
        """``start`` is the first row's position in its file, and ``offset`` the file's in a stream without times."""
        summary = Summary()
        for block in blocks:
            summary.add(
                self._of(
                    self.objective.decide(block, self.schema),
                    source,
                    start + summary.rows + np.arange(len(block)),
                    offset,
                )
            )
        return summary

    def _of(self, block: Outputs, source: int, positions: Array, offset: int) -> Summary:
        times = block._require("times", "Monitoring by time") if self.calendar.timed else None
        clock = offset + positions if times is None else times.astype(np.int64)
        content = contents(block, 0 if times is None else clock)
        # With ids, a row that is delivered twice gets one key, which is how repeats are found. Rows without
        # can be alike by chance, so the lowest bit says which kind a key is.
        names = positions if block.ids is None else np.array([zlib.crc32(str(name).encode()) for name in block.ids])
        keys = mixed(content, names, self.seed) >> np.uint64(1) << np.uint64(1)
        keys |= np.uint64(block.ids is not None)
        rows = np.arange(len(block)) if times is None else np.flatnonzero(~np.isnat(times))
        summary = Summary({}, len(block), len(block) - len(rows), head=tuple(content[:HEAD_ROWS].tolist()))
        summary.sketch = tuple(np.unique(content)[:SKETCH_ROWS].tolist())
        if not len(rows):
            return summary
        summary.first, summary.last = int(clock[rows].min()), int(clock[rows].max())
        windows, lean = self.calendar.windows(clock[rows]), block._evolve(**dict.fromkeys(UNUSED), layers={})
        scores = lean._evolve(embeddings=None, features=None)
        order = np.argsort(windows, kind="stable")
        numbers, firsts = np.unique(windows[order], return_index=True)
        for number, inside in zip(numbers.tolist(), np.split(rows[order], firsts[1:]), strict=True):
            cut = int(np.partition(keys[inside], MOST_ROWS)[MOST_ROWS]) if len(inside) > MOST_ROWS else NO_CUT
            some = inside[keys[inside] < np.uint64(cut)]
            sample = lean.take(some), keys[some], np.full(len(some), source, np.int32)
            summary.windows[number] = Tally({source: self.counter(scores.take(inside))}, *sample, cut)
        return summary


def contents(block: Outputs, clock: Array | int) -> Array:
    """A hash of each row's time and top score."""
    columns = block.logits if block.logits is not None else block._probs
    scores = (task_of(block).score_columns(block) if columns is None else columns).max(axis=1)
    return mixed(scores.astype(np.float32).view(np.uint32), clock)
