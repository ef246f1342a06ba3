"""A table's first rows, as evidence of what its columns mean."""

import numpy as np
import pyarrow as pa

from deadreckon._base.errors import InputError
from deadreckon._numerics.arrays import Array
from deadreckon.io import _cells
from deadreckon.io._options import Options
from deadreckon.io._roles import find_column, label_column
from deadreckon.outputs import name_key

MOST_CELLS = 2**19


class Evidence:
    """``free`` lists the columns that no option has claimed, in the table's order."""

    def __init__(self, first: pa.Table, options: Options) -> None:
        # Rows from all over the block, since a file may be sorted by its labels.
        step = -(-len(first) // min(5000, max(50, MOST_CELLS // max(1, first.num_columns))))
        self.table = first if step == 1 else first.take(np.arange(0, len(first), step))
        self.options, self.header = options, first.column_names
        self.label = label_column(self.header, options)
        claimed = (*options.ignore, options.time, options.unit, options.weight, options.prediction)
        taken = {self.label, *(find_column(name, self.header) for name in claimed if name)}
        self.free = [column for column in self.header if column not in taken]
        self._numbers: dict[str, Array | None] = {}

    def find(self, *names: str) -> str | None:
        """The free column of the first of these names that there is."""
        return next(filter(None, (find_column(name, self.free) for name in names)), None)

    def numbers(self, column: str) -> Array | None:
        """With NaN for gaps. None unless the column holds one number a row."""
        if column not in self._numbers:
            try:
                self._numbers[column] = _cells.numbers(self.table[column], column, self.options.decimal)
            except (InputError, pa.ArrowException):
                self._numbers[column] = None
        return self._numbers[column]

    def shares(self, column: str) -> Array | None:
        """The column's numbers, if all lie from 0 to 1."""
        values = self.numbers(column)
        if values is None or np.isnan(values).all() or np.nanmin(values) < -1e-6 or np.nanmax(values) > 1.001:
            return None
        return values

    def keys(self, column: str) -> Array:
        """Each row's class as ``name_key`` spells it, empty for gaps."""
        levels, codes = _cells.encoded(self.table[column])
        return np.array([*("" if name.lower() in _cells.LABEL_GAPS else name_key(name) for name in levels), ""])[codes]

    def names(self, *columns: str | None) -> set[str]:
        """The classes that these columns show."""
        return {key for column in columns if column for key in np.unique(self.keys(column)).tolist()} - {""}
