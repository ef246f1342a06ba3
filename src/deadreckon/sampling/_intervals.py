"""Intervals from a stratified random sample."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, stdtrit

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array

CONTINUITY = 0.2
"""Counts move in whole steps. Widening by this share of a step keeps coverage from dipping between them."""


def hits_interval(hits: Array, labelled: Array, weights: Array, unseen: Array, level: float) -> Interval:
    """The weighted share of hits, with the score interval: Wilson's, carried over to strata.

    A candidate value is tested with the variance of the likeliest strata that would give it, so a stratum without
    a single miss still counts as uncertain. ``unseen`` is each stratum's finite-population factor. A stratum
    without labels may hold anything.
    """
    blank = float(weights[labelled == 0].sum())
    kept = (labelled > 0) & (weights > 0)
    hits, labelled, weights, unseen = (x[kept].astype(float) for x in (hits, labelled, weights, unseen))
    total = float(weights @ (hits / labelled))
    reach = ndtri((1 + level) / 2)
    step = 0.0 if not unseen.any() else CONTINUITY * float((weights * np.sqrt(unseen) / labelled).max())

    def lowest(hits: Array) -> float:
        def candidate(log_pull: float) -> tuple[float, float]:
            pull = np.exp(log_pull) * weights * unseen
            middle = pull + labelled
            shares = np.minimum(2 * hits / (middle + np.sqrt(np.maximum(middle**2 - 4 * pull * hits, 0))), 1)
            return weights @ shares, (weights**2 * unseen / labelled) @ (shares * (1 - shares))

        def excess(log_pull: float) -> float:
            value, variance = candidate(log_pull)
            return weights @ (hits / labelled) - value - step - reach * np.sqrt(variance) - 1e-12

        return float(candidate(brentq(excess, -20, 40) if excess(40) > 0 else 40)[0])

    low = lowest(hits)
    high = weights.sum() - lowest(labelled - hits)
    return Interval(float(total / weights.sum()), max(0.0, float(low)), min(1.0, float(high) + blank))


def mean_interval(losses: list[Array], weights: Array, unseen: Array, level: float) -> Interval:
    """The weighted mean of each stratum's non-negative losses, with Student's interval on the log scale.

    Losses have no upper bound, so neither has the interval while a stratum has no labels.
    """
    labelled = np.array([len(stratum) for stratum in losses])
    kept = np.flatnonzero((labelled > 0) & (weights > 0))
    total = float(sum(weights[at] * losses[at].mean() for at in kept))
    value = float(total / weights[kept].sum())
    everything = np.concatenate(losses)
    if not unseen[weights > 0].any():
        return Interval(value, value, value)
    if len(everything) < 2 or total <= 0:
        return Interval(value, 0.0, np.inf)
    spreads = np.array([(losses[at] if labelled[at] > 1 else everything).var(ddof=1) for at in kept])
    parts = weights[kept] ** 2 * unseen[kept] * spreads / labelled[kept] + 1e-300
    freedom = 1 / ((parts / parts.sum()) ** 2 / np.maximum(labelled[kept] - 1, 1)).sum()
    reach = float(stdtrit(freedom, (1 + level) / 2) * np.sqrt(parts.sum()) / total)
    low, high = (total * np.exp([-reach, reach])).tolist()
    return Interval(value, low, np.inf if weights[labelled == 0].any() else high)
