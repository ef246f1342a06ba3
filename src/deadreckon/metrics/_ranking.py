"""How well a score ranks one kind of row above another. Ties count a half."""

import math
from typing import Any

import numpy as np

from deadreckon._base.errors import check_fraction
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array, as_floats, same_rows
from deadreckon._numerics.blocks import in_threads, row_blocks
from deadreckon._numerics.quantile import LEVEL, ROUNDING, binomial_interval
from deadreckon.metrics._inputs import flags, vectors
from deadreckon.metrics._intervals import share_interval


def auroc(labels: Any, scores: Any) -> float:
    """The chance that a positive row scores above a negative one; NaN without rows of both kinds.

    With (n,) scores the labels are true or false. With (n, k) scores they are class positions, and the result is the
    mean of each occurring class against the rest.

    >>> dr.metrics.auroc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    (truth,) = vectors(labels=labels)
    columns = as_floats(scores, "scores", ndim=(1, 2))
    same_rows(labels=truth, scores=columns)
    if columns.ndim == 1 or columns.shape[1] == 1:
        return auroc_interval(flags(truth, "labels"), columns.ravel()).value
    return macro_auroc_interval(truth.astype(int), columns).value


def error_auroc(confidence: Any, correct: Any) -> float:
    """The chance that a right row is more confident than a wrong one."""
    score, right = vectors(confidence=confidence, correct=correct)
    return auroc_interval(flags(right, "correct"), score).value


def fpr_at_tpr(labels: Any, scores: Any, *, tpr: float = 0.95) -> float:
    """The share of negative rows at or above the highest threshold that keeps ``tpr`` of the positive rows.

    Positive means a true label, and a higher score means more positive. Swapping the roles gives another number.
    """
    truth, score = vectors(labels=labels, scores=scores)
    return fpr_interval(flags(truth, "labels"), score, check_fraction("tpr", tpr)).value


def _share_below(ordered: Array, values: Array) -> Array:
    return (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / (2 * len(ordered))


def auroc_influence(positive: Array, scores: Array, both_sides: bool = True) -> tuple[float, Array]:
    """The AUROC and each row's influence on it (DeLong's placements)."""
    above = scores[positive]
    below = scores[~positive]
    placements = _share_below(np.sort(below), above)
    value = float(placements.mean())
    influence = np.zeros(len(scores))
    influence[positive] = (placements - value) / math.sqrt(max(1, len(above) * (len(above) - 1)))
    if both_sides:
        influence[~positive] = (1 - _share_below(np.sort(above), below) - value) / len(below)
    return value, influence


def auroc_interval(positive: Array, scores: Array, level: float = LEVEL) -> Interval:
    if not (fewer := min(positive.sum(), (~positive).sum())):
        return Interval(math.nan, 0.0, 1.0)
    value, influence = auroc_influence(positive, scores)
    return share_interval(value, float(influence @ influence) * (fewer > 1), fewer, level)


def macro_auroc_interval(labels: Array, scores: Array, level: float = LEVEL) -> Interval:
    rows, classes = scores.shape
    counts = np.bincount(labels[labels >= 0], minlength=classes)[:classes]
    counted = (counts > 0) & (counts < rows)
    if not counted.any():
        return Interval(math.nan, 0.0, 1.0)

    def some_classes(block: slice) -> tuple[float, Array]:
        columns = np.ascontiguousarray(scores[:, block].T)
        # With many classes the negatives are so numerous that their sampling error does not count.
        parts = [
            auroc_influence(labels == block.start + i, columns[i], both_sides=classes <= 50)
            for i in np.flatnonzero(counted[block])
        ]
        return sum(value for value, _ in parts), sum((influence for _, influence in parts), np.zeros(rows))

    values, influences = zip(*in_threads(some_classes, row_blocks(classes, 1, 32)), strict=True)
    influence = np.sum(influences, axis=0) / counted.sum()
    return share_interval(sum(values) / counted.sum(), influence @ influence, counts.sum(), level)


def fpr_interval(positive: Array, scores: Array, tpr: float = 0.95, level: float = LEVEL) -> Interval:
    """The interval joins the uncertainty about the threshold with that about the share of negatives above it."""
    above = np.sort(scores[positive])[::-1]
    below = scores[~positive]
    if not len(above) or not len(below):
        return Interval(math.nan, 0.0, 1.0)

    def rate(kept: float) -> float:
        return float(np.mean(below >= above[max(0, math.ceil(kept * len(above) - ROUNDING) - 1)]))

    value = rate(tpr)
    kept = binomial_interval(tpr * len(above), len(above), level)
    own = binomial_interval(value * len(below), len(below), level)
    low = value - math.hypot(value - own.low, value - rate(kept.low))
    return Interval(value, max(0.0, low), min(1.0, value + math.hypot(own.high - value, rate(kept.high) - value)))
