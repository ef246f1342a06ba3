"""Columns of a table as numbers, lists or text, however people spell them."""

import json
import math
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deadreckon._base.errors import InputError
from deadreckon._numerics.arrays import Array, row_name

Column = Any
"""An Arrow array, chunked or not."""

GAPS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "\u2013", "\u2014", "?")
"""What people write for a missing value, in lower case."""
LABEL_GAPS = tuple(word for word in GAPS if word != "none")

_SPACES = " \u00a0\u202f\u2009'\u2019"


def _pattern(decimal: str) -> str:
    thousands = f"[{'.' if decimal == ',' else ','}{_SPACES}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)"
    return rf"(?i)^[-+]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?[{_SPACES}]?%?|inf|infinity)$"


def is_text(column: Column) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def is_list(column: Column) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def as_text(column: Column) -> Column:
    """Any column as trimmed text, with nulls for gaps. Lists become JSON."""
    if pa.types.is_nested(column.type):
        cells = [None if cell is None else json.dumps(cell, default=str) for cell in column.to_pylist()]
        return pa.array(cells, pa.string())
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def encoded(column: Column) -> tuple[list[str], Array]:
    """The distinct texts in sorted order, and each row's position among them, or -1 for a gap."""
    text = as_text(column)
    levels = pc.unique(text).drop_null().sort()
    return levels.to_pylist(), np.asarray(pc.index_in(text, levels).fill_null(-1))


def texts(column: Column) -> Array:
    """A NumPy array of text, empty for gaps."""
    column = as_text(column).fill_null("")
    longest = pc.max(pc.utf8_length(column)).as_py() or 1
    return np.array(column.to_numpy(zero_copy_only=False), f"U{longest}" if longest <= 64 else object)


def without_gaps(column: Column) -> Column:
    """Text with nulls where it says that a value is missing."""
    text = as_text(column)
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(GAPS)), None, text)


def spelled_as_number(text: Column, decimal: str) -> Column:
    return pc.match_substring_regex(pc.replace_substring(text, "\u2212", "-"), _pattern(decimal))


