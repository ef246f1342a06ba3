"""Bring a ledger up to date with a stream: files, or outputs in memory."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from deadreckon._base import progress
from deadreckon._base.cluster import Mapper
from deadreckon._numerics.arrays import Array
from deadreckon.assessment import Assessor
from deadreckon.io import Copied, Options, PathLike, Piece, Readable, count_rows, in_delta_table, pieces
from deadreckon.outputs import Outputs, Schema
from deadreckon.workflows.monitor._calendar import Calendar
from deadreckon.workflows.monitor._ledger import Ledger
from deadreckon.workflows.monitor._reader import Reader
from deadreckon.workflows.monitor._source import Source
from deadreckon.workflows.monitor._tally import Summary

BLOCK_ROWS = 200_000


@dataclass(frozen=True)
class InMemory:
    """Outputs that stand in for a piece of a file."""

    outputs: Outputs
    start: int

    def readable(self) -> Iterator[Readable]:
        yield Readable.of(self.outputs)


Part = Piece | InMemory


class Intake:
    def __init__(self, stream: Outputs | PathLike, options: dict[str, Any]) -> None:
        self.files: dict[str, list[Part]] = {}
        self.in_memory = isinstance(stream, Outputs)
        self.source = stream.source if isinstance(stream, Outputs) else str(stream)
        self.paths: dict[str, Path] = {}
        self.reading = None if self.in_memory else _given(Options.of(**options))
        if isinstance(stream, Outputs):
            starts = range(0, len(stream), BLOCK_ROWS)
            self.files[content_hash(stream)] = [InMemory(stream.take(slice(at, at + BLOCK_ROWS)), at) for at in starts]
        else:
            for piece in pieces(stream, **options):
                name = stream.name_of(piece.path) if isinstance(stream, Copied) else str(piece.path)
                self.files.setdefault(name, []).append(piece)
                self.paths[name] = piece.path
        self.copies: list[str] = []
        """Files that were passed over since another holds their rows."""

    def first_block(self) -> Outputs | None:
        blocks = (block for name in self.files for block in self._blocks(name))
        return next((block.outputs for block in blocks if block.outputs is not None), None)

    def update(self, ledger: Ledger, assessor: Assessor, run: Mapper) -> None:
        for number, source in list(ledger.sources.items()):
            # A Delta table says itself which files count, and rewrites them freely.
            if source.name not in self.files and in_delta_table(Path(source.name)):
                ledger.remove(number)
                ledger.seen.discard(source.digest)
        digests = self._digests(ledger, run)
        present = {digest: name for name, digest in reversed(digests.items())}
        fresh = [name for name in ledger.unread(digests) if present[digests[name]] == name]
        if ledger.calendar.rows and ledger.calendar.timed:
            self._extend_calendar(ledger, fresh, run)
        reference = assessor.reference
        settings = ledger.calendar, assessor.baseline.seed, assessor.objective, assessor.counter
        reader = Reader(reference.take(np.arange(0)), Schema.of(reference), *settings)
        offsets = self._offsets(ledger, fresh)
        numbers = dict(zip(fresh, itertools.count(max(ledger.sources, default=-1) + 1)))
        tasks = [(part, numbers[name], offsets[name]) for name in fresh for part in self.files[name]]
        summaries = progress.track(run(_summary, reader, tasks), "Reading", len(tasks))

        def starts(name: str, lengths: Iterable[int]) -> dict[int, int]:
            return reader.starts(self._blocks(name), lengths)

        for name in fresh:
            whole = _joined(itertools.islice(summaries, len(self.files[name])))
            source = _source(name, digests[name], whole, offsets[name])
            ledger.seen.add(source.digest)
            if (replaced := ledger.replaced_by(source, present, starts)) is None:
                continue
            offset = min((ledger.sources[at].offset for at in replaced), default=_end(ledger))
            if offset != source.offset:  # Only now is its place in a stream without times known.
                whole = _joined(_summary(reader, (part, numbers[name], offset)) for part in self.files[name])
                source = _source(name, digests[name], whole, offset)
            ledger.admit(numbers[name], source, whole, replaced)
        counted = {present.get(source.digest) for source in ledger.sources.values()}
        self.copies = [] if self.in_memory else [Path(name).name for name in digests if name not in counted]

    def _blocks(self, name: str) -> Iterator[Readable]:
        return (block for part in self.files[name] for block in part.readable())

    def _digests(self, ledger: Ledger, run: Mapper) -> dict[str, str]:
        if self.in_memory:
            return {name: name for name in self.files}
        stamps = {name: ((stat := self.paths[name].stat()).st_size, stat.st_mtime_ns) for name in self.files}
        changed = [name for name, stamp in stamps.items() if ledger.stamps.get(name, ())[:2] != stamp]
        digests = run(_digest, None, [self.paths[name] for name in changed])
        ledger.stamps |= {name: (*stamps[name], digest) for name, digest in zip(changed, digests, strict=True)}
        return {name: ledger.stamps[name][2] + _partition(parts[0]) for name, parts in self.files.items()}

    def _extend_calendar(self, ledger: Ledger, fresh: Sequence[str], run: Mapper) -> None:
        latest = max((source.last for source in ledger.sources.values()), default=-(2**63))
        parts = [part for name in fresh for part in self.files[name]]
        later = list(run(_times_after, (ledger.calendar, latest), parts))
        last = ledger.total.windows.get(len(ledger.calendar.starts) - 1)
        filled = 0 if last is None else last.rows
        ledger.calendar = ledger.calendar.extended(np.concatenate([np.empty(0, np.int64), *later]), filled)

    def _offsets(self, ledger: Ledger, fresh: Sequence[str]) -> dict[str, int]:
        """Without times, a new file's rows follow all that were counted."""
        offsets = {}
        end = _end(ledger)
        for name in fresh:
            offsets[name] = end
            if not (ledger.calendar.timed or self.in_memory or name == fresh[-1]):
                end += count_rows(self.paths[name])
        return offsets


