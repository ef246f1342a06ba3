"""Which raw features moved."""

from dataclasses import dataclass

import numpy as np

from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.ranks import ks_p_value
from deadreckon.outputs import Outputs, align
from deadreckon.sampling import one_per_unit
from deadreckon.shift._marginal import counts_test

FEW_VALUES = 30
QUANTILES = np.array([0.5, 0.1, 0.9])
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
    before = reference._require("features", "Testing features")
    after = target._require("features", "Testing features")
    narrow = np.float32 if np.float32 in (before.dtype, after.dtype) else np.float64
    positions = {name: at for at, name in enumerate(reference.feature_names)}
    olds = _sorted_columns(before, narrow)
    news = _sorted_columns(after, narrow)
    rng = np.random.default_rng(rng)
    shifts = []
    for name, new in zip(target.feature_names, news, strict=True):
        old = olds[positions[name]]
        levels = target.categories.get(name)
        few = levels is not None or np.count_nonzero(old[1:] != old[:-1]) < FEW_VALUES
        if few and (len(values := np.union1d(old, new)) <= FEW_VALUES or levels is not None):
            p_value, effect, change = _discrete(old, new, values, levels, rng)
        else:
            p_value, effect, change = _continuous(old, new)
        shifts.append(FeatureShift(name, min(1.0, p_value * len(target.feature_names)), effect, change))
    return tuple(sorted(shifts, key=lambda shift: (-shift.effect, shift.name)))


def _sorted_columns(features: Array, dtype: type) -> Array:
    """One sorted row for each feature, which begins with its gaps as minus infinity."""
    columns: Array = np.array(features.T, dtype, order="C")
    columns[np.isnan(columns)] = -np.inf
    columns.sort(axis=1)
    return columns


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
    """Both sides are sorted."""
    effect = max(_lead(old, new), _lead(new, old))
    filled = [side[np.searchsorted(side, -np.inf, "right") :] for side in (old, new)]
    gaps = 1 - len(filled[0]) / len(old), 1 - len(filled[1]) / len(new)
    if abs(gaps[1] - gaps[0]) >= effect / 2 > 0 or max(gaps) == 1:
        change = f"missing: {gaps[0]:.1%} to {gaps[1]:.1%} of rows"
    else:
        quantiles = np.array([np.interp(QUANTILES * (len(x) - 1), np.arange(len(x)), x) for x in filled])
        at = (np.abs(quantiles[1] - quantiles[0]) * [3, 1, 1]).argmax()  # The median, unless a tail moved far more.
        name = ("median", "10th percentile", "90th percentile")[at]
        change = f"{name}: {quantiles[0, at]:.4g} to {quantiles[1, at]:.4g}"
    return ks_p_value(effect, old, new), effect, change


def _lead(one: Array, other: Array) -> float:
    """The most by which one sorted sample's distribution function exceeds the other's."""
    leads = np.arange(1, len(one) + 1) * len(other) - np.searchsorted(other, one, "right") * len(one)
    return float(leads.max() / (len(one) * len(other)))
