"""A row of totals below a table, which would pass for one more row of data."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deadreckon._base.errors import FileError, InputError
from deadreckon.io import _cells

_TOTAL = re.compile(r"(?i)((grand|sub) ?)?(totals?|sum):?")
_MEAN = re.compile(r"(?i)(average|avg|mean):?")
FEWEST_ROWS = 3
MOST_COLUMNS = 50


def check_titled_total(table: pa.Table) -> None:
    """The last row says "Total" where no other does, and has gaps or sums; or "Mean", and has means."""
    if len(table) < FEWEST_ROWS:
        return
    columns = table.columns[:MOST_COLUMNS]
    last = [column[-1].as_py() for column in columns]
    for column, cell in zip(columns, last, strict=True):
        total, mean = (isinstance(cell, str) and pattern.fullmatch(cell) for pattern in (_TOTAL, _MEAN))
        if (total or mean) and pc.sum(pc.equal(column, cell)).as_py() == 1:
            gaps = any(other[-1].as_py() is None and other.null_count == 1 for other in columns)
            if gaps or any(_ends_in(other, "sum" if total else "mean") for other in columns):
                raise FileError(f"the last row, {cell!r}, sums up the others. Remove the row of totals.")


def check_untitled_total(table: pa.Table, outputs: Iterable[str]) -> None:
    for name in outputs:
        if len(table) >= 2 * FEWEST_ROWS and _ends_in(table[name], "sum"):
            last = np.arange(len(table)) == len(table) - 1
            _cells.refuse(table[name], name, last, "which is the sum of the rows above. Remove the row of totals.")


def _ends_in(column: _cells.Column, summary: str) -> bool:
    try:
        values = _cells.numbers(column, "")
    except (InputError, pa.ArrowException):
        return False
    above = values[:-1][np.isfinite(values[:-1])]
    last = values[-1]
    if not len(above):
        return False
    if summary == "mean":
        return bool(above.std() > 0 and abs(last - above.mean()) <= 0.01 * above.std())
    return bool(abs(last) > max(1, 2 * abs(above).max()) and np.isclose(last, above.sum(), 1e-3, 0))
