"""Outputs in blocks of bounded size, from files of any size, in one process or many."""

import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base.errors import (
    InputError,
    MismatchError,
    MissingError,
    OptionError,
    TooLargeError,
    listing,
    naming,
)
from deadreckon._base.limits import MAX_CATEGORIES
from deadreckon._base.notes import noting, warn
from deadreckon._numerics.arrays import Array, row_name
from deadreckon.io._array_files import is_compressed, open_arrays
from deadreckon.io._atomic import PathLike
from deadreckon.io._by_task import TaskFormat, format_of
from deadreckon.io._files import ARRAY_KINDS, BLOCK_CELLS, kind_of
from deadreckon.io._folders import partition_of, shards
from deadreckon.io._from_arrays import ArraySource, label_classes, with_options
from deadreckon.io._options import Options
from deadreckon.io._sources import Source, local
from deadreckon.outputs import Outputs, align, check_times

if TYPE_CHECKING:
    from deadreckon.io._layout import Layout

PIECE_CELLS = 8 * BLOCK_CELLS


@dataclass(frozen=True)
class Readable:
    """A block of rows, of which those with an empty output are left out."""

    outputs: Outputs | None
    empty: Array
    """For each row of the block, whether it was left out."""
    times: Array | None = None
    """Of the rows that were left out."""

    @classmethod
    def of(cls, outputs: Outputs) -> "Readable":
        return cls(outputs, np.zeros(len(outputs), bool))


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of one file, with all that is needed to read them alone. It can be pickled.

    Category codes differ between pieces: ``align`` each block to the reference before comparing them.
    """

    path: Path
    options: Options
    layout: "Layout | None" = None
    """For a table, how its cells are read."""
    classes: Array | None = None
    """For arrays without a classifier, the classes that the labels of all the files show."""
    start: int = 0
    """The position of the first row in the file."""
    rows: int | None = None
    """None where only reading the file would tell."""
    row_groups: range | None = None
    reader: TaskFormat | None = None
    """For a task with files of its own."""
    partition: Mapping[str, str | None] = field(default_factory=dict)
    """The columns that the file's path holds."""
    notes: tuple[str, ...] = ()

    def blocks(self, rows: int | None = None) -> Iterator[Outputs]:
        """The piece's rows in order, at most ``rows`` at a time."""
        for block in self._read(whole=False, lenient=False):
            assert block.outputs is not None
            yield from _split(block.outputs, rows)

    def held(self) -> Iterator[Outputs]:
        """The rows in as few blocks as is cheap, for a caller that keeps them all."""
        return (block.outputs for block in self._read(whole=True, lenient=False) if block.outputs is not None)

    def readable(self) -> Iterator[Readable]:
        """The blocks, for a caller that counts rows with an empty output and goes on."""
        return self._read(whole=False, lenient=True)

    def _read(self, *, whole: bool, lenient: bool) -> Iterator[Readable]:
        if self.reader is not None:
            blocks: Iterator[Readable] = map(Readable.of, self.reader.blocks(self.path))
        else:
            blocks = self._arrays(whole, lenient) if self.layout is None else self._tables(self.layout, lenient)
        while True:
            with naming(self.path), noting() as notes:
                block = next(blocks, None)
            if block is None:
                return
            if block.outputs is not None:
                told = tuple(dict.fromkeys((*self.notes, *block.outputs.notes, *notes)))
                block = replace(block, outputs=block.outputs._evolve(notes=told))
            yield block

    def _tables(self, layout: "Layout", lenient: bool) -> Iterator[Readable]:
        from deadreckon.io._from_table import check_labels, from_table, times_of, without_output
        from deadreckon.io._task_tables import TaskTable

        start = self.start
        for table in filter(len, _output_tables(self.path, self.row_groups, self.partition)):
            if (parted := TaskTable.of(table, self.options, self.path)) is not None:
                table = parted.others
            if start == self.start:
                layout = layout.for_file(table, self.options if parted is None else parted.options)
            empty = without_output(table, layout) if lenient else np.zeros(len(table), bool)
            block = times = None
            if not empty.all():
                with _counting(start, ~empty):
                    block = from_table(table.filter(~empty) if empty.any() else table, layout, str(self.path))
                    block = block if parted is None else parted.joined(block)
                if start == 0:
                    check_labels(block)
            if empty.any():
                with _counting(start, empty):
                    times = times_of(table.filter(empty), layout)
            start += len(table)
            yield Readable(block, empty, times)

    def _arrays(self, whole: bool, lenient: bool) -> Iterator[Readable]:
        with open_arrays(self.path) as stored:
            source = ArraySource.of(stored, task=self.options.task)
            as_names = source.numbers_are_names()
            end = source.rows if self.rows is None else self.start + self.rows
            for start, stop in (
                [(self.start, end)] if whole and not source.holds_counts else source.spans(self.start, end)
            ):
                read = partial(source.outputs, start, stop, as_names, str(self.path), self.classes)
                empty = np.zeros(stop - start, bool)
                block = None
                times = None
                try:
                    with _counting(start, ~empty):
                        block = read()
                except InputError:
                    # Looking for gaps first would read every block twice.
                    if not lenient or not (empty := source.without_output(start, stop)).any():
                        raise
                    with _counting(start, ~empty):
                        block = None if empty.all() else read(~empty)
                    times = check_times(stored["times"].rows(start, stop)[empty]) if "times" in stored else None
                yield Readable(None if block is None else with_options(block, self.options), empty, times)


