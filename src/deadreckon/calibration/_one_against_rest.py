"""Calibrators that map each class's score alone and then renormalise. Two classes share one map."""

import numpy as np
from scipy.special import expit

from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.logistic import newton
from deadreckon._numerics.softmax import log_odds, log_softmax
from deadreckon.calibration._calibrator import Calibrator


@saveable("calibration.platt")
class Platt(Calibrator):
    """A sigmoid of each class's log-odds, fitted to Platt's smoothed targets, which keep it finite.

    Platt 1999.
    """

    def _fit(self, logits: Array, labels: Array) -> None:
        fits = [_sigmoid(odds, hits) for odds, hits in zip(class_odds(logits), _hits(labels, logits), strict=True)]
        self.slopes_, self.intercepts_ = np.array(fits).T

    def _probs(self, logits: Array) -> Array:
        return _renormalised(expit(class_odds(logits).T * self.slopes_ + self.intercepts_))


@saveable("calibration.isotonic")
class Isotonic(Calibrator):
    """An increasing step function of each class's score. It creates ties, and needs about 1,000 rows.

    Values stay half a row's worth away from 0 and 1, so that the log loss is finite. Zadrozny, Elkan 2002.
    """

    def _fit(self, logits: Array, labels: Array) -> None:
        self.maps_ = [
            isotonic(odds, hits) for odds, hits in zip(class_odds(logits), _hits(labels, logits), strict=True)
        ]
        self.margin_ = 0.5 / len(labels) / len(self.maps_)

    def _probs(self, logits: Array) -> Array:
        columns = [np.interp(odds, *knots) for odds, knots in zip(class_odds(logits), self.maps_, strict=True)]
        return _renormalised(np.clip(np.column_stack(columns), self.margin_, 1 - self.margin_))


def isotonic(scores: Array, outcomes: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """The knots, for ``np.interp``, of the increasing least-squares fit. Tied scores share a value."""
    from scipy.optimize import isotonic_regression

    levels, where = np.unique(scores, return_inverse=True)
    weights = np.ones(len(scores)) if weights is None else weights
    mass = np.bincount(where, weights)
    fit = isotonic_regression(np.bincount(where, weights * outcomes) / mass, weights=mass)
    ends = np.union1d(fit.blocks[:-1], fit.blocks[1:] - 1)
    return levels[ends], fit.x[ends]


def class_odds(logits: Array) -> Array:
    """(k, n) log-odds of each class against the rest; for two classes, of the second alone."""
    if logits.shape[1] == 2:
        return (logits[:, 1].astype(np.float64) - logits[:, 0])[None]
    logs = log_softmax(logits)
    top = logits.argmax(axis=1)
    odds = logs - np.log1p(-np.minimum(np.exp(logs), 0.5))  # Only the top class can exceed one half.
    odds[np.arange(len(odds)), top] = log_odds(logits, top)
    return np.ascontiguousarray(odds.T, np.float64)


def _hits(labels: Array, logits: Array) -> Array:
    return labels == np.arange(logits.shape[1])[int(logits.shape[1] == 2) :, None]


def _renormalised(columns: Array) -> Array:
    if columns.shape[1] == 1:
        return np.column_stack([1 - columns[:, 0], columns[:, 0]])
    columns = np.maximum(columns, 1e-300)
    return columns / columns.sum(axis=1, keepdims=True)


def _sigmoid(odds: Array, hits: Array) -> Array:
    """Slope and intercept, starting from the scores as they are."""
    targets = np.where(hits, (hits.sum() + 1) / (hits.sum() + 2), 1 / ((~hits).sum() + 2))
    design = np.column_stack([odds, np.ones(len(odds))])
    return newton(design, targets, np.array([1.0, 0.0]), np.ones(len(odds)), np.zeros(2))
