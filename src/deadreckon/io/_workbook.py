"""Excel workbooks as grids of text."""

import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils.escape import unescape

from deadreckon._base.errors import FileError, InputError, listing
from deadreckon._base.limits import MAX_WORKBOOK_BYTES
from deadreckon._base.notes import warn
from deadreckon.io._files import BLOCK_CELLS, check_unpacked

# A zip file whose flags are damaged seems encrypted or of a later version, which are RuntimeErrors.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, RuntimeError, SyntaxError, TypeError, ValueError)
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_DECIMAL_COMMA = re.compile(r" *-?(0,\d+|\d+,(\d{1,2}|\d{4,})) *%? *")


def grids(path: Path) -> Iterator[pa.Table]:
    """The first visible sheet that holds a table. A formula gives the value that Excel last saved for it."""
    try:
        with path.open("rb") as file:
            check_unpacked(sum(part.file_size for part in zipfile.ZipFile(file).infolist()), MAX_WORKBOOK_BYTES)
            yield from _blocks(_rows(openpyxl.load_workbook(file, read_only=True, data_only=True), path))
    except InputError:
        raise
    except _DAMAGE as error:
        raise FileError(f"this is not a whole Excel workbook ({error}). Save it again as .xlsx or CSV.") from None


def _rows(book: Any, path: Path) -> Iterator[tuple[Any, ...]]:
    sheets = {}
    blanks: dict[str, set[str]] = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()
        rows = _values(sheet, blanks.setdefault(sheet.title, set()))
        if sheet.sheet_state == "visible" and (head := list(itertools.islice(rows, 20))):
            sheets[sheet.title] = (_is_table(head), itertools.chain(head, rows))
    if not sheets:
        return
    chosen = max(sheets, key=lambda title: sheets[title][0])
    if len(sheets) > 1:
        warn(f"{path}: of the sheets {listing(sheets)}, only {chosen!r} is read.")
    yield from sheets[chosen][1]
    if blanks[chosen]:
        _check_formulas(path, chosen, blanks[chosen])


def _values(sheet: Any, blanks: set[str]) -> Iterator[tuple[Any, ...]]:
    """The rows that are not empty. ``blanks`` gains the cells that are stored, but with no value."""
    for cells in sheet.iter_rows():
        row = tuple(cell.value for cell in cells)
        if None in row:
            stored = (cell for cell in cells if cell is not EMPTY_CELL and cell.value is None)
            blanks.update(cell.coordinate for cell in stored if cell.data_type == "n")
        if row.count(None) < len(row):
            yield row


def _check_formulas(path: Path, title: str, blanks: set[str]) -> None:
    with path.open("rb") as file:
        sheet = openpyxl.load_workbook(file, read_only=True)[title]
        sheet.reset_dimensions()
        for cell in itertools.chain.from_iterable(sheet.iter_rows()):
            if cell.data_type == "f" and cell.coordinate in blanks:
                raise FileError(
                    f"cell {cell.coordinate} holds a formula with no saved value. Open the workbook in a spreadsheet "
                    "program and save it."
                )


def _is_table(head: list[tuple[Any, ...]]) -> tuple[bool, bool]:
    """Sheets of notes have one cell a row, or one row."""
    return sum(len(row) - row.count(None) > 1 for row in head) > 1, len(head) > 1


def _blocks(rows: Iterator[tuple[Any, ...]]) -> Iterator[pa.Table]:
    block = list(itertools.islice(rows, 100))
    width = max(map(len, block), default=1)
    while block := block + list(itertools.islice(rows, BLOCK_CELLS // 4 // width)):
        columns = [_texts([row[i] if i < len(row) else None for row in block]) for i in range(width)]
        yield pa.table({str(i): pa.array(column, pa.string()) for i, column in enumerate(columns)})
        block = []


def _texts(cells: list[Any]) -> list[str | None]:
    """Typed numbers are spelled so that they can be read in one way only. Numbers typed as text then follow them."""
    has_fractions = any(isinstance(cell, float) for cell in cells)

    def spelled(cell: Any) -> str:
        text = unescape(str(cell))
        if isinstance(cell, float) and _LIKE_THOUSANDS.fullmatch(text):
            return f"{text}0"
        return text.replace(",", ".") if has_fractions and _DECIMAL_COMMA.fullmatch(text) else text

    return [None if cell is None else spelled(cell) for cell in cells]
