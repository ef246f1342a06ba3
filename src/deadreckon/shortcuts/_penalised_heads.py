"""Heads that pay for treating the values of an attribute differently."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from deadreckon._base.errors import UnsupportedError
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.head import losses, predicted, with_constant
from deadreckon.adaptation import GroupHead
from deadreckon.shortcuts._training import Training, best_setting, class_head

Penalty = Callable[[Array], tuple[float, Array]]
"""From coefficients to a cost and its gradient."""

RIDGE = 5e-5
GAP_STRENGTHS = (0.01, 0.1, 1.0)
JDCOV_STRENGTHS = (0.3, 1.0, 3.0)
JDCOV_ROWS = 300
"""The covariance takes time quadratic in its rows, so it is measured on a draw."""


def descend(rows: Training, weights: Array, penalty: Penalty, start: Array) -> GroupHead:
    """Minimise the weighted cross-entropy plus a smooth penalty."""
    design = with_constant(rows.points)
    targets = rows.targets

    def objective(flat: Array) -> tuple[float, Array]:
        theta = flat.reshape(start.shape)
        logits = design @ theta
        (cost, slope) = penalty(theta)
        errors = weights[:, None] * (predicted(logits) - targets)
        return float(weights @ losses(logits, targets) + cost), (design.T @ errors + slope).ravel()

    found = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 100, "ftol": 1e-7})
    return class_head(found.x.reshape(start.shape))


def error_gaps(training: Training, rng: np.random.Generator) -> GroupHead:
    """Penalise the squared gap in mean score between two populations, within each class. Bechavod, Ligett 2017."""
    if training.classes != 2 or len(np.unique(training.attributes, axis=0)) != 2:
        raise UnsupportedError("error_gaps is for two classes and one attribute with two values. Use balanced.")
    best = best_setting(training, lambda rows: [gap_head(rows, strength) for strength in GAP_STRENGTHS])
    return gap_head(training, GAP_STRENGTHS[best])


def gap_head(rows: Training, strength: float) -> GroupHead:
    design = with_constant(rows.points)
    means = np.array([design[rows.groups == group].mean(axis=0) for group in np.unique(rows.groups)])
    # Groups are sorted by class, so neighbours with one owner are a class's two populations.
    gaps = np.diff(means, axis=0)[np.diff(rows.owners) == 0]

    def penalty(theta: Array) -> tuple[float, Array]:
        scores = gaps @ (theta[:, 1] - theta[:, 0])
        return strength * scores @ scores, 2 * strength * np.outer(scores @ gaps, [-1, 1])

    return _plain_loss_with(rows, penalty)


def jdcov(training: Training, rng: np.random.Generator) -> GroupHead:
    """Penalise the joint distance covariance of the probabilities and the attributes. Lee et al. 2025.

    It asks for predictions that are independent of the attributes, even where the classes are not.
    """

    def fit(rows: Training, strength: float) -> GroupHead:
        drawn = rng.permutation(len(rows.labels))[:JDCOV_ROWS]
        return _plain_loss_with(rows, dependence_penalty(rows.points[drawn], rows.attributes[drawn], strength))

    best = best_setting(training, lambda rows: [fit(rows, strength) for strength in JDCOV_STRENGTHS])
    return fit(training, JDCOV_STRENGTHS[best])


def dependence_penalty(points: Array, attributes: Array, strength: float) -> Penalty:
    """``strength`` times the part of ``groups.jdcov`` that depends on the predictions."""
    design = with_constant(points)
    rows = len(points)
    product = np.prod([1 - _u_centred(np.sqrt(2) * (codes[:, None] != codes)) for codes in attributes.T], axis=0)
    np.fill_diagonal(product, 0)
    # U-centring is a projection, so it can be moved from the predictions' distances to the constant factor.
    pair_weights = -strength * _u_centred(product) / (rows * (rows - 3))

    def penalty(theta: Array) -> tuple[float, Array]:
        probs = predicted(design @ theta)
        distances = cdist(probs, probs)
        pulls = pair_weights / np.maximum(distances, 1e-9)
        by_probs = 2 * (pulls.sum(axis=1, keepdims=True) * probs - pulls @ probs)
        by_logits = probs * (by_probs - np.sum(by_probs * probs, axis=1, keepdims=True))
        return float(np.sum(pair_weights * distances)), design.T @ by_logits

    return penalty


def _u_centred(distances: Array) -> Array:
    rows = len(distances)
    sums = distances.sum(axis=1)
    centred = distances - (sums[:, None] + sums) / (rows - 2) + sums.sum() / ((rows - 1) * (rows - 2))
    np.fill_diagonal(centred, 0)
    return centred


def _plain_loss_with(rows: Training, penalty: Penalty) -> GroupHead:
    def with_ridge(theta: Array) -> tuple[float, Array]:
        cost, slope = penalty(theta)
        return cost + RIDGE * np.sum(theta**2), slope + 2 * RIDGE * theta

    count, width = rows.points.shape
    return descend(rows, np.full(count, 1 / count), with_ridge, np.zeros((width + 1, rows.classes)))
