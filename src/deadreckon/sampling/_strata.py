"""Strata of rows to label, and how many to draw from each."""

import numpy as np

from deadreckon._numerics.arrays import Array

ROWS_PER_STRATUM = 10
MOST_STRATA = 8
EVEN = 0.5
"""The share of labels spread in proportion to size, so that errors where none were expected are still found."""


def strata_of(expected: Array, spread: Array, budget: int) -> list[tuple[Array, int]]:
    """Runs of rows in order of their expected outcome, each with the number to draw from it.

    Each run holds an equal share of the effort, which follows Neyman's rule for half of the budget.
    """
    order = np.argsort(expected, kind="stable")
    if budget >= len(order):
        return [(order, len(order))]
    effort = np.cumsum(EVEN + (1 - EVEN) * (spread[order] + 1e-12) / (spread.mean() + 1e-12))
    count = int(np.clip(budget // ROWS_PER_STRATUM, 1, MOST_STRATA))
    runs = [
        run for run in np.split(order, np.searchsorted(effort, effort[-1] * np.arange(1, count) / count)) if len(run)
    ]
    sizes = np.array([len(run) for run in runs])
    draws = np.zeros(len(runs), int)
    while left := budget - draws.sum():
        room = np.flatnonzero(draws < sizes)[:left]
        draws[room] = np.minimum(sizes[room], draws[room] + left // len(room))
    return list(zip(runs, draws.tolist(), strict=True))
