"""JSON Lines files, and JSON arrays of objects, as tables."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from deadreckon._base.errors import FileError, TooLargeError
from deadreckon._base.limits import MAX_LINE_BYTES, MAX_WORKBOOK_BYTES
from deadreckon.io._files import BLOCK_CELLS, check_columns, check_unpacked, opened


def tables(path: Path) -> Iterator[pa.Table]:
    """A key that a line lacks is a gap, and a key whose values differ in type is text."""
    names: dict[str, Any] = {}
    rows = []
    size = 0
    for number, line in _lines(path):
        rows.append(_object(line, number))
        names.update(rows[-1])
        check_columns(len(names))
        size += len(line) + len(names)
        if size > 4 * BLOCK_CELLS:
            yield _table(rows, names)
            rows = []
            size = 0
    if not names:
        raise FileError("the file is empty.")
    if rows:
        yield _table(rows, names)


def objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object."""
    return ((number, _object(line, number)) for number, line in _lines(path))


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    with io.BufferedReader(opened(path)) as file:
        if re.match(rb"(\xef\xbb\xbf)?\s*\[\s*\{", file.peek(64)):
            yield from _items(file)
            return
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
            if line.strip() and not line.startswith(b"```"):
                yield number, line


def _items(file: io.BufferedReader) -> Iterator[tuple[int, bytes]]:
    """A file that is one JSON array, which has to be held whole, with its items in place of lines."""
    check_unpacked(len(text := file.read(MAX_WORKBOOK_BYTES + 1)), MAX_WORKBOOK_BYTES)
    try:
        items = json.loads(text.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise FileError(f"this is not one JSON array in UTF-8 ({error}). Write one whole object a line.") from None
    return ((number, json.dumps(item).encode()) for number, item in enumerate(items, 1))


def _object(line: bytes, number: int) -> dict[str, Any]:
    if len(line) > MAX_LINE_BYTES:
        raise TooLargeError(f"line {number} is longer than the limit of {MAX_LINE_BYTES // 2**20} MiB.")
    try:
        row = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise FileError(f"line {number} is not JSON in UTF-8 ({error}). Write one whole object a line.") from None
    if not isinstance(row, dict):
        raise FileError(f"line {number} is not a JSON object. Write one object a line, with a key for each column.")
    return row


def _table(rows: list[dict[str, Any]], names: dict[str, Any]) -> pa.Table:
    return pa.table({name: _column([row.get(name) for row in rows]) for name in names})


def _column(cells: list[Any]) -> pa.Array:
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return pa.array([cell if cell is None or isinstance(cell, str) else json.dumps(cell) for cell in cells])
