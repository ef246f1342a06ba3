"""Influence functions of a linear head."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.blocks import PRODUCT_CELLS, row_blocks
from deadreckon._numerics.head import fit_head, predicted, ridge_of
from deadreckon.attribution._problem import Problem

DENSE = 1_500
"""The most coefficients whose Hessian is formed. Beyond it, conjugate gradients need only its products."""


def influence(problem: Problem, queries: Array, wanted: Array, weights: Array) -> Array:
    """(queries, rows) first-order rises in each query's loss when a row of weight one is left out."""
    design = problem.design
    ridge = ridge_of(problem.design, problem.penalty)
    theta = fit_head(design, problem.targets, problem.penalty, weights=weights, start=problem.theta, tolerance=1e-7)
    fitted = predicted(design @ theta)
    # Axes are (coefficients, queries, classes) throughout, so that every product is one matrix product.
    slopes = queries.T[:, :, None] * (predicted(queries @ theta) - wanted)
    blocks = row_blocks(len(queries), fitted.size, PRODUCT_CELLS)
    if problem.regression or theta.size <= DENSE:
        factor = cho_factor(_hessian(design, fitted, weights, ridge))
        flat = cho_solve(factor, slopes.transpose(2, 0, 1).reshape(theta.size, -1))
        steps = flat.reshape(*theta.shape[::-1], -1).transpose(1, 2, 0)
    else:
        steps = np.hstack([_solve(design, fitted, weights, ridge, slopes[:, block]) for block in blocks])
    residuals = fitted - problem.targets
    return np.vstack([np.einsum("nqk,nk->qn", _times(design, steps[:, block]), residuals) for block in blocks])


def _times(matrix: Array, stack: Array) -> Array:
    return (matrix @ stack.reshape(len(stack), -1)).reshape(len(matrix), *stack.shape[1:])


def _hessian(design: Array, fitted: Array, weights: Array, ridge: Array) -> Array:
    """With the coefficients ordered class by class."""
    width = design.shape[1]
    classes = fitted.shape[1]
    hessian = np.diag(np.tile(ridge[:, 0], classes))
    if classes == 1:
        return hessian + (design.T * weights) @ design
    for block in row_blocks(len(design), len(hessian), PRODUCT_CELLS):
        rooted = design[block] * np.sqrt(weights[block, None])
        joint = (fitted[block, :, None] * rooted[:, None]).reshape(len(rooted), -1)
        hessian -= joint.T @ joint
        for own in row_blocks(len(hessian), 1, width):
            hessian[own, own] += joint[:, own].T @ rooted
    return hessian


def _solve(design: Array, fitted: Array, weights: Array, ridge: Array, slopes: Array) -> Array:
    """Conjugate gradients for all queries at once, preconditioned by the Hessian's mean block.

    They run in single precision, on slopes scaled to one, until the residual is under a hundredth.
    """
    curvature = weights * (fitted * (1 - fitted)).mean(axis=1)
    inverse = np.linalg.inv((design.T * curvature) @ design + np.diag(ridge[:, 0]))
    scale = np.abs(slopes).max(axis=(0, 2))[:, None] + 1e-300
    design, fitted, weights, ridge, slopes, inverse = (
        np.where(np.abs(values) < 1e-10, 0, values).astype(np.float32)  # Subnormal numbers are slow.
        for values in (design, fitted, weights, ridge, slopes / scale, inverse)
    )

    def product(vectors: Array) -> Array:
        moved = _times(design, vectors)
        moved -= np.einsum("nqk,nk->nq", moved, fitted)[:, :, None]
        moved *= (weights[:, None] * fitted)[:, None]
        return _times(design.T, moved) + ridge[:, :, None] * vectors

    def dot(a: Array, b: Array) -> Array:
        return np.einsum("dqk,dqk->q", a, b)[:, None] + 1e-20

    solution = np.zeros_like(slopes)
    residual = slopes.copy()
    direction = _times(inverse, residual)
    size = first = dot(residual, direction)
    for _ in range(500):
        if (size <= 1e-4 * first + 1e-19).all():
            break
        step = size / dot(direction, bent := product(direction))
        solution += step * direction
        residual -= step * bent
        last = size
        size = dot(residual, smoothed := _times(inverse, residual))
        direction = smoothed + size / last * direction
    return solution * scale
