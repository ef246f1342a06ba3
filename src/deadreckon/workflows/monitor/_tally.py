"""What is kept of a window's rows: what they add up to, and a uniform sample. Tallies merge in any grouping."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from deadreckon._base.errors import TooLargeError
from deadreckon._numerics.arrays import Array
from deadreckon.assessment import Counts
from deadreckon.io import joined_sketch, row_bytes
from deadreckon.outputs import Outputs, concatenate

MOST_WINDOWS = 5_000
MOST_BYTES = 2**27
FEWEST_ROWS = 200
MOST_ROWS = 5_000
NO_CUT = 2**64 - 1
POSITION_BITS = 40
OPTIONAL = ("ids", "times", "units", "weights", "amounts")
"""Fields that some files of a stream may lack. Rows keep those that all have."""


@dataclass(frozen=True)
class Rows:
    """Rows of the stream, and where each came from."""

    outputs: Outputs
    places: Array
    """The source's number, then the row's position in it. Their order is that of the files."""
    keys: Array
    """In a sample, each row's random key. Among rows with ids, the hash of the id and the time."""
    content: Array | None = None
    """Among rows with ids, the hash of the time and the score."""
    ids: Array | None = None
    """Among rows with ids, the hash of the id alone."""

    def __len__(self) -> int:
        return len(self.places)

    @property
    def sources(self) -> Array:
        return self.places >> POSITION_BITS

    def take(self, rows: Any) -> "Rows":
        hashes = (None if values is None else values[rows] for values in (self.content, self.ids))
        return Rows(self.outputs.take(rows), self.places[rows], self.keys[rows], *hashes)

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        if len(parts := [part for part in parts if len(part)] or parts[:1]) == 1:
            return parts[0]
        lacking: dict[str, Any] = {
            name: None for name in OPTIONAL if any(getattr(part.outputs, name) is None for part in parts)
        }
        if len({part.outputs.group_names for part in parts}) > 1:
            lacking |= {"groups": None, "group_names": ()}
        return cls(
            concatenate([part.outputs._evolve(**lacking) for part in parts]),
            np.concatenate([part.places for part in parts]),
            np.concatenate([part.keys for part in parts]),
            None if parts[0].content is None else np.concatenate([np.asarray(part.content) for part in parts]),
            None if parts[0].ids is None else np.concatenate([np.asarray(part.ids) for part in parts]),
        )


@dataclass(frozen=True)
class Tally:
    """The sample is every row whose random key is under ``cut``, so that it stays uniform when a source leaves."""

    sample: Rows
    cut: int = NO_CUT
    counts: dict[int, Counts] = field(default_factory=dict)
    """Of the rows without an id, by source."""
    named: tuple[Rows, ...] = ()
    """Every row with an id, with no more than counting needs. They are counted once repeats are known."""
    unreadable: dict[int, int] = field(default_factory=dict)
    """Rows with an empty output, by source."""

    @property
    def rows(self) -> int:
        """With repeats."""
        return int(sum(count.rows.sum() for count in self.counts.values())) + sum(map(len, self.named))

    def merged(self, other: "Tally") -> "Tally":
        cut = min(self.cut, other.cut)
        sample = Rows.joined([side._under(cut) for side in (self, other)])
        counts = _added(self.counts, other.counts)
        unreadable = _added(self.unreadable, other.unreadable)
        return Tally(sample, cut, counts, self.named + other.named, unreadable)

    def thinned(self, rows: int) -> "Tally":
        """Copies of a row share a key, and take up one place."""
        if len(self.sample) <= rows:
            return self
        keys = np.unique(self.sample.keys) if self.named else self.sample.keys
        if len(keys) <= rows:
            return self
        cut = int(np.partition(keys, rows)[rows])
        return replace(self, sample=self._under(cut), cut=cut)

    def without(self, source: int) -> "Tally":
        if source not in {*self.counts, *self.unreadable} and not any(source in rows.sources for rows in self.named):
            return self
        named = (rows.take(rows.sources != source) for rows in self.named)
        return Tally(
            self.sample.take(self.sample.sources != source),
            self.cut,
            {other: count for other, count in self.counts.items() if other != source},
            tuple(rows for rows in named if len(rows)),
            {other: count for other, count in self.unreadable.items() if other != source},
        )

    def _under(self, cut: int) -> Rows:
        return self.sample if cut == self.cut else self.sample.take(self.sample.keys < np.uint64(cut))


def _added(first: dict[int, Any], second: dict[int, Any]) -> dict[int, Any]:
    return first | {source: first[source] + count if source in first else count for source, count in second.items()}


@dataclass
class Summary:
    """Some rows of the stream, by window."""

    windows: dict[int, Tally] = field(default_factory=dict)
    rows: int = 0
    labelled: int = 0
    untimed: int = 0
    first: int = 2**63 - 1
    last: int = -(2**63)
    content: int = 0
    head: int | None = None
    sketch: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()

    def add(self, later: "Summary") -> None:
        for number, tally in later.windows.items():
            self.windows[number] = self.windows[number].merged(tally) if number in self.windows else tally
        if len(self.windows) > MOST_WINDOWS:
            raise TooLargeError(f"The stream has over {MOST_WINDOWS:,} windows. Use a longer --every, or more --rows.")
        if sample := next((tally.sample for tally in self.windows.values() if len(tally.sample)), None):
            share = MOST_BYTES // (len(self.windows) * max(8, row_bytes(sample.outputs)))
            self.windows = {n: t.thinned(int(np.clip(share, FEWEST_ROWS, MOST_ROWS))) for n, t in self.windows.items()}
        self.rows += later.rows
        self.labelled += later.labelled
        self.untimed += later.untimed
        self.first = min(self.first, later.first)
        self.last = max(self.last, later.last)
        self.content = (self.content + later.content) % 2**64
        self.head = later.head if self.head is None else self.head
        self.sketch = joined_sketch(self.sketch, later.sketch)
        self.notes = tuple(dict.fromkeys((*self.notes, *later.notes)))