def _output_tables(path: Path, row_groups: range | None, partition: Mapping[str, str | None]) -> Iterator[Any]:
    from deadreckon.io._nested import with_scores_spread
    from deadreckon.io._table import is_untyped, tables
    from deadreckon.io._totals import check_titled_total

    for table in tables(path, row_groups, partition):
        if is_untyped(table):
            check_titled_total(table)
        yield with_scores_spread(table)


@contextmanager
def _counting(start: int, kept: Array) -> Iterator[None]:
    """Make a message count rows from the top of the file, and not among the ``kept`` rows of a block."""
    try:
        yield
    except InputError as error:
        pattern = re.escape(row_name(7)).replace("7", r"(\d+)")
        rows = start + np.flatnonzero(kept)
        raise type(error)(re.sub(pattern, lambda found: row_name(rows[int(found[1])]), str(error))) from None


def _split(block: Outputs, rows: int | None) -> Iterator[Outputs]:
    if rows is not None and rows < 1:
        raise OptionError(f"A block needs at least one row, not {rows}.")
    if rows is None or len(block) <= rows:
        return iter([block])
    return (block.take(slice(at, at + rows)) for at in range(0, len(block), rows))


def pieces(path: PathLike, **options: Any) -> list[Piece]:
    """A file, folder or glob cut into pieces, in row order. The options are those of ``read``.

    Parquet is cut between row groups and uncompressed arrays anywhere. Any other file is one piece. Paths are
    absolute, since a worker may run in another folder.
    """
    files = file_pieces(path, Options.of(**options))
    return [part for piece in files for part in _cut(replace(piece, path=piece.path.resolve()))]


def file_pieces(path: PathLike, options: Options) -> list[Piece]:
    """One piece for each file."""
    files = shards(path)
    if own := format_of(files[0], options):
        with naming(path):
            reader = own.of(files, options)
        return [Piece(file, options, reader=reader) for file in files]
    partitions = [partition_of(file, path) for file in files]
    if kind_of(files[0]) in ARRAY_KINDS:
        with noting() as notes:
            note, classes = _study_arrays(files, options.task)
        return [Piece(file, options, classes=classes, notes=(note, *notes)) for file in files]
    with noting() as notes:
        layout = _study_tables(path, files, partitions, options)
    told = (*layout.notes, *notes)
    return [
        Piece(file, options, layout, partition=partition, notes=told)
        for file, partition in zip(files, partitions, strict=True)
    ]


def _study_arrays(files: list[Path], task: str | None) -> tuple[str, Array | None]:
    """What is read, and the classes where only the labels show them."""
    labels = []
    for file in files:
        with naming(file), open_arrays(file) as stored:
            source = ArraySource.of(stored, file if file == files[0] else None, task)
            note = f"Read the arrays {listing(sorted(source.arrays), 12)}."
            if source.has_signs():
                return note, np.array([-1, 1])
            if not source.has_model and "labels" in stored and "classes" not in stored:
                labels.append(source.distinct("labels"))
    return note, label_classes(labels) if labels else None


