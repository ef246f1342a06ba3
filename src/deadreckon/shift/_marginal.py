"""Tests that compare one column at a time."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.blocks import in_threads, row_blocks
from deadreckon._numerics.quantile import effective_size
from deadreckon._numerics.ranks import fisher_p_value, ks_p_value
from deadreckon.outputs import Outputs, align, task_of
from deadreckon.sampling import one_per_unit

SHUFFLES = 1999
TIE = 0.01
"""Standardised scores that lie this close may differ by rounding alone."""


@dataclass(frozen=True)
class ShiftTest:
    p_value: float
    effect: float
    """How large the difference is: 0 for none. Unlike the p-value, it does not sharpen with more rows."""


def ks_test(reference: Outputs, target: Outputs) -> ShiftTest:
    """A Kolmogorov-Smirnov test on each class probability, or on the predicted value, with Bonferroni's correction.

    The effect is the largest gap between two distribution functions. This is BBSDs of Rabanser et al. 2019.

    >>> dr.shift.ks_test(dr.Outputs(predictions=[1, 2, 3, 4]), dr.Outputs(predictions=[3, 4, 5, 6])).effect
    0.5
    """
    reference, target = one_per_unit(reference), one_per_unit(align(target, reference))
    before, after = (task_of(reference).score_columns(side) for side in (reference, target))
    gaps = ks_gaps(before, after)
    worst = gaps.argmax()
    gap = float(gaps[worst])
    return ShiftTest(min(1.0, len(gaps) * ks_p_value(gap, before[:, worst], after[:, worst])), gap)


def chi_squared_test(reference: Outputs, target: Outputs, *, rng: Seed = 0) -> ShiftTest:
    """A test that both sets have the same shares of predicted classes; by permutation when some counts are small.

    The effect is the total variation distance. This is BBSDh of Rabanser et al. 2019.
    """
    reference.take(slice(1))._as_logits()
    reference = one_per_unit(reference)
    target = one_per_unit(target)
    counts = [
        np.bincount(o.predictions, minlength=len(reference.classes)) for o in (reference, align(target, reference))
    ]
    return counts_test(counts[0], counts[1], np.random.default_rng(rng))


def tail_test(known: Array, scores: Array, weights: Array | None = None) -> ShiftTest:
    """Fisher's one-sided test that too many new scores lie in the top 2% or 8% of all. The effect is their excess."""
    weights = np.ones(len(known)) if weights is None else weights
    rows = round(effective_size(weights))
    tests = []
    for cut in np.quantile(np.concatenate([known, scores]), [0.92, 0.98], method="lower") + TIE:
        share = np.average(known > cut, weights=weights)
        new = int((scores > cut).sum())
        p_value = fisher_p_value(new, len(scores), round(share * rows), rows)
        tests.append(ShiftTest(min(1.0, 2 * p_value), max(0.0, float(new / len(scores) - share))))
    return min(tests, key=lambda test: test.p_value)


def counts_test(before: Array, after: Array, rng: np.random.Generator) -> ShiftTest:
    order = np.lexsort([before, before + after])
    order = order[(before + after)[order] > 0]
    before, totals = before[order], (before + after)[order]
    share = before.sum() / totals.sum()
    effect = float(np.abs(before / before.sum() - after[order] / after.sum()).sum() / 2)

    def statistic(counts: Array, totals: Array) -> Array:
        return (np.square(counts - share * totals) / (totals * share * (1 - share))).sum(axis=-1)

    if len(totals) < 2:
        return ShiftTest(1.0, 0.0)
    fewest = 5 / min(share, 1 - share)
    p_value = 1.0
    if totals.min() < fewest:
        shuffled = statistic(rng.multivariate_hypergeometric(totals, before.sum(), size=SHUFFLES), totals)
        if (p_value := permutation_p_value(float(statistic(before, totals)), shuffled)) > 1.5 / SHUFFLES:
            return ShiftTest(p_value, effect)
        # Shuffles can show no smaller p-value. Pooling the rarest values until the usual test applies can.
        pooled = max(int((totals < fewest).sum()), int(np.searchsorted(totals.cumsum(), fewest)) + 1)
        before, totals = (np.append(counts[:pooled].sum(), counts[pooled:]) for counts in (before, totals))
    if len(totals) > 1:
        p_value = min(p_value, float(chdtrc(len(totals) - 1, statistic(before, totals))))
    return ShiftTest(p_value, effect)


def permutation_p_value(observed: float, shuffled: Array, tolerance: float = 1e-9) -> float:
    """The observed statistic counts as one of the permutations, and near ties count against it."""
    return float((1 + (shuffled >= observed - tolerance).sum()) / (1 + len(shuffled)))


def ks_gaps(before: Array, after: Array) -> Array:
    """The two-sample Kolmogorov-Smirnov statistic of each column."""
    n = len(before)
    m = len(after)
    expected = np.arange(1, n + m + 1) * (m / (n + m))

    def block(columns: slice) -> Array:
        pooled = np.concatenate([before[:, columns].T, after[:, columns].T], axis=1)
        gaps = np.empty(len(pooled))
        for at, keys in enumerate(_sort_keys(np.ascontiguousarray(pooled))):
            # The lowest bit marks the side, so one plain sort does the work of a slower argsort.
            keys <<= 1
            keys[n:] |= 1
            keys.sort()
            excess = np.cumsum(keys & 1, dtype=np.int32)[:-1] - expected[:-1]
            excess *= (keys[1:] ^ keys[:-1]) > 1
            gaps[at] = max(excess.max(), -excess.min())
        return gaps * (n + m) / (n * m)

    return np.concatenate(in_threads(block, row_blocks(before.shape[1], 1, 16)))


def _sort_keys(values: Array) -> Array:
    """Unsigned integers with a free top bit, which order as the values of each row do."""
    if values.dtype.kind == "f" and values.min() >= 0:
        return values.view(np.uint32 if values.dtype == np.float32 else np.uint64)
    return np.array([np.unique(row, return_inverse=True)[1] for row in values], np.uint64)
