"""Rows that share a user, a session or a video count for less than independent rows."""

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import effective_size
from deadreckon.outputs import Outputs, canonical_order


def unit_codes(rows: Outputs) -> Array:
    """A number from 0 up for each unit. Without units, each row is its own."""
    return np.arange(len(rows)) if rows.units is None else np.unique(rows.units, return_inverse=True)[1]


def independent_size(codes: Array, weights: Array | None = None) -> float:
    """How many independent rows these are worth if the rows of a unit are all alike, which is the worst case."""
    return effective_size(np.bincount(codes, weights).astype(np.float64)) if len(codes) else 0.0


def independent_share(rows: Outputs) -> float:
    return 1.0 if rows.units is None else independent_size(unit_codes(rows)) / len(rows)


def design_effect(rows: Outputs, correlation: float) -> float:
    """The factor on a mean's variance when the rows of a unit have this correlation (Kish 1965)."""
    return 1 + (1 / independent_share(rows) - 1) * correlation


def unit_correlations(values: Array, codes: Array) -> Array:
    """For each of the (n, d) columns, the correlation between two rows of one unit. 0 if no unit has two rows."""
    centred = values - values.mean(axis=0)
    sizes = np.bincount(codes)
    sums = np.zeros((len(sizes), values.shape[1]))
    np.add.at(sums, codes, centred)
    squares = np.square(centred).sum(axis=0)
    pairs = max(float(sizes @ (sizes - 1)), 1.0)
    return (np.square(sums).sum(axis=0) - squares) / pairs / np.maximum(squares / len(values), 1e-300)


def one_per_unit_first(rows: Outputs, order: Array) -> tuple[Array, int]:
    """``order`` with each unit's first row moved to the front, and the number of those rows."""
    if rows.units is None:
        return order, len(order)
    first = np.zeros(len(order), bool)
    first[np.unique(rows.units[order], return_index=True)[1]] = True
    return np.concatenate([order[first], order[~first]]), int(first.sum())


def one_per_unit(rows: Outputs) -> Outputs:
    """One random row of each unit. These are independent, so any test for independent rows holds on them."""
    if rows.units is None:
        return rows
    order, count = one_per_unit_first(rows, np.random.default_rng(0).permutation(canonical_order(rows)))
    return rows if count == len(rows) else rows.take(order[:count])