def _study_tables(
    path: PathLike, files: list[Path], partitions: list[dict[str, str | None]], options: Options
) -> "Layout":
    from deadreckon.io._layout import layout_of
    from deadreckon.io._task_tables import TaskTable

    def all_tables() -> Iterator[Any]:
        for file, partition in zip(files, partitions, strict=True):
            with naming(file):
                yield from filter(len, _output_tables(file, None, partition))

    if (first := next(filled := all_tables(), None)) is None:
        raise MissingError(f"{path}: there are no rows below the header.")
    try:
        if (parted := TaskTable.of(first, options, files[0])) is not None:
            layout = layout_of(iter([parted.others]), parted.options, path)
            return replace(layout, notes=tuple(map(parted.reading, layout.notes)))
        return layout_of(itertools.chain([first], filled), options, path)
    except InputError as error:
        raise type(error)(error if str(error).startswith(tuple(map(str, files))) else f"{path}: {error}") from None


def _cut(piece: Piece) -> Iterator[Piece]:
    with naming(piece.path):
        if piece.reader is not None:
            yield piece
        elif kind_of(piece.path) == "parquet":
            from deadreckon.io._table import parquet_groups

            groups = parquet_groups(piece.path)
            first = 0
            start = 0
            rows = 0
            cells = 0
            for end, (more_rows, more_cells) in enumerate(groups, 1):
                rows = rows + more_rows
                cells = cells + more_cells
                if rows and (cells >= BLOCK_CELLS or end == len(groups)):
                    yield replace(piece, start=start, rows=rows, row_groups=range(first, end))
                    first = end
                    start = start + rows
                    rows = 0
                    cells = 0
        elif piece.layout is None:
            with open_arrays(piece.path) as stored:
                source = ArraySource.of(stored, task=piece.options.task)
            size = source.rows if is_compressed(piece.path) else max(1, PIECE_CELLS * source.rows // source.cells)
            for start in range(0, source.rows, size):
                yield replace(piece, start=start, rows=min(size, source.rows - start))
        else:
            yield piece


def read_blocks(path: Source, rows: int | None = None, **options: Any) -> Iterator[Outputs]:
    """The rows of a file, folder or glob in order, a few million values and at most ``rows`` rows at a time.

    The options are those of ``read``. All blocks have the same classes and features, and a category keeps its code:
    a later block's categories extend an earlier one's.
    """
    path = local(path)
    files = file_pieces(path, Options.of(**options))
    for block in consistent(block for piece in files for block in piece.blocks()):
        yield from _split(block, rows)


def consistent(blocks: Iterator[Outputs]) -> Iterator[Outputs]:
    """Each block aligned to the one before it."""
    last: Outputs | None = None
    warned = False
    for block in blocks:
        if last is not None:
            own = block
            block = align(block, last)
            extra = len(own.feature_names) > len(last.feature_names)
            if extra or (block.task, block.feature_names) != (last.task, last.feature_names):
                raise MismatchError(f"{block.source}: the columns differ from those of {last.source}. Save all alike.")
        if crowded := [name for name, levels in block.categories.items() if len(levels) > MAX_CATEGORIES]:
            raise TooLargeError(
                f"{block.source}: {listing(crowded)} has more than {MAX_CATEGORIES:,} categories, which is the limit. "
                "Leave it out with --ignore."
            )
        if block._outside is not None and not warned:
            names = sorted(set(block._outside.tolist()) - {""})
            warned = True
            message = f"{block.source}: the model lacks the labels {listing(names)}, so their rows count as errors."
            warn(message)
            block = block._evolve(notes=(*block.notes, message))
        yield (last := block)


def count_rows(path: PathLike) -> int:
    """The exact number of rows: from the headers of Parquet and array files, and by one pass over text files."""
    total = 0
    for file in shards(path):
        with naming(file):
            if kind_of(file) in ARRAY_KINDS:
                with open_arrays(file) as stored:
                    total += ArraySource.of(stored).rows
                continue
            from deadreckon.io._table import parquet_groups, tables

            parquet = kind_of(file) == "parquet"
            total += sum(rows for rows, _ in parquet_groups(file)) if parquet else sum(map(len, tables(file)))
    return total
