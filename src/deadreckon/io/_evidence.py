"""A table's first rows, as evidence of what its columns mean."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deadreckon._base.errors import InputError
from deadreckon._numerics.arrays import Array
from deadreckon.io import _cells
from deadreckon.io._options import Options
from deadreckon.io._roles import find_column, label_column
from deadreckon.outputs import name_key

MOST_CELLS = 2**19
SLIPS = 0.03


class Evidence:
    """``free`` lists the columns that no option has claimed, in the table's order."""

    def __init__(self, first: pa.Table, options: Options) -> None:
        # Rows from all over the block, since a file may be sorted by its labels.
        step = -(-len(first) // min(5000, max(50, MOST_CELLS // max(1, first.num_columns))))
        self.table = first if step == 1 else first.take(np.arange(0, len(first), step))
        self.options = options
        self.header = first.column_names
        self.label = label_column(self.header, options)
        claimed = (*options.ignore, options.time, options.unit, options.weight, options.prediction)
        taken = {self.label, *(find_column(name, self.header) for name in claimed if name)}
        self.free = [column for column in self.header if column not in taken]
        self._numbers: dict[str, Array | None] = {}

    def find(self, *names: str) -> str | None:
        """The free column of the first of these names that there is."""
        return next(filter(None, (find_column(name, self.free) for name in names)), None)

    def numbers(self, column: str) -> Array | None:
        """With NaN for gaps. None unless the column holds one number a row.

        A few slips count as gaps here, so that the column is still known for what it is, and is refused by row.
        """
        if column not in self._numbers:
            self._numbers[column] = self._parsed(self.table[column])
        return self._numbers[column]

    def shares(self, column: str) -> Array | None:
        """The column's numbers, if all but a few slips lie from 0 to 1."""
        if (values := self.numbers(column)) is None:
            return None
        outside = (values < -1e-6) | (values > 1.001)
        values = np.where(outside, np.nan, values)
        return None if outside.mean() > SLIPS or np.isnan(values).all() else values

    def _parsed(self, cells: _cells.Column) -> Array | None:
        if _cells.is_text(cells) and _are_words(cells):
            return None
        with suppress(InputError, pa.ArrowException):
            return _cells.numbers(cells, "", self.options.decimal)
        if _cells.is_text(cells):
            fits = _cells.spelled_as_number(_cells.without_gaps(cells), self.options.decimal or ".").fill_null(True)
            if np.mean(fits) >= 1 - SLIPS:
                with suppress(InputError, pa.ArrowException):
                    return _cells.numbers(pc.if_else(fits, cells, None), "", self.options.decimal)
        return None

    def keys(self, column: str) -> Array:
        """Each row's class as ``name_key`` spells it, empty for gaps."""
        levels, codes = _cells.encoded(self.table[column])
        return np.array([*("" if name.lower() in _cells.LABEL_GAPS else name_key(name) for name in levels), ""])[codes]

    def names(self, *columns: str | None) -> set[str]:
        """The classes that these columns show."""
        return {key for column in columns if column for key in np.unique(self.keys(column)).tolist()} - {""}


def _are_words(cells: _cells.Column) -> bool:
    """Whether every cell is plain letters that spell neither a gap nor infinity. It is far quicker than parsing."""
    words = pc.unique(cells).to_pylist()
    return all(word and word.isalpha() and word.lower() not in (*_cells.GAPS, "inf", "infinity") for word in words)
