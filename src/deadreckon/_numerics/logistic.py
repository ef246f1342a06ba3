"""Two-class logistic regression on a few columns, by Newton's method."""

import numpy as np
from scipy.special import expit

from deadreckon._numerics.arrays import Array


def fit_logistic(design: Array, outcomes: Array, *, penalty: float = 10.0, weights: Array | None = None) -> Array:
    """Coefficients under a ridge ``penalty`` on the summed loss. The last column, the constant, is nearly free."""
    weights = np.ones(len(design)) if weights is None else weights
    ridge = np.append(np.full(design.shape[1] - 1, penalty), 1e-2)
    return newton(design, outcomes, np.zeros(design.shape[1]), weights, ridge)


def newton(design: Array, outcomes: Array, theta: Array, weights: Array, ridge: Array) -> Array:
    """From ``theta`` to the least weighted log loss plus ridge, halving any step that overshoots."""
    damping = np.diag(ridge + 1e-6)

    def loss(at: Array) -> float:
        z = design @ at
        return float(weights @ (np.logaddexp(0, z) - outcomes * z) + ridge @ at**2 / 2)

    current = loss(theta)
    for _ in range(100):
        p = expit(design @ theta)
        gradient = design.T @ (weights * (p - outcomes)) + ridge * theta
        step = np.linalg.solve((design.T * (weights * p * (1 - p))) @ design + damping, gradient)
        if step @ gradient < 1e-7:
            break
        while (trial := loss(theta - step)) > current and np.abs(step).max() > 1e-12:
            step /= 2
        theta = theta - step
        current = trial
    return theta
