"""Rows that are forecasts of one or several time series."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon.outputs import Outputs

FEWEST_STEPS = 10
FEWEST_PERIODS = 6
MOST_KEYS = 12
"""Of the columns that could name a series, only so many are tried."""
FADED = 0.1
REGULAR = 0.7
"""The share of a series' steps that must be of about the usual length."""
PERSISTENCE = 0.5
"""The least correlation between successive outcomes. A log of unrelated rows at regular times has none."""


def series_columns(rows: Outputs) -> tuple[str, ...]:
    """Where times repeat and no units are named, one or two columns that tell the rows of each time apart."""
    if rows.units is not None or rows.times is None or rows.features is None:
        return ()
    times = np.unique(rows.times, return_inverse=True)[1]
    if times.max() + 1 == len(rows):
        return ()
    # Rows that differ only in their horizon share one outcome, and are not series of their own.
    outcomes = len(rows) if rows.labels is None else len(np.unique(np.column_stack([times, rows.labels]), axis=0))
    keys: dict[str, Array] = {}
    for name, column in zip(rows.feature_names, rows.features.T, strict=True):
        column = np.nan_to_num(column, nan=-1)
        if len(keys) < MOST_KEYS and np.array_equal(column, column.round()):
            levels, codes = np.unique(column, return_inverse=True)
            is_horizon = name not in rows.categories and outcomes * len(levels) <= len(rows)
            if 1 < len(levels) <= len(rows) / FEWEST_STEPS and not is_horizon:
                keys[name] = codes
    categories_first = sorted(keys, key=lambda name: name not in rows.categories)
    for names in (*combinations(categories_first, 1), *combinations(categories_first, 2)):
        series = np.unique(keys[names[0]] * len(rows) + keys[names[-1]], return_inverse=True)[1]
        if (series.max() + 1) * FEWEST_STEPS <= len(rows) == len(np.unique(times * len(rows) + series)):
            return names
    return ()


def series_names(rows: Outputs, columns: Sequence[str]) -> Array:
    """Each row's series: its unit, or its values of those columns. All are empty for a single series."""
    if not columns or not set(columns) <= set(rows.feature_names):
        return np.full(len(rows), "") if rows.units is None else rows.units.astype(str)
    parts = []
    for name in columns:
        codes = np.nan_to_num(rows._require("features")[:, rows.feature_names.index(name)], nan=-1).astype(np.int64)
        parts.append(np.array([*rows.categories[name], ""])[codes] if name in rows.categories else codes.astype(str))
    return reduce(lambda left, right: left + " / " + right, parts)


def usual_step(times: Array, names: Array) -> tuple[float, float]:
    """The usual time between a series' rows, in microseconds, and the share of the steps that are about that long."""
    order = np.lexsort([times, names])
    steps = np.diff(times[order].astype(np.int64))[names[order][1:] == names[order][:-1]]
    if not (steps := steps[steps > 0]).size:
        return 0.0, 0.0
    usual = np.abs(steps / np.quantile(steps, 0.5, method="lower") - 1) < 0.25
    return float(steps[usual].mean()), float(usual.mean())


def are_forecasts(rows: Outputs) -> bool:
    """Whether a regressor's labelled rows come at regular times, and each outcome resembles the one before."""
    if rows.task != "regression" or rows.times is None or rows.labelled.sum() < FEWEST_STEPS:
        return False
    rows = rows._evolve(embeddings=None, layers={}).take(rows.labelled & ~np.isnat(rows.times))
    times = rows._require("times")
    names = series_names(rows, series_columns(rows))
    codes = np.unique(names, return_inverse=True)[1]
    order = np.lexsort([times, codes])
    # With several horizons, a series has one outcome and several rows at a time.
    order = order[
        np.append(True, (np.diff(codes[order]) != 0) | (np.diff(times[order]) != np.timedelta64(0)))[: len(rows)]
    ]
    if len(order) < FEWEST_STEPS * (codes.max(initial=0) + 1) or usual_step(times, names)[1] < REGULAR:
        return False
    outcomes = rows._require("labels")[order]
    follows = np.diff(codes[order]) == 0
    ranks = np.searchsorted(np.sort(outcomes), outcomes) / len(outcomes)
    before = ranks[:-1][follows]
    after = ranks[1:][follows]
    return bool(np.ptp(before) and np.ptp(after) and np.corrcoef(before, after)[0, 1] > PERSISTENCE)


@saveable("error_growth")
@dataclass(frozen=True)
class ErrorGrowth:
    """Errors in proportion to a power of the forecast's size: 0 if they do not grow with it, 1 if they are relative."""

    exponent: float
    floor: float
    """Added to every size, since a forecast of zero can be wrong too."""

    @classmethod
    def of(cls, rows: Outputs) -> "ErrorGrowth":
        """By least squares on the logarithms. A series that changes sign has no size to speak of."""
        sizes = np.abs(rows.predictions)
        errors = np.abs(rows._require("labels") - rows.predictions)
        if not errors.any() or np.ptp(sizes) == 0 or np.mean(rows._require("labels") < 0) > 0.01:
            return cls(0.0, 1.0)
        floor = 0.01 * float(sizes.mean())
        slope = np.polyfit(np.log(sizes + floor), np.log(errors + 1e-3 * errors.mean()), 1)[0]
        return cls(float(np.clip(slope, 0, 1)), floor)

    def scales(self, predictions: Array) -> Array:
        return (np.abs(predictions) + self.floor) ** self.exponent


def memory_steps(rows: Outputs) -> int:
    """How many steps it takes for the size of labelled forecasts' errors to stop resembling what it was."""
    rows = rows.take(rows.labelled & ~np.isnat(rows._require("times")))
    errors = np.abs(rows._require("labels") - rows.predictions) / ErrorGrowth.of(rows).scales(rows.predictions)
    steps = np.unique(rows._require("times"), return_inverse=True)[1]
    means = np.bincount(steps, errors) / np.bincount(steps)
    products = np.fft.irfft(np.abs(np.fft.rfft(means - means.mean(), 2 * len(means))) ** 2)[: len(means) // 4 + 1]
    return max(1, int(np.argmax(np.append(products <= FADED * products[0], True))))


def with_periods(rows: Outputs, memory: int) -> Outputs:
    """The rows with periods as their units, since all series share a shock and neighbouring steps share their errors.

    Rows that span only a few steps keep the units that they have.
    """
    if rows.times is None or (steps := np.unique(rows.times, return_inverse=True)[1]).max() + 1 < FEWEST_PERIODS:
        return rows
    return rows._evolve(units=steps // min(2 * memory, (steps.max() + 1) // FEWEST_PERIODS))
