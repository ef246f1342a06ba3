"""A penalised linear head: softmax regression for classes, least squares for values.

A design has the constant as its last column. Targets are (n, k) one-hot rows, or one column of values.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from deadreckon._base.errors import TooLargeError
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.softmax import softmax_block

FREE = 1e-2
"""The ridge on the constant, which keeps a class without rows finite."""


def check_classes(labels: Array) -> None:
    """Refuse outcomes that were read as classes, as they are in a file without the model's predictions."""
    if len(labels) >= 20 and (distinct := len(np.unique(labels))) > 0.75 * len(labels):
        raise TooLargeError(
            f"{len(labels):,} labelled rows have {distinct:,} different labels, too many to learn as classes. "
            "If they are the outcomes of a regression, add the model's predictions to the file."
        )


def with_constant(points: Array) -> Array:
    return np.column_stack([points, np.ones(len(points))])


def ridge_of(design: Array, penalty: float) -> Array:
    return np.append(np.full(design.shape[1] - 1, penalty), FREE)[:, None]


def predicted(outputs: Array) -> Array:
    """Probabilities from logits, or the values themselves."""
    return outputs if outputs.shape[-1] == 1 else softmax_block(outputs)


def losses(outputs: Array, targets: Array) -> Array:
    """Each row's log loss, or half its squared error."""
    if outputs.shape[1] == 1:
        return np.square(outputs - targets)[:, 0] / 2
    shifted = outputs - outputs.max(axis=1, keepdims=True)
    return np.log(np.exp(shifted).sum(axis=1)) - np.einsum("ij,ij->i", shifted, targets)


def fit_head(
    design: Array,
    targets: Array,
    penalty: float,
    *,
    weights: Array | None = None,
    start: Array | None = None,
    tolerance: float = 1e-9,
    free_constant: bool = True,
) -> Array:
    """The (d, k) coefficients that minimise the summed loss plus ``penalty`` / 2 times their squared norm."""
    weights = np.ones(len(design)) if weights is None else weights
    ridge = ridge_of(design, penalty) if free_constant else np.full((design.shape[1], 1), penalty)
    if targets.shape[1] == 1:
        return np.linalg.solve((design.T * weights) @ design + np.diag(ridge[:, 0]), (design.T * weights) @ targets)
    loss = _summed_loss(design, targets, weights)
    # Steps are taken in units of each column's curvature, or the constant would slow the search.
    unit = 1 / np.sqrt(0.05 * np.einsum("i,ij,ij->j", weights, design, design)[:, None] + ridge)

    def objective(flat: Array) -> tuple[float, Array]:
        theta = flat.reshape(len(unit), -1) * unit
        value, slope = loss(theta)
        return value + np.sum(ridge * theta**2) / 2, ((slope + ridge * theta) * unit).ravel()

    first = np.zeros((len(unit), targets.shape[1])) if start is None else start / unit
    options = {"ftol": tolerance, "gtol": 1e-9, "maxiter": 2000}
    return (
        minimize(objective, first.ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(first.shape) * unit
    )


def fit_sparse_head(
    design: Array, targets: Array, penalty: float, *, weights: Array | None = None, start: Array | None = None
) -> Array:
    """The same under ``penalty`` times the absolute coefficients, each split into two parts that are not negative."""
    loss = _summed_loss(design, targets, np.ones(len(design)) if weights is None else weights)
    cost = np.append(np.full(design.shape[1] - 1, penalty), 0)[:, None]
    ridge = ridge_of(design, 0)

    def objective(flat: Array) -> tuple[float, Array]:
        up, down = flat.reshape(2, len(cost), -1)
        value, slope = loss(theta := up - down)
        slope += ridge * theta
        return value + np.sum(cost * (up + down) + ridge * theta**2 / 2), np.stack([cost + slope, cost - slope]).ravel()

    start = np.zeros((len(cost), targets.shape[1])) if start is None else start
    first = np.stack([start, -start]).clip(0)
    options = {"ftol": 1e-11, "gtol": 1e-4 * penalty, "maxiter": 5000}
    found = minimize(
        objective, first.ravel(), jac=True, method="L-BFGS-B", bounds=[(0, None)] * first.size, options=options
    )
    return np.subtract(*found.x.reshape(first.shape))


def _summed_loss(design: Array, targets: Array, weights: Array) -> Callable[[Array], tuple[float, Array]]:
    def loss(theta: Array) -> tuple[float, Array]:
        outputs = design @ theta
        return float(weights @ losses(outputs, targets)), design.T @ (weights[:, None] * (predicted(outputs) - targets))

    return loss