def _given(options: Options) -> dict[str, Any]:
    """Those that can change how a row is counted."""
    given = {name: value for name, value in vars(options).items() if value and name != "group"}
    return given | ({"ignore": sorted(options.ignore)} if options.ignore else {})


def _partition(part: Part) -> str:
    return "".join(f" {name}={value}" for name, value in part.partition.items()) if isinstance(part, Piece) else ""


def _end(ledger: Ledger) -> int:
    ends = (source.offset + source.rows for source in ledger.sources.values())
    return 0 if ledger.calendar.timed else max(ends, default=0)


def _joined(summaries: Iterable[Summary]) -> Summary:
    whole = Summary()
    for summary in summaries:
        whole.add(summary)
    return whole


def _source(name: str, digest: str, whole: Summary, offset: int) -> Source:
    named = not any(tally.counts for tally in whole.windows.values())
    counts = whole.rows, whole.labelled, named, whole.untimed
    return Source(name, digest, whole.content, whole.head, whole.sketch, *counts, whole.first, whole.last, offset)


def content_hash(outputs: Outputs) -> str:
    digest = hashlib.sha256()
    for name, values in sorted(outputs.fields().items()):
        numbers = isinstance(values, np.ndarray) and values.dtype != object
        digest.update(name.encode() + (values.tobytes() if numbers else repr(list(values)).encode()))
    return digest.hexdigest()


def _digest(_: None, path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _times_after(shared: tuple[Calendar, int], part: Part) -> Array:
    calendar, latest = shared
    blocks = (block.outputs for block in part.readable() if block.outputs is not None)
    times = (block._require("times", "Monitoring by time") for block in blocks)
    clocks = (found[calendar.usable(found)].astype(np.int64) for found in times)
    return np.concatenate([np.empty(0, np.int64), *(clock[clock > latest] for clock in clocks)])


def _summary(reader: Reader, task: tuple[Part, int, int]) -> Summary:
    part, source, offset = task
    return reader.summary(part.readable(), source, part.start, offset)
