"""The one place where rows are dealt into folds."""

import numpy as np

from deadreckon._numerics.arrays import Array


def deal(
    rows: int,
    count: int,
    *,
    strata: Array | None = None,
    units: Array | None = None,
    rng: np.random.Generator | None = None,
) -> Array:
    """Each row's fold, from 0 to ``count`` - 1. Rows are dealt in turn, in their own order unless ``rng`` is given.

    Each stratum is spread evenly over the folds. The rows of a unit share a fold, and its first row gives its stratum.
    """
    if units is not None:
        _, first, codes = np.unique(units, return_index=True, return_inverse=True)
        return deal(len(first), count, strata=None if strata is None else strata[first], rng=rng)[codes]
    turns = np.arange(rows) if rng is None else rng.permutation(rows)
    if strata is not None:
        turns[np.lexsort([turns, strata])] = np.arange(rows)
    return turns % count


def folds(
    rows: int,
    count: int,
    *,
    strata: Array | None = None,
    units: Array | None = None,
    rng: np.random.Generator | None = None,
) -> list[Array]:
    """The mask of held-out rows of each fold of ``deal`` that has any."""
    dealt = deal(rows, count, strata=strata, units=units, rng=rng)
    return [dealt == fold for fold in np.unique(dealt)]
