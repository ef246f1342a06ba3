"""PAC prediction sets under label shift."""

import warnings
from typing import Self

import numpy as np

from deadreckon._base.errors import check_fraction
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.quantile import LEVEL, binomial_lower, binomial_upper
from deadreckon.outputs import Outputs, Schema, align, canonical_order
from deadreckon.shift import known_rows


class LabelShiftPAC(Fitted):
    """Sets that, with probability ``level``, cover at least ``coverage`` of the target, if only the priors moved.

    The class weights are bounded by intervals, ``weights_``, and the threshold must pass for the worst weights inside
    them. The guarantee allows for estimating the weights, and costs much: it suits few classes, an accurate model and
    thousands of rows. Where the weights cannot be bounded, every set is full. Si, Park, Lee, Dobriban, Bastani 2024.
    """

    def __init__(self, *, coverage: float = 0.9, level: float = LEVEL, rng: Seed = 0) -> None:
        self.coverage = check_fraction("coverage", coverage)
        self.level = check_fraction("level", level)
        self.rng = rng

    def fit(self, reference: Outputs, target: Outputs) -> Self:
        reference = known_rows(reference)
        reference, target = reference.take(canonical_order(reference, by_labels=True)), align(target, reference)
        labels = reference._require("labels")
        k = len(reference.classes)
        tail = (1 - self.level) / (k * (k + 1) + 1)
        joint = np.bincount(reference.predictions * k + labels, minlength=k * k).reshape(k, k)
        predicted = np.bincount(target.predictions, minlength=k)
        self.schema_ = Schema.of(reference)
        self.threshold_ = 0.0
        self.weights_ = solve_intervals(_shares(joint, tail), _shares(predicted, tail))
        if self.weights_ is not None:
            true = reference.probs[np.arange(len(labels)), labels].astype(np.float64)
            draws = np.random.default_rng(self.rng).random(len(labels)) * self.weights_[1].max()
            self.threshold_ = _threshold(true, draws <= self.weights_[:, labels], 1 - self.coverage, tail)
        if self.threshold_ == 0:
            warnings.warn("These rows are too few to show the coverage, so every set is full.", stacklevel=2)
        return self

    def predict(self, outputs: Outputs) -> Array:
        """(n, k) flags."""
        return align(outputs, self.schema_).probs >= np.float64(self.threshold_)


def _shares(counts: Array, tail: float) -> Array:
    return np.stack([bound(counts, counts.sum(), tail / 2) for bound in (binomial_lower, binomial_upper)])


def _threshold(true: Array, kept: Array, miss: float, tail: float) -> float:
    """Rejection sampling keeps a covered row by its class's lowest weight, and a missed row by its highest."""
    thresholds, point = np.unique(true, return_inverse=True)
    covered, missed = (np.bincount(point, flags) for flags in kept)
    covered = covered[::-1].cumsum()[::-1]
    missed = missed.cumsum() - missed
    failed = np.append(binomial_upper(missed, missed + covered, tail) > miss, True)
    return float(np.append(0, thresholds)[failed.argmax()])


def solve_intervals(matrix: Array, wanted: Array) -> Array | None:
    """Gaussian elimination on intervals, whose ends lie along the first axis. None if a pivot may be zero.

    The result holds every non-negative solution of every system inside the intervals.
    """
    rows = np.concatenate([matrix, wanted[:, :, None]], axis=2)
    k = wanted.shape[1]
    for at in range(k):
        if rows[0, at, at] <= 0:
            return None
        ratios = _product(rows[:, at + 1 :, at], 1 / rows[::-1, at, at, None])
        rows[:, at + 1 :, at + 1 :] -= _product(ratios[:, :, None], rows[:, None, at, at + 1 :])[::-1]
    solution = np.zeros((2, k))
    for at in reversed(range(k)):
        rest = rows[:, at, k] - _product(rows[:, at, at + 1 : k], solution[:, at + 1 :]).sum(axis=1)[::-1]
        solution[:, at] = np.maximum(_product(rest, 1 / rows[::-1, at, at]), 0)
    return solution


def _product(a: Array, b: Array) -> Array:
    corners = np.stack([x * y for x in a for y in b])
    return np.stack([corners.min(axis=0), corners.max(axis=0)])
