"""Ranks and the tails of two rank tests. Importing ``scipy.stats`` for these would take longer than a small audit."""

import numpy as np
from scipy.special import gammaln, kolmogorov

from deadreckon._numerics.arrays import Array

FEWEST_ASYMPTOTIC = 100


def mid_ranks(values: Array) -> Array:
    """Ranks from 1, where tied values share their mean rank."""
    order = np.argsort(values)
    ordered = values[order]
    ranks = np.empty(len(values))
    ranks[order] = (np.searchsorted(ordered, ordered, "left") + np.searchsorted(ordered, ordered, "right") + 1) / 2
    return ranks


def fisher_p_value(hits: int, rows: int, other_hits: int, other_rows: int) -> float:
    """Fisher's exact test that hits are commoner among ``rows`` than among the others: a hypergeometric tail."""
    total = hits + other_hits
    counts = np.arange(max(0, total - other_rows), min(total, rows) + 1)
    cells = counts, rows - counts, total - counts, other_rows - total + counts
    logs = -gammaln(np.array(cells) + 1).sum(axis=0)
    chances = np.exp(logs - logs.max())
    return float(min(1.0, chances[counts >= hits].sum() / chances.sum()))


def ks_p_value(gap: float, before: Array, after: Array) -> float:
    """The two-sided p-value of two samples whose Kolmogorov-Smirnov statistic is ``gap``.

    Large samples get Kolmogorov's limit with the correction of Vrbik 2018, which errs on the safe side in the far tail.
    """
    size = len(before) * len(after) / (len(before) + len(after))
    if size < FEWEST_ASYMPTOTIC:
        from scipy.stats import ks_2samp

        return float(ks_2samp(before, after, method="exact" if len(before) * len(after) < 40_000 else "asymp").pvalue)
    scaled = gap * size**0.5
    return float(kolmogorov(scaled + 1 / (6 * size**0.5) + (scaled - 1) / (4 * size)))
