"""A pool's file in blocks, as outputs or as raw text, and some of its rows written out as they were."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa

from deadreckon._base.errors import FileError, MissingError, OptionError, TooLargeError, naming
from deadreckon._base.limits import MAX_LINE_BYTES
from deadreckon._numerics.arrays import Array
from deadreckon.io import _cells
from deadreckon.io._array_files import write_arrays
from deadreckon.io._atomic import PathLike
from deadreckon.io._files import ARRAY_KINDS, kind_of
from deadreckon.io._folders import partition_of, shards
from deadreckon.io._from_arrays import to_arrays
from deadreckon.io._roles import _DIMENSION, find_column
from deadreckon.io._stream import read_blocks
from deadreckon.io._table import tables
from deadreckon.io._table_out import write_table
from deadreckon.io._to_table import to_columns
from deadreckon.outputs import Outputs, concatenate, name_key


class PoolFile:
    """Arrays and tables with embeddings are read as outputs. Other tables, and ``.txt`` lines, are read as texts."""

    def __init__(self, path: PathLike, text: str | None, options: Mapping[str, Any]) -> None:
        self.path = path
        self.files = shards(path)
        self.options = options
        self.arrays = kind_of(self.files[0]) in ARRAY_KINDS
        self.column = None
        if self.arrays:
            return
        names = next(self._tables()).column_names
        embedded = any(name_key(name) in ("embedding", "embeddings") or _DIMENSION.fullmatch(name) for name in names)
        with naming(path):
            if text:
                self.column = find_column(text, names) or find_column("text", names) or find_column(text, names, "text")
            elif not embedded:
                self.column = find_column("text", names) or find_column("texts", names)
                if self.column is None:
                    raise MissingError("there are no embeddings and no column called text. Name the texts with --text.")

    def blocks(self) -> Iterator[Outputs | list[str]]:
        if self.column is None:
            yield from read_blocks(self.path, **self.options)
            return
        for table in filter(len, self._tables()):
            with naming(self.path):
                column = find_column(self.column, table.column_names, "text")
            yield _cells.as_text(table[column]).fill_null("").to_pylist()

    def check_output(self, out: PathLike) -> None:
        if kind_of(out) in ARRAY_KINDS and self.column is not None:
            raise OptionError(f"{out}: texts are written as a table. End the name in .csv, .parquet, .jsonl or .xlsx.")

    def write(self, rows: Array, scores: Array, out: PathLike) -> None:
        """The rows in the given order, with every column or field, after their positions and scores."""
        added = {"pool_row": rows, "selection_score": scores}
        back = np.argsort(np.argsort(rows))
        if self.arrays or kind_of(out) in ARRAY_KINDS:
            chosen = concatenate(_parts(read_blocks(self.path, **self.options), rows)).take(back)
            if kind_of(out) in ARRAY_KINDS:
                write_arrays(to_arrays(chosen) | added, out)
                return
            columns = to_columns(chosen)
        else:
            table = pa.concat_tables(_parts(self._tables(), rows), promote_options="permissive").take(back)
            columns = dict(zip(table.column_names, table.columns, strict=True))
        write_table(added | {name: values for name, values in columns.items() if name not in added}, out)

    def _tables(self) -> Iterator[pa.Table]:
        for file in self.files:
            with naming(file):
                yield from (
                    _lines(file)
                    if file.suffix.lower() == ".txt"
                    else tables(file, partition=partition_of(file, self.path))
                )


def _parts(blocks: Iterator[Any], rows: Array) -> list[Any]:
    parts = []
    start = 0
    rows = np.sort(rows)
    for block in blocks:
        if len(own := rows[(rows >= start) & (rows < start + len(block))]):
            parts.append(block.take(own - start))
        start += len(block)
    return parts


def _bounded(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), ""), 1):
        if len(line) > MAX_LINE_BYTES:
            raise TooLargeError(f"line {number} is longer than the limit of {MAX_LINE_BYTES // 2**20} MiB.")
        yield line


def _lines(file: Path) -> Iterator[pa.Table]:
    """Each line that is not empty as a text. There is always at least one table."""
    try:
        with file.open(encoding="utf-8-sig") as opened:
            lines = filter(None, map(str.strip, _bounded(opened)))
            yield pa.table({"text": pa.array(list(itertools.islice(lines, 1)), pa.string())})
            while part := list(itertools.islice(lines, 4096)):
                yield pa.table({"text": part})
    except UnicodeError:
        raise FileError("the text is not UTF-8. Save it again as UTF-8.") from None
