"""Covariances that stay invertible with more dimensions than rows, and their axes."""

import numpy as np
from scipy.linalg import lapack, qr

from deadreckon._numerics.arrays import Array

MOST_EXACT_COLUMNS = 1024
SPARE_AXES = 10


def covariance(residuals: Array, shrinkage: float | None = None) -> Array:
    """The mean outer product, shrunk towards a multiple of the identity; by default as Ledoit and Wolf (2004) do."""
    rows, width = residuals.shape
    plain = (residuals.T @ residuals).astype(np.float64) / rows
    level = np.trace(plain) / width
    if shrinkage is None:
        size = np.vdot(plain, plain)
        noise = (np.square(np.einsum("ij,ij->i", residuals, residuals), dtype=np.float64).mean() - size) / rows
        distance = size - width * level**2
        shrinkage = float(np.clip(noise / distance, 0, 1)) if distance > 0 else 1.0
    plain *= 1 - shrinkage
    plain[np.diag_indices(width)] += shrinkage * level
    return plain


def axes_of(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues, largest first and floored at a millionth of their mean, and eigenvectors as columns."""
    values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values[::-1], 1e-6 * values.mean() if values.mean() > 1e-24 else 1.0), vectors[:, ::-1]


def whitening(matrix: Array) -> Array:
    """W such that ``residuals @ W`` has the identity as its covariance.

    A wide matrix is not split into axes, which is ten times slower. The floor is added to its eigenvalues instead.
    """
    if len(matrix) > MOST_EXACT_COLUMNS and (level := np.trace(matrix) / len(matrix)) > 1e-24:
        upper, failed = lapack.dpotrf(matrix + 1e-6 * level * np.eye(len(matrix)), overwrite_a=True)
        if not failed:
            return lapack.dtrtri(upper, overwrite_c=True)[0]
    values, vectors = axes_of(matrix)
    return vectors / np.sqrt(values)


def principal_axes(centred: Array, count: int) -> Array:
    """The leading axes of centred rows, as columns, each signed so that the rows' skew along it is positive.

    Very wide rows get them by randomised subspace iteration (Halko, Martinsson, Tropp 2011), with a fixed seed.
    """
    if centred.shape[1] > MOST_EXACT_COLUMNS and 2 * count < min(centred.shape):
        start = np.random.default_rng(0).standard_normal((centred.shape[1], count + SPARE_AXES))
        basis = start.astype(centred.dtype)
        for _ in range(3):
            basis = qr(centred.T @ (centred @ basis), mode="economic", check_finite=False)[0]
        within = centred @ basis
        axes = basis @ axes_of((within.T @ within).astype(np.float64))[1][:, :count].astype(centred.dtype)
    else:
        axes = axes_of((centred.T @ centred).astype(np.float64))[1][:, :count].astype(centred.dtype)
    along = centred @ axes
    return axes * np.where((along * along * along).sum(axis=0) < 0, -1, 1).astype(centred.dtype)


def class_means(points: Array, labels: Array, classes: int) -> Array:
    """(classes, d) means; zero for a class without rows."""
    from scipy.sparse import csr_array

    shares = (1 / np.bincount(labels, minlength=classes)[labels]).astype(points.dtype)
    return csr_array((shares, (labels, np.arange(len(labels)))), shape=(classes, len(labels))) @ points
