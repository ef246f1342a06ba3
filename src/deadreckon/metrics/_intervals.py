"""Intervals from a standard error that stay honest in small samples. None needs a random draw."""

import math

import numpy as np
from scipy.special import stdtrit

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import LEVEL, binomial_interval


def share_interval(value: float, variance: float, rows: float, level: float = LEVEL) -> Interval:
    """Clopper-Pearson at the sample size that has this variance (Korn, Graubard 1998), for a figure in [0, 1].

    ``rows`` stands in when the sample shows no variance at all, as when every row is right.
    """
    size = value * (1 - value) / variance if variance > 1e-18 and 0 < value < 1 else rows
    bounds = binomial_interval(value * size, size, level)
    return Interval(float(value), min(bounds.low, value), max(bounds.high, value))


def positive_mean_interval(losses: Array, level: float = LEVEL, share: float = 1.0) -> Interval:
    """Student's interval on the log scale, which follows the right skew. ``share`` of the rows is independent."""
    mean = float(losses.mean())
    rows = share * len(losses)
    if rows < 2 or mean <= 0:
        return Interval(mean, 0.0, math.inf)
    spread = float(stdtrit(rows - 1, (1 + level) / 2) * losses.std(ddof=1) / (mean * math.sqrt(rows)))
    return Interval(mean, mean * math.exp(-spread), mean * math.exp(spread))


def root(interval: Interval) -> Interval:
    return Interval(*np.sqrt([interval.value, interval.low, interval.high]).tolist())
