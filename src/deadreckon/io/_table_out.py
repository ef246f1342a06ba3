"""Tables to CSV, TSV, Parquet, JSON Lines and Excel files, whole or block by block, always atomically."""

import codecs
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from deadreckon._base.errors import OptionError, TooFewError, TooLargeError, naming
from deadreckon.io import _cells
from deadreckon.io._atomic import PathLike, atomic
from deadreckon.io._files import ARRAY_KINDS, kind_of

Append = Callable[[pa.Table], None]

_SHEET_ROWS = 2**20
_SHEET_COLUMNS = 2**14
_CELL_CHARACTERS = 2**15 - 1


def write_table(table: Any, path: PathLike) -> None:
    """Write an Arrow table, or a mapping of names to columns, in the format that the file's name gives.

    Further axes of an array become lists. In CSV and TSV, text that a spreadsheet would run as a formula gets a
    leading apostrophe, which ``read_table`` removes.
    """
    if isinstance(table, str | Path):
        raise TypeError("write_table takes the table first and the path second.")
    with table_writer(path) as append:
        append(table)


@contextmanager
def table_writer(path: PathLike) -> Iterator[Callable[[Any], None]]:
    """Yield a function that appends blocks with the same columns. The file appears once the block ends cleanly."""
    kind = kind_of(path)
    if kind in ARRAY_KINDS:
        raise OptionError(f"{path}: a table's name must end in .csv, .tsv, .parquet, .jsonl or .xlsx.")
    opened: list[tuple[pa.Schema, Append]] = []
    with atomic(path) as file, ExitStack() as stack:
        if str(path).lower().endswith(".gz"):
            file = stack.enter_context(pa.CompressedOutputStream(file, "gzip"))

        def append(block: Any) -> None:
            table = _as_table(block)
            with naming(path):
                if not opened:
                    opened.append((table.schema, stack.enter_context(_WRITERS[kind](file, table.schema))))
                schema, write = opened[0]
                write(table.cast(schema))

        yield append
        if not opened:
            raise TooFewError(f"{path}: there are no rows to write.")


def _as_table(block: Any) -> pa.Table:
    table = pa.table({str(k): _as_column(v) for k, v in block.items()} if isinstance(block, Mapping) else block)
    # A column that is empty in the first block must be able to hold text in later ones.
    return table.cast(pa.schema([field.with_type(_widened(field.type)) for field in table.schema]))


def _widened(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return kind.value_type
    if pa.types.is_list(kind):
        return pa.list_(_widened(kind.value_type))
    return pa.string() if pa.types.is_null(kind) else kind


def _as_column(values: Any) -> _cells.Column:
    if isinstance(values, np.ndarray) and values.ndim > 1:
        return _cells.list_column(values)
    return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)


@contextmanager
def _parquet(file: Any, schema: pa.Schema) -> Iterator[Append]:
    # Scores seldom repeat, so trying a dictionary on them only costs time.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(file, schema, use_dictionary=repeating) as writer:
        yield writer.write_table


@contextmanager
def _delimited(file: Any, schema: pa.Schema, separator: str = ",") -> Iterator[Append]:
    from deadreckon.io._delimited import escaped

    def cells(column: _cells.Column) -> _cells.Column:
        if pa.types.is_nested(column.type):
            return _cells.as_text(column)
        return escaped(column.cast(pa.string())) if _cells.is_text(column) else column

    names = escaped(pa.array(schema.names)).to_pylist()
    written = pa.table(list(map(cells, schema.empty_table().columns)), names).schema
    file.write(codecs.BOM_UTF8)  # Without it, Excel garbles accents.
    with pyarrow.csv.CSVWriter(file, written, write_options=pyarrow.csv.WriteOptions(delimiter=separator)) as writer:
        yield lambda table: writer.write_table(pa.table(list(map(cells, table.columns)), names))


@contextmanager
def _json_lines(file: Any, schema: pa.Schema) -> Iterator[Append]:
    def append(table: pa.Table) -> None:
        for batch in table.to_batches(1024):
            lines = (json.dumps(_finite(row), ensure_ascii=False, default=str) + "\n" for row in batch.to_pylist())
            file.write("".join(lines).encode())

    yield append


def _finite(value: Any) -> Any:
    """NaN as a gap and infinity as text, since neither JSON nor Excel has such numbers."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


@contextmanager
def _workbook(file: Any, schema: pa.Schema) -> Iterator[Append]:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("data")
    sheet.freeze_panes = "A2"
    rows = 1

    def cell(value: Any) -> Any:
        if isinstance(value, datetime) and value.tzinfo:
            return value.astimezone(UTC).replace(tzinfo=None)
        if not isinstance(value := _finite(value), str):
            return value
        if len(value) > _CELL_CHARACTERS:
            raise TooLargeError(f"an Excel cell holds at most {_CELL_CHARACTERS:,} characters. Write .parquet or .csv.")
        text = WriteOnlyCell(sheet, re.sub(r"[\0-\x08\x0b-\x1f\ufffe\uffff]", lambda c: f"_x{ord(c[0]):04X}_", value))
        text.data_type = "s"
        return text

    def append(table: pa.Table) -> None:
        nonlocal rows
        if (rows := rows + len(table)) > _SHEET_ROWS or len(schema) > _SHEET_COLUMNS:
            raise TooLargeError(
                f"an Excel sheet holds at most {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. Write .parquet."
            )
        columns = [_cells.as_text(column) if pa.types.is_nested(column.type) else column for column in table.columns]
        for row in zip(*(column.to_pylist() for column in columns), strict=True):
            sheet.append(list(map(cell, row)))

    try:
        sheet.append(list(map(cell, schema.names)))
        yield append
    except BaseException:
        with suppress(OSError):
            sheet.close()
        raise
    book.save(file)


_WRITERS: dict[str, Any] = {
    "parquet": _parquet,
    "csv": _delimited,
    "tsv": lambda file, schema: _delimited(file, schema, "\t"),
    "jsonl": _json_lines,
    "xlsx": _workbook,
}
