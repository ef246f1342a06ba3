"""Bring a ledger up to date with a stream: files, or outputs in memory."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from deadreckon._base import progress
from deadreckon._base.cluster import Mapper
from deadreckon._numerics.arrays import Array
from deadreckon.assessment import Assessor
from deadreckon.io import PathLike, Piece, count_rows, pieces
from deadreckon.outputs import Outputs, Schema
from deadreckon.workflows.monitor._ledger import Ledger
from deadreckon.workflows.monitor._source import Source
from deadreckon.workflows.monitor._tally import HEAD_ROWS, Reader, Summary, contents

BLOCK_ROWS = 200_000


@dataclass(frozen=True)
class InMemory:
    """Outputs that stand in for a piece of a file."""

    outputs: Outputs
    start: int

    def blocks(self) -> Iterator[Outputs]:
        yield self.outputs


Part = Piece | InMemory


class Intake:
    def __init__(self, stream: Outputs | PathLike, options: dict[str, Any]) -> None:
        self.files: dict[str, list[Part]] = {}
        self.in_memory = isinstance(stream, Outputs)
        if isinstance(stream, Outputs):
            starts = range(0, len(stream), BLOCK_ROWS)
            self.files[content_hash(stream)] = [InMemory(stream.take(slice(at, at + BLOCK_ROWS)), at) for at in starts]
        else:
            for piece in pieces(stream, **options):
                self.files.setdefault(str(piece.path), []).append(piece)
        self.copies: list[str] = []
        """Files that were passed over since another holds their rows."""

    def first_block(self) -> Outputs | None:
        parts = (part for parts in self.files.values() for part in parts)
        return next((block for part in parts for block in part.blocks()), None)

    def update(self, ledger: Ledger, assessor: Assessor, run: Mapper) -> None:
        digests = self._digests(ledger, run)
        firsts = {digest: name for name, digest in reversed(digests.items())}
        fresh = [name for name in ledger.unread(digests) if firsts[digests[name]] == name]
        if ledger.calendar.rows and ledger.calendar.timed:
            self._extend_calendar(ledger, fresh, run)
        offsets = self._offsets(ledger, fresh)
        numbers = dict(zip(fresh, itertools.count(max(ledger.sources, default=-1) + 1)))
        tasks = [(part, numbers[name], offsets[name]) for name in fresh for part in self.files[name]]
        schema, seed = Schema.of(assessor.reference), assessor.baseline.seed
        reader = Reader(schema, ledger.calendar, seed, assessor.objective, assessor.counter)
        summaries = progress.track(run(_summary, reader, tasks), "Reading", len(tasks))
        for name in fresh:
            whole = Summary()
            for summary in itertools.islice(summaries, len(self.files[name])):
                whole.add(summary)
            source = Source(
                name,
                digests[name],
                whole.head,
                whole.sketch,
                whole.rows,
                whole.untimed,
                whole.first,
                whole.last,
                offsets[name],
            )
            ledger.admit(numbers[name], source, whole, set(firsts))
        counted = {firsts.get(source.digest) for source in ledger.sources.values()}
        self.copies = [] if self.in_memory else [Path(name).name for name in digests if name not in counted]

    def _digests(self, ledger: Ledger, run: Mapper) -> dict[str, str]:
        if self.in_memory:
            return {name: name for name in self.files}
        stamps = {name: ((stat := Path(name).stat()).st_size, stat.st_mtime_ns) for name in self.files}
        changed = [name for name, stamp in stamps.items() if ledger.stamps.get(name, ())[:2] != stamp]
        ledger.stamps |= {
            name: (*stamps[name], d) for name, d in zip(changed, run(_digest, None, changed), strict=True)
        }
        return {name: ledger.stamps[name][2] for name in self.files}

    def _extend_calendar(self, ledger: Ledger, fresh: Sequence[str], run: Mapper) -> None:
        latest = max((source.last for source in ledger.sources.values()), default=-(2**63))
        later = list(run(_times_after, latest, [part for name in fresh for part in self.files[name]]))
        last = ledger.total.windows.get(len(ledger.calendar.starts) - 1)
        filled = 0 if last is None else last.distinct_rows
        ledger.calendar = ledger.calendar.extended(np.concatenate([np.empty(0, np.int64), *later]), filled)

    def _offsets(self, ledger: Ledger, fresh: Sequence[str]) -> dict[str, int]:
        """Without times, a new file's rows follow all that were counted, and a grown file's stay where they were."""
        if ledger.calendar.timed:
            return dict.fromkeys(fresh, 0)
        offsets, end = {}, max((source.offset + source.rows for source in ledger.sources.values()), default=0)
        for name in fresh:
            head = next((tuple(contents(block, 0)[:HEAD_ROWS].tolist()) for block in self.files[name][0].blocks()), ())
            grown = [old.offset for old in ledger.sources.values() if head and head[: len(old.head)] == old.head]
            offsets[name] = grown[0] if grown else end
            end = max(end, offsets[name] + (0 if self.in_memory else count_rows(name)))
        return offsets


def content_hash(outputs: Outputs) -> str:
    digest = hashlib.sha256()
    for name, values in sorted(outputs.fields().items()):
        numbers = isinstance(values, np.ndarray) and values.dtype != object
        digest.update(name.encode() + (values.tobytes() if numbers else repr(list(values)).encode()))
    return digest.hexdigest()


def _digest(_: None, name: str) -> str:
    with Path(name).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _times_after(latest: int, part: Part) -> Array:
    clocks = [block._require("times", "Monitoring by time").astype(np.int64) for block in part.blocks()]
    return np.concatenate([np.empty(0, np.int64), *(clock[clock > latest] for clock in clocks)])


def _summary(reader: Reader, task: tuple[Part, int, int]) -> Summary:
    part, source, offset = task
    return reader.summary(part.blocks(), source, part.start, offset)
