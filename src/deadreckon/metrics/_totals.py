"""Sums of per-row statistics. They add up over blocks, windows and workers, and give a figure and its variance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array

from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array

Statistics = Any
"""An (n, s) array, dense or sparse: what each row adds to each total."""


@saveable("totals")
@dataclass(frozen=True)
class Totals:
    """The rows of a unit are summed before any product is taken, so the variance respects units."""

    sums: Array
    """(s,) weighted sums of the statistics."""
    pairs: Array
    products: Array
    """The sum over units of each pair of statistics multiplied, for the pairs ``i * s + j`` that occur."""
    weight: float
    squared_weight: float
    """The sum over units of their squared weights."""
    rows: int
    units: int

    @classmethod
    def of(cls, statistics: Statistics, weights: Array | None = None, units: Array | None = None) -> "Totals":
        """``units`` holds a name or a code for each row. Without it, each row is its own unit."""
        rows, width = statistics.shape
        weights = np.ones(rows) if weights is None else weights
        codes = np.arange(rows) if units is None else np.unique(units, return_inverse=True)[1]
        membership = csr_array((weights, (codes, np.arange(rows))), shape=(codes.max(initial=-1) + 1, rows))
        by_unit = membership @ statistics
        products = coo_array(by_unit.T @ by_unit)
        unit_weights = np.bincount(codes, weights)
        return cls(
            sums=np.asarray(by_unit.sum(axis=0), np.float64),
            pairs=products.row.astype(np.int64) * width + products.col,
            products=products.data.astype(np.float64),
            weight=float(weights.sum()),
            squared_weight=float(unit_weights @ unit_weights),
            rows=rows,
            units=len(unit_weights),
        )

    def __add__(self, other: "Totals") -> "Totals":
        pairs, where = np.unique(np.concatenate([self.pairs, other.pairs]), return_inverse=True)
        return Totals(
            sums=self.sums + other.sums,
            pairs=pairs,
            products=np.bincount(where, np.concatenate([self.products, other.products]), len(pairs)),
            weight=self.weight + other.weight,
            squared_weight=self.squared_weight + other.squared_weight,
            rows=self.rows + other.rows,
            units=self.units + other.units,
        )

    def reweighted(self, factor: float) -> "Totals":
        """The totals if every row's weight were multiplied by ``factor``."""
        return Totals(
            sums=self.sums * factor,
            pairs=self.pairs,
            products=self.products * factor**2,
            weight=self.weight * factor,
            squared_weight=self.squared_weight * factor**2,
            rows=self.rows,
            units=self.units,
        )

    @property
    def effective_size(self) -> float:
        """Kish's effective number of units."""
        return self.weight**2 / max(self.squared_weight, 1e-300)

    def variance(self, gradient: Array) -> float:
        """Of a figure with this gradient in the sums, by the delta method. Scaling all sums must leave it unchanged."""
        first, second = np.divmod(self.pairs, len(self.sums))
        return max(0.0, float(self.products @ (gradient[first] * gradient[second])))
