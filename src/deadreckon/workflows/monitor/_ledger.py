"""Which files have been counted, and what they held.

A row with an id counts once, however often it arrives. A file counts once if its whole content is found in another:
as all of it, as its start, or joined with the other files that vanished with it. A file that has changed but starts
as it did replaces its earlier version, and everything else that was ever read stays.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.assessment import Counter, Counts, Objective
from deadreckon.io import OutcomeCounts, Outcomes, best_copies, id_hashes, overlapping
from deadreckon.outputs import Outputs
from deadreckon.results.monitoring import Window
from deadreckon.workflows.monitor._calendar import Calendar
from deadreckon.workflows.monitor._source import Source
from deadreckon.workflows.monitor._tally import Rows, Summary

Starts = Callable[[str, Iterable[int]], Mapping[int, int]]
"""For a file's name and some lengths, the content of its first so many rows."""


@dataclass(frozen=True)
class Counted:
    """A window with each of its rows once."""

    sample: Outputs
    """In the order of the files."""
    counts: Counts | None
    rows: int
    unreadable: int


@dataclass
class Ledger:
    setting: str
    """A hash of the reference and the seed."""
    calendar: Calendar
    objective: Objective
    reading: dict[str, Any] | None = None
    """The options that the files were read with."""
    sources: dict[int, Source] = field(default_factory=dict)
    stamps: dict[str, tuple[int, int, str]] = field(default_factory=dict)
    """Each file's size, time of change and digest when it was last seen."""
    seen: set[str] = field(default_factory=set)
    """The digests of every file that was counted or replaced."""
    total: Summary = field(default_factory=Summary)
    results: dict[str, Window] = field(default_factory=dict)
    """Audits of windows, by a hash of all that went into them."""
    looks: dict[int, tuple[str, int]] = field(default_factory=dict)
    """For the window that is still filling, a hash of its rows and how many versions of it have been audited."""
    outcomes: Outcomes | None = None
    levels: dict[int, str] = field(default_factory=dict)
    """Each window's verdict in the last run."""

    def unread(self, digests: dict[str, str]) -> list[str]:
        """The files that are new or changed, or were put back as they were before a change."""
        counted = {source.digest for source in self.sources.values()}
        present = set(digests.values())
        changed = {source.name for source in self.sources.values() if source.digest not in present}
        outdated = {source.digest for source in self.sources.values() if source.content is None}
        return [
            name
            for name, digest in digests.items()
            if digest in outdated or digest not in (counted if name in changed else self.seen)
        ]

    def replaced_by(self, new: Source, present: Mapping[str, str], starts: Starts) -> set[int] | None:
        """The sources whose place a file takes, or None if one of them holds all its rows already.

        ``present`` names the files that are there now, by digest.
        """
        gone = {at: old for at, old in self.sources.items() if old.digest not in present}
        timed = self.calendar.timed
        replaced = {at for at, old in gone.items() if old.name == new.name and new.starts_like(old, timed)}
        replaced |= {at for at, old in self.sources.items() if old.digest == new.digest}
        if new.named and timed:  # Rows with ids are matched one by one, so that none loses its label.
            return replaced
        others = {at: old for at, old in self.sources.items() if at not in replaced and old.content is not None}
        for at, old in others.items():
            if (old.rows, old.content) == (new.rows, new.content):
                if old.labelled > new.labelled:
                    return None
                replaced.add(at)
            longer = old.rows > new.rows and old.head == new.head and at not in gone
            if longer and starts(present[old.digest], [new.rows]).get(new.rows) == new.content:
                return None
        if shorter := {at: old for at, old in others.items() if old.head == new.head and old.rows < new.rows}:
            found = starts(new.name, [old.rows for old in shorter.values()])
            replaced |= {at for at, old in shorter.items() if found.get(old.rows) == old.content}
        return replaced | _joined_into(new, {at: old for at, old in others.items() if at in gone})

    def admit(self, number: int, source: Source, summary: Summary, replaced: Iterable[int]) -> None:
        for at in replaced:
            self.remove(at)
        self.sources[number] = source
        self.total.add(summary)

    def remove(self, number: int) -> None:
        del self.sources[number]
        windows = {n: tally.without(number) for n, tally in self.total.windows.items()}
        self.total.windows = {n: tally for n, tally in windows.items() if tally.rows or tally.unreadable}

    def overlap(self) -> tuple[str, ...]:
        """The names of two counted files that share rows which no id tells apart, or nothing."""
        sources = list(self.sources.values())
        return tuple(sources[at].name for at in overlapping([source.sketch for source in sources]) or ())

    def windows(self, counter: Counter) -> Iterator[tuple[int, Counted]]:
        copies = self._copies()
        for number, tally in sorted(self.total.windows.items()):
            counts = [tally.counts[source] for source in sorted(tally.counts)]
            if tally.named and len(named := _in_order(Rows.joined(tally.named), copies)):
                counts.append(counter(self._labelled(named.outputs, named.ids)))
            whole = reduce(add, counts) if counts else None
            rows = 0 if whole is None else int(whole.rows.sum())
            sample = _in_order(tally.sample, copies).outputs
            sample = self._labelled(sample, None if sample.ids is None else id_hashes(sample.ids))
            yield number, Counted(sample, whole, rows, sum(tally.unreadable.values()))

    def outcome_counts(self, reference: Outputs) -> OutcomeCounts | None:
        if self.outcomes is None:
            return None
        copies = self._copies()
        named = (_in_order(Rows.joined(tally.named), copies) for tally in self.total.windows.values() if tally.named)
        return self.outcomes.counts([(rows.outputs, rows.ids) for rows in named if rows.ids is not None], reference)

    def _labelled(self, rows: Outputs, ids: Array | None) -> Outputs:
        return rows if self.outcomes is None or ids is None else self.outcomes.label(rows, ids)

    def _copies(self) -> tuple[Array, Array]:
        """The places of the rows with ids that have copies, in order, and the place at which each counts.

        The last copy with a label, or else the last copy, counts where the first one stood. The others get -1.
        """
        by_window = [tally.named for tally in self.total.windows.values() if tally.named]
        # A row's time is part of its name. Without times, its copies can lie in any window.
        groups = by_window if self.calendar.timed or not by_window else [sum(by_window, ())]
        found = [np.empty((2, 0), np.int64)]
        for group in groups:
            columns = ((rows.places, rows.keys, rows.content, rows.outputs.labelled) for rows in group)
            places, names, content, labelled = map(np.concatenate, zip(*columns, strict=True))
            best = best_copies(names, content, labelled * 2**62 + places, timed=self.calendar.timed)
            earliest = places.copy()
            np.minimum.at(earliest, best, places)
            counted_at = np.where(best == np.arange(len(best)), earliest, -1)
            found.append(np.array([places, counted_at])[:, counted_at != places])
        places, counted_at = np.concatenate(found, axis=1)
        order = np.argsort(places)
        return places[order], counted_at[order]


def _in_order(rows: Rows, copies: tuple[Array, Array]) -> Rows:
    """Each row once, in the order in which they first arrived."""
    at = np.searchsorted(copies[0], rows.places)
    places = np.where(np.append(copies[0], -1)[at] == rows.places, np.append(copies[1], -1)[at], rows.places)
    kept = np.flatnonzero(places >= 0)
    return rows.take(kept[np.argsort(places[kept], kind="stable")])


def _joined_into(new: Source, gone: Mapping[int, Source]) -> set[int]:
    """A run of vanished files, in the order of their times or of their arrival, that add up to this one."""
    inside = [at for at, old in gone.items() if old.rows < new.rows]
    for order in (sorted(inside), sorted(inside, key=lambda at: (gone[at].first, gone[at].last))):
        rows = 0
        content = 0
        before = {(0, 0): 0}
        for end, at in enumerate(order, 1):
            rows = rows + gone[at].rows
            content = (content + (gone[at].content or 0)) % 2**64
            if (start := before.get((rows - new.rows, (content - (new.content or 0)) % 2**64))) is not None:
                return set(order[start:end])
            before[rows, content] = end
    return set()
