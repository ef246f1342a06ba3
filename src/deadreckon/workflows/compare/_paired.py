"""Figures that remember each row's influence, so that two of them on the same rows have a paired interval."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.binning import bin_of, equal_width_edges
from deadreckon._numerics.quantile import LEVEL, binomial_interval
from deadreckon.metrics import (
    auroc_influence,
    auroc_interval,
    calibration_intervals,
    positive_mean_interval,
    reliability,
    share_interval,
)

BINS = 15


@dataclass(frozen=True)
class Figure:
    interval: Interval
    influence: Array
    """Each row's share of the figure's sampling error: the squares sum to its variance."""
    rows: int
    """How many rows it rests on; for an AUROC, those of the rarer kind."""
    scale: float = 1.0
    """What one unseen row could cost. It keeps an interval open when two models agree on every row."""
    bias: float = 0.0
    """The most by which noise alone raises it."""


def difference(a: Figure, b: Figure, comparisons: int = 1) -> Interval:
    """a - b, with an interval that holds for all of ``comparisons`` differences at once (Bonferroni)."""
    gap = a.interval.value - b.interval.value
    rows = min(a.rows, b.rows)
    variance = np.square(a.influence - b.influence).sum() + 2 * (max(a.scale, b.scale) / rows) ** 2
    margin = _quantile(rows, comparisons) * math.sqrt(variance)
    return Interval(gap, gap - margin - a.bias, gap + margin + b.bias)


def share(hits: Array) -> Figure:
    return Figure(binomial_interval(hits.sum(), len(hits)), _centred(hits), len(hits))


def mean_loss(losses: Array) -> Figure:
    return Figure(positive_mean_interval(losses), _centred(losses), len(losses), float(losses.mean()))


def calibration_error(confidence: Array, right: Array) -> Figure:
    curve = reliability(confidence, right, bins=BINS)
    side = np.sign(curve.confidence - curve.accuracy)[bin_of(confidence, equal_width_edges(BINS))]
    noise = np.nansum(np.sqrt(2 / np.pi * curve.rows * curve.confidence * (1 - curve.confidence))) / len(right)
    interval = calibration_intervals(confidence, right)["ece"]
    return Figure(interval, _centred(side * (confidence - right)), len(right), bias=float(noise))


def deferral(uncertainty: Array, losses: Array) -> Figure:
    """The AUGRC: the mean of each row's loss times the share of rows that are more uncertain."""
    rows = len(uncertainty)
    own = losses * _mass_above(uncertainty, np.ones(len(uncertainty)))
    value = float(own.mean())
    influence = _centred(own + _mass_above(-uncertainty, losses))
    if np.isin(losses, (0, 1)).all():
        return Figure(share_interval(value, float(influence @ influence), rows), influence, rows, 0.5)
    margin = _quantile(rows) * math.sqrt(influence @ influence)
    return Figure(Interval(value, max(0.0, value - margin), value + margin), influence, rows, value)


def detection(uncertainty: Array, unfamiliar: Array) -> Figure:
    """The AUROC for finding the strange rows."""
    rarer = int(min(unfamiliar.sum(), (~unfamiliar).sum()))
    return Figure(auroc_interval(unfamiliar, uncertainty), auroc_influence(unfamiliar, uncertainty)[1], rarer)


def rank_correlation(x: Array, y: Array) -> Figure | None:
    """Spearman's correlation, with mean ranks for ties; None if either side is constant."""
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return None
    rows = len(x)
    ranks = [_mass_above(-values, np.ones(rows)) for values in (x, y)]
    u, v = ((rank - rank.mean()) / rank.std() for rank in ranks)
    value = float(np.clip(np.mean(u * v), -1, 1))
    moved = _mass_above(x, v - value * u) / ranks[0].std() + _mass_above(y, u - value * v) / ranks[1].std()
    influence = _centred(u * v - value / 2 * (u**2 + v**2) + moved)
    half = share_interval((1 + value) / 2, influence @ influence / 4, rows)
    return Figure(Interval(value, 2 * half.low - 1, 2 * half.high - 1), influence, rows)


def _mass_above(values: Array, weights: Array) -> Array:
    """For each row, the mean of the weights of rows with a larger value. Ties count a half."""
    level = np.unique(values, return_inverse=True)[1]
    mass = np.bincount(level, weights) / len(values)
    return (mass.sum() - mass.cumsum() + mass / 2)[level]


def _centred(values: Array) -> Array:
    return (values - values.mean()) / math.sqrt(len(values) * max(1, len(values) - 1))


def _quantile(rows: int, comparisons: int = 1) -> float:
    return float(stdtrit(max(1, rows - 1), 1 - (1 - LEVEL) / (2 * max(1, comparisons))))
