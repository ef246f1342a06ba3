"""Affine maps that standardise a space: Zipfian whitening and PHI-S."""

import math
from typing import Any, Self

import numpy as np
from scipy.linalg import circulant

from deadreckon._base.errors import InputError, TooFewError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, as_floats, same_rows
from deadreckon.embeddings._inputs import matrix
from deadreckon.embeddings._stored import Stored


@saveable("embeddings.zipfian_whitening")
class ZipfianWhitening(Stored):
    """Whitening of word vectors under the words' frequencies (Yokoi, Bao, Kurita, Shimodaira 2024).

    Average a sentence's transformed words without normalising them, since their lengths carry the weighting. Directions
    without variance are dropped, so the result can have fewer columns.

    >>> whitening = dr.embeddings.ZipfianWhitening().fit([[0], [1]], [9, 1])
    >>> abs(whitening.transform([[0], [1]])).round(3).ravel()
    array([0.333, 3.   ])
    """

    def fit(self, embeddings: Any, frequencies: Any) -> Self:
        """Take (words, d) vectors, and each word's count or probability."""
        x = matrix(embeddings, "embeddings").astype(float)
        counts = as_floats(frequencies, "frequencies", ndim=(1,))
        same_rows(embeddings=x, frequencies=counts)
        if counts.min() < 0 or not counts.any():
            raise InputError("frequencies must be counts or probabilities: none negative, and not all zero.")
        if not np.ptp(x[counts > 0], axis=0).any():
            raise TooFewError("All the words that occur have the same embedding, so there is nothing to whiten.")
        shares = counts / counts.sum(dtype=np.float64)
        self.centre_ = shares @ x
        _, sizes, axes = np.linalg.svd(np.sqrt(shares)[:, None] * (x - self.centre_), full_matrices=False)
        kept = sizes > 1e-5 * sizes[0]
        self.matrix_ = axes[kept].T / sizes[kept]
        return self

    def transform(self, embeddings: Any) -> Array:
        return (matrix(embeddings, "embeddings", len(self.centre_)) - self.centre_) @ self.matrix_


@saveable("embeddings.phi_s")
class PhiS(Stored):
    """PHI-S (Ranzinger et al. 2024): one rotation and one scale that give every channel a variance of 1.

    It balances a teacher's features for distillation. Channels stay correlated, and all distances shrink alike. The
    paper's Hadamard matrix is built for widths such as 384, 768 and every power of two. For other widths, a variant
    reaches the same variances by plane rotations (Bendel, Mickey 1978).

    >>> x = np.random.default_rng(0).normal(size=(100, 4)) * [1, 2, 3, 4]
    >>> dr.embeddings.PhiS().fit(x).transform(x).var(axis=0, ddof=1).round(6)
    array([1., 1., 1., 1.])
    """

    def fit(self, embeddings: Any) -> Self:
        x = matrix(embeddings, "embeddings")
        if not np.ptp(x, axis=0).any():
            raise TooFewError("All the rows are the same, so there is no variance to spread.")
        values, axes = np.linalg.eigh(np.atleast_2d(np.cov(x, rowvar=False)))
        values, signs = np.maximum(values, 0), hadamard(len(values))
        self.centre_ = x.mean(axis=0, dtype=np.float64)
        self.scale_ = math.sqrt(values.mean())
        self.rotation_ = axes @ (_plane_rotations(values) if signs is None else signs.T / math.sqrt(len(values)))
        return self

    def transform(self, embeddings: Any) -> Array:
        return (matrix(embeddings, "embeddings", len(self.centre_)) - self.centre_) @ self.rotation_ / self.scale_

    def inverse_transform(self, embeddings: Any) -> Array:
        return self.scale_ * matrix(embeddings, "embeddings", len(self.centre_)) @ self.rotation_.T + self.centre_


def hadamard(size: int) -> Array | None:
    """Orthogonal rows of 1 and -1, by Sylvester's doubling and Paley's first construction; None if neither fits."""
    if size == 1:
        return np.ones((1, 1))
    if size % 2 == 0 and (half := hadamard(size // 2)) is not None:
        return np.block([[half, half], [half, -half]])
    prime = size - 1
    if size % 4 or any(prime % factor == 0 for factor in range(2, math.isqrt(prime) + 1)):
        return None
    residues = np.full(prime, -1.0)
    residues[np.arange(prime) ** 2 % prime] = 1
    return np.block([[np.ones((1, size))], [-np.ones((prime, 1)), circulant(residues)]])


def _plane_rotations(variances: Array) -> Array:
    """Mix the widest and narrowest uncorrelated channels until one has the mean variance, set it aside, and repeat."""
    rotation = np.eye(len(variances))
    left = dict(enumerate(variances))
    mean = variances.mean()
    while len(left) > 1:
        low = min(left, key=left.__getitem__)
        high = max(left, key=left.__getitem__)
        if left[high] - left[low] <= 1e-12 * mean:
            break
        angle = math.asin(math.sqrt(np.clip((mean - left[low]) / (left[high] - left[low]), 0, 1)))
        cos = math.cos(angle)
        sin = math.sin(angle)
        rotation[:, [low, high]] = rotation[:, [low, high]] @ [[cos, -sin], [sin, cos]]
        left[high] += left.pop(low) - mean
    return rotation
