"""Which raw features moved."""

from dataclasses import dataclass

import numpy as np

from deadreckon._numerics.arrays import Array, Seed
from deadreckon.outputs import Outputs, align
from deadreckon.sampling import one_per_unit
from deadreckon.shift._marginal import counts_test, ks_gaps, ks_p_value

FEW_VALUES = 30
NAMED_ROWS = 10
"""A category is named only if this many rows have it, so that no rare value is shown."""


@dataclass(frozen=True)
class FeatureShift:
    name: str
    p_value: float
    """Corrected for the number of features."""
    effect: float
    """The share of rows that would have to change, from 0 to 1."""
    change: str
    """The largest change, in words."""


def feature_shifts(reference: Outputs, target: Outputs, *, rng: Seed = 0) -> tuple[FeatureShift, ...]:
    """Test every feature that both sets have, largest effect first.

    Categories, and numbers with few distinct values, get a chi-squared test; other numbers a Kolmogorov-Smirnov
    test. A gap is a value like any other, so a change in the share of gaps is a shift.
    """
    reference, target = one_per_unit(reference), one_per_unit(align(target, reference))
    before, after = reference._require("features", "Testing features"), target._require("features", "Testing features")
    rng, shifts = np.random.default_rng(rng), []
    for at, name in enumerate(target.feature_names):
        old, new = before[:, reference.feature_names.index(name)], after[:, at]
        narrow = np.float32 if np.float32 in (old.dtype, new.dtype) else np.float64
        old, new = (np.where(np.isnan(x), -np.inf, x).astype(narrow) for x in (old, new))
        values, levels = np.union1d(old, new), target.categories.get(name)
        if levels is not None or len(values) <= FEW_VALUES:
            p_value, effect, change = _discrete(old, new, values, levels, rng)
        else:
            p_value, effect, change = _continuous(old, new)
        shifts.append(FeatureShift(name, min(1.0, p_value * len(target.feature_names)), effect, change))
    return tuple(sorted(shifts, key=lambda shift: (-shift.effect, shift.name)))


def _discrete(
    old: Array, new: Array, values: Array, levels: tuple[str, ...] | None, rng: np.random.Generator
) -> tuple[float, float, str]:
    before, after = (np.bincount(np.searchsorted(values, x), minlength=len(values)) for x in (old, new))
    test = counts_test(before, after, rng)
    at = (after / len(new) - before / len(old)).argmax()
    value = "missing" if np.isinf(values[at]) else levels[int(values[at])] if levels else f"value {values[at]:g}"
    if levels and np.isfinite(values[at]) and before[at] + after[at] < NAMED_ROWS:
        value = "a rare value"
    return test.p_value, test.effect, f"{value}: {before[at] / len(old):.1%} to {after[at] / len(new):.1%} of rows"


def _continuous(old: Array, new: Array) -> tuple[float, float, str]:
    effect = float(ks_gaps(old[:, None], new[:, None])[0])
    gaps = np.isinf(old).mean(), np.isinf(new).mean()
    if abs(gaps[1] - gaps[0]) >= effect / 2 > 0 or max(gaps) == 1:
        change = f"missing: {gaps[0]:.1%} to {gaps[1]:.1%} of rows"
    else:
        quantiles = np.array([np.quantile(x[np.isfinite(x)], [0.5, 0.1, 0.9]) for x in (old, new)])
        at = (np.abs(quantiles[1] - quantiles[0]) * [3, 1, 1]).argmax()  # The median, unless a tail moved far more.
        name = ("median", "10th percentile", "90th percentile")[at]
        change = f"{name}: {quantiles[0, at]:.4g} to {quantiles[1, at]:.4g}"
    return ks_p_value(old, new), effect, change
