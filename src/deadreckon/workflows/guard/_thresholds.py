"""Thresholds from labelled rows that may be weighted and may share units.

Rows count at their effective number, as if those of a unit were all alike. Without weights and units these are the
exact conformal quantile and Learn-then-Test; with them, approximations that simulation shows to be on the safe side.
"""

import math

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import LEVEL, binomial_upper, weighted_quantile
from deadreckon.conformal import learn_then_test
from deadreckon.outputs import Outputs
from deadreckon.sampling import independent_size, unit_codes

RISK_MARGIN = 0.98
"""Deferring novel rows thins the accepted ones by about 1%. The error is held this much lower to allow for it."""


def row_weights(rows: Outputs) -> Array:
    return np.ones(len(rows)) if rows.weights is None else rows.weights


def effective_rows(rows: Outputs, weights: Array | None = None) -> float:
    return independent_size(unit_codes(rows), row_weights(rows) * (1 if weights is None else weights))


def covering(scores: Array, rows: Outputs, coverage: float) -> float:
    """The score that a new row stays within, with chance ``coverage``. It is infinite if the rows are too few."""
    if not len(scores):
        return math.inf
    weights = row_weights(rows)
    return float(weighted_quantile(scores, weights, coverage, weights.sum() / effective_rows(rows)))


def uncertainty_limit(
    uncertainty: Array, wrong: Array, rows: Outputs, max_risk: float, weights: Array | None = None
) -> float:
    """The largest uncertainty up to which the error is shown to be within ``max_risk``, or minus infinity."""
    if not len(uncertainty):
        return -math.inf
    size = effective_rows(rows, weights)
    weights = row_weights(rows) * (1 if weights is None else weights)
    weights = weights * (size / weights.sum())
    thresholds, point = np.unique(uncertainty, return_inverse=True)
    accepted, mistakes = (np.bincount(point, part).cumsum().round(9) for part in (weights, weights * wrong))
    best = learn_then_test(accepted, mistakes, RISK_MARGIN * max_risk, 1 - LEVEL)
    return float(thresholds[best]) if best >= 0 else -math.inf


def expected_uncertainty_limit(uncertainty: Array, wrong: Array, counted: Array, max_risk: float) -> float:
    """The same from each row's chance of being wrong. Expected errors must pass the test that real ones must, so a
    handful of sure rows is never enough.
    """
    thresholds, point = np.unique(uncertainty, return_inverse=True)
    accepted, mistakes = (np.bincount(point, part).cumsum() for part in (counted, counted * wrong))
    passing = np.flatnonzero(binomial_upper(mistakes, accepted, 1 - LEVEL) <= max_risk)
    return float(thresholds[passing[-1]]) if len(passing) else -math.inf


def tightened_to_sample(limit: float, uncertainty: Array, wrong: Array, weights: Array, max_risk: float) -> float:
    """``limit``, tightened until a labelled sample's own accepted rows are within the bound."""
    thresholds, point = np.unique(uncertainty, return_inverse=True)
    excess = np.bincount(point, weights * (wrong - max_risk)).cumsum()[thresholds <= limit]
    if not len(excess) or excess[-1] <= 0:
        return limit
    passing = np.flatnonzero(excess <= 0)
    return float(thresholds[passing[-1]]) if len(passing) else -math.inf
