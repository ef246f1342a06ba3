"""Any table file as Arrow tables with tidy column names."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from deadreckon._base.errors import FileError, MismatchError, UnsupportedError, listing, naming
from deadreckon._base.limits import MAX_HEADER_BYTES
from deadreckon._numerics.blocks import thread_count
from deadreckon.io import _cells, _grid, _json_lines, _nested
from deadreckon.io._files import ARRAY_KINDS, BLOCK_CELLS, check_columns, check_unpacked, kind_of
from deadreckon.io._folders import partition_of, shards
from deadreckon.io._sources import Source, local

_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")


def read_table(path: Source, text: bool = False, *, decimal: str | None = None) -> pa.Table:
    """A CSV, TSV, Parquet, JSON Lines or Excel file, or a folder or glob of them, as one table.

    Titles, empty rows and an index of row numbers are dropped; an unnamed first column of names is called ``index``.
    Gaps are nulls. With ``text`` every column is text. Otherwise CSV and Excel columns that hold only numbers, or
    only true and false, get those types.
    """
    path = local(path)
    parts = []
    size = 0
    for file in shards(path):
        with naming(file):
            if kind_of(file) == "parquet":
                check_unpacked(size + 8 * parquet_cells(file))
            for part in tables(file, partition=partition_of(file, path)):
                check_unpacked(size := size + part.nbytes)
                parts.append(pa.table(list(map(_cells.as_text, part.columns)), part.column_names) if text else part)
    with naming(path):
        try:
            table = pa.concat_tables(parts, promote_options="permissive").replace_schema_metadata()
        except pa.ArrowException as error:
            raise MismatchError(f"the parts' columns differ in type ({error}). Save them all alike.") from None
        if text or not is_untyped(parts[0]):
            return table
        decimal = decimal or _cells.decimal_mark(table)
        return pa.table({name: _typed(table[name], name, decimal) for name in table.column_names})


def is_untyped(table: pa.Table, column: str | None = None) -> bool:
    """Whether the file, or for a partition's column the path, gave no types."""
    return _grid.UNTYPED in (table.schema.metadata, column and table.field(column).metadata)


def _typed(column: _cells.Column, name: str, decimal: str | None) -> _cells.Column:
    if not _cells.reads_as_numbers(column):
        words = pc.utf8_lower(_cells.without_gaps(column))
        return pc.equal(words, "true") if set(pc.unique(words).to_pylist()) <= {"true", "false", None} else column
    values = _cells.numbers(column, name, decimal)
    whole = (np.nan_to_num(values, posinf=0.5, neginf=0.5) % 1 == 0).all() and not (abs(values) > 2**53).any()
    return pa.array(values, mask=np.isnan(values)).cast(pa.int64() if whole else pa.float64())


def tables(
    path: Path, row_groups: range | None = None, partition: Mapping[str, str | None] | None = None
) -> Iterator[pa.Table]:
    """One file, or some row groups of a Parquet file, in blocks of bounded size. There is always at least one.

    ``partition`` holds the columns that the file's path stands for.
    """
    header: list[str] | None = None
    with _reading():
        for table in _raw(path, row_groups):
            table = _nested.flat(table)
            if table.column_names != header:
                header = table.column_names
                kept = _kept_columns(table)
            metadata = table.schema.metadata
            table = table.select(list(kept)).rename_columns(list(kept.values())).replace_schema_metadata(metadata)
            for name, value in (partition or {}).items():
                if name not in table.column_names:
                    cells = pa.repeat(pa.scalar(value, pa.string()), len(table))
                    table = table.append_column(pa.field(name, pa.string(), metadata=_grid.UNTYPED), cells)
            yield table


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError | PermissionError):
            raise
        raise FileError(
            f"the file is cut short, damaged or not what its name says ({str(error).strip()[:200]}). Save it again."
        ) from None


def _raw(path: Path, row_groups: range | None) -> Iterator[pa.Table]:
    kind = kind_of(path)
    if kind in ARRAY_KINDS:
        raise UnsupportedError("a table is needed here: give a CSV, TSV, Parquet, JSON Lines or Excel file.")
    if kind == "parquet":
        return _parquet(path, row_groups)
    if kind == "jsonl":
        return _json_lines.tables(path)
    if kind == "xlsx":
        from deadreckon.io import _workbook

        return _grid.under_header(_workbook.grids(path))
    from deadreckon.io import _delimited

    return _grid.under_header(_delimited.grids(path))


def _open_parquet(path: Path) -> pq.ParquetFile:
    # Each column gets a buffer of its own, so a large one makes wide tables slow.
    return pq.ParquetFile(path, buffer_size=2**12, pre_buffer=False, thrift_string_size_limit=MAX_HEADER_BYTES)


def parquet_groups(path: Path) -> list[tuple[int, int]]:
    """The rows and the values in each row group, from the footer alone."""
    with _reading(), _open_parquet(path) as file:
        check_columns(file.metadata.num_columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        return [(g.num_rows, sum(g.column(i).num_values for i in range(g.num_columns))) for g in groups]


def parquet_cells(path: Path) -> int:
    return sum(cells for _, cells in parquet_groups(path))


def _parquet(path: Path, row_groups: range | None) -> Iterator[pa.Table]:
    with _open_parquet(path) as file:
        check_columns(file.metadata.num_columns)
        if not file.metadata.num_rows:
            yield file.schema_arrow.empty_table()
            return
        first = max(map(file.metadata.row_group, range(file.num_row_groups)), key=lambda group: group.num_rows)
        cells = max(sum(first.column(i).num_values for i in range(first.num_columns)), first.total_byte_size // 16, 1)
        rows = min(2**18, math.ceil(BLOCK_CELLS * first.num_rows / cells))
        groups = None if row_groups is None else list(row_groups)
        # Arrow makes a task for each column, which costs more than reading a short one.
        for batch in file.iter_batches(rows, row_groups=groups, use_threads=rows > 10_000 and thread_count() > 1):
            yield pa.Table.from_batches([batch])


def _kept_columns(table: pa.Table) -> dict[int, str]:
    kept = {}
    for i, name in enumerate(map(str.strip, table.column_names)):
        if not _UNNAMED.fullmatch(name):
            kept[i] = name
        elif not pc.all(pc.utf8_is_digit(_cells.as_text(table[i])), min_count=0).as_py():
            kept[i] = f"column {i + 1}" if i and not name.startswith("__") else "index"
    if repeated := [name for name, times in Counter(kept.values()).items() if times > 1]:
        raise FileError(
            f"the header repeats {listing(repeated)}. Name each column once, and give all rows as many cells."
        )
    return kept