def decimal_mark(table: pa.Table) -> str | None:
    """The mark that the table's numbers use, if some number can be read in only one way and all such agree."""
    marks: set[str] = set()
    columns = list(filter(is_text, table.slice(0, max(100, 2**17 // max(1, table.num_columns))).columns))
    if not any(pc.any(pc.match_substring(column, ",")).as_py() for column in columns):
        return None
    for column in columns:
        text = without_gaps(column)
        fits = [mark for mark in ".," if pc.all(spelled_as_number(text, mark)).as_py()]
        marks.update(fits if len(fits) == 1 else ())
    return marks.pop() if len(marks) == 1 else None


def numbers(column: Column, name: str, decimal: str | None = None) -> Array:
    """Floats, with NaN for gaps. Text may hold decimal commas, thousands marks and percentages."""
    if pa.types.is_temporal(column.type) or pa.types.is_nested(column.type):
        raise InputError(f"column {name!r} must hold one number a row, but holds {column.type}.")
    if not is_text(column):
        return np.asarray(column if column.type == pa.float32() else column.cast(pa.float64(), safe=False))
    if decimal != "," and (plain := _plain(column)) is not None:
        if decimal is None and (bad := _dotted_thousands(column, plain)).any():
            refuse(column, name, bad, "where the dot could mark decimals or thousands. Give --decimal . or --decimal ,")
        return plain
    text = pc.replace_substring(without_gaps(column), "\u2212", "-")
    mark = _mark_of(text, name, decimal)
    digits = pc.replace_substring_regex(text, f"[{'.' if mark == ',' else ','}%{_SPACES}]", "")
    percent = pc.ends_with(text, "%").fill_null(False)
    return np.asarray(pc.replace_substring(digits, ",", ".").cast(pa.float64())) / np.where(percent, 100, 1)


def _plain(text: Column) -> Array | None:
    try:
        return np.asarray(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _dotted_thousands(text: Column, values: Array) -> Array:
    """Cells such as 12.000 in a column where 950 has no decimals: no program writes both with a decimal point."""
    if not ((abs(values) >= 1000) | ((abs(values) < 1) & (values != 0))).any():
        whole, dotted, padded = (
            np.asarray(pc.match_substring_regex(text, rf"^-?{pattern}$").fill_null(False))
            for pattern in (r"[1-9]\d\d", r"\d+\.\d{3}", r"[1-9]\d*\.\d\d0")
        )
        if whole.any() and dotted.sum() == pc.sum(pc.match_substring(text, ".")).as_py():
            return padded
    return np.zeros(len(values), bool)


def _mark_of(text: Column, name: str, decimal: str | None) -> str:
    fits = {mark: np.asarray(spelled_as_number(text, mark).fill_null(True)) for mark in ".,"}
    marks = [mark for mark in fits if fits[mark].all()]
    if not marks:
        refuse(text, name, ~max(fits.values(), key=np.sum), "which is not a number like the others. Fix that row.")
    if decimal in marks:
        return str(decimal)
    commas = np.asarray(pc.match_substring(text, ",").fill_null(False))
    if len(marks) == 2 and commas.any():
        refuse(text, name, commas, "where the comma could mark decimals or thousands. Give --decimal , or --decimal .")
    return marks[0]


def refuse(column: Column, name: str, bad: Array, why: str) -> NoReturn:
    """Stop at the first bad cell."""
    row = int(np.argmax(bad))
    cell = column[row].as_py()
    raise InputError(
        f"column {name!r} is {'empty' if cell is None else repr(str(cell)[:60])} in {row_name(row)}, {why}"
    )


def holds_lists(column: Column) -> bool:
    return is_list(column) or (is_text(column) and bool(pc.any(pc.starts_with(column[:100], "[")).as_py()))


def lists(column: Column, name: str) -> Array:
    """A column of equal lists, or of their JSON, as an array with one more axis for each level."""
    if is_text(column):
        column = _from_json(column, name)
    shape = [len(column)]
    values = column
    while is_list(values):
        lengths = np.asarray(pc.list_value_length(values).fill_null(0)).reshape(len(column), -1)
        if (bad := ((lengths != lengths[0, 0]) | (lengths == 0)).any(axis=1)).any():
            refuse(column, name, bad, "but every row needs a list of the same length. Fix or remove that row.")
        shape.append(int(lengths[0, 0]))
        values = pc.list_flatten(values)
    return numbers(values, name).reshape(shape)


def _from_json(column: Column, name: str) -> Column:
    rows = []
    for row, cell in enumerate(column.to_pylist()):
        try:
            # pandas writes a NumPy array without commas.
            listed = cell[1:-1].split() if "," not in cell and cell[0] + cell[-1] == "[]" else json.loads(cell)
            rows.append(np.array(listed, np.float64, ndmin=1))
        except (TypeError, ValueError, IndexError, RecursionError, OverflowError):
            refuse(column, name, np.arange(len(column)) == row, "which is not a list such as [0.1, 0.9].")
    if (bad := np.array([row.shape != rows[0].shape or not row.size for row in rows])).any():
        refuse(column, name, bad, "but every row needs a list of the same length. Fix or remove that row.")
    return list_column(np.stack(rows))


def list_column(array: Array) -> pa.Array:
    """An array as a column, with its further axes as lists."""
    column = pa.array(array.reshape(math.prod(array.shape)))
    for size in reversed(array.shape[1:]):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def _digit_cells(text: Column) -> list[str]:
    return pc.unique(text.filter(pc.ascii_is_decimal(text))).to_pylist()


def reads_as_numbers(column: Column) -> bool:
    """Whether a column of text is all numbers. Codes with leading zeros, or too long for a float, are not."""
    if any(len(cell) > 15 or (len(cell) > 1 and cell[0] == "0") for cell in _digit_cells(column)):
        return False
    if _plain(column) is not None:
        return True
    text = pc.unique(without_gaps(column))
    return any(pc.all(spelled_as_number(text, mark), min_count=0).as_py() for mark in ".,")
