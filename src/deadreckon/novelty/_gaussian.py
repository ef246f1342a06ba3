"""Scores that fit Gaussians to the embeddings."""

import numpy as np

from deadreckon._base.errors import OptionError, check_fraction
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.blocks import PRODUCT_CELLS, row_blocks
from deadreckon._numerics.covariance import axes_of, class_means, covariance, whitening
from deadreckon._numerics.device import Device, fetch, namespace, resolve, send
from deadreckon.novelty._score import Score, space_of
from deadreckon.outputs import Outputs, task_of


@saveable("novelty.mahalanobis")
class Mahalanobis(Score):
    """The squared Mahalanobis distance to the nearest class mean, under one covariance for all classes.

    ``shrinkage`` defaults to Ledoit and Wolf's. Without class labels there is one mean. This is the last-layer
    variant of Lee, Lee, Lee, Shin 2018, without their input perturbation. ``unit`` scales embeddings to length one
    first (Müller, Hein 2025), which usually finds new classes better.
    """

    def __init__(self, *, shrinkage: float | None = None, unit: bool = False, device: Device = None) -> None:
        if shrinkage is not None and not 0 <= shrinkage <= 1:
            raise OptionError(f"shrinkage must lie from 0 to 1, not {shrinkage:g}.")
        self.shrinkage = shrinkage
        self.unit = unit
        self.device = device

    def _fit(self, reference: Outputs) -> None:
        self.space_ = space_of(reference, self)
        points = self._points(reference)
        labels = np.zeros(len(reference), int)
        if task_of(reference).has_classes and reference.labels is not None and (known := reference.labels >= 0).any():
            points = points if known.all() else points[known]
            labels = np.unique(reference.labels[known], return_inverse=True)[1]
        self.centre_ = points.mean(axis=0, dtype=np.float64)
        self.counts_ = np.bincount(labels)
        self._fit_centred(points - self.centre_.astype(points.dtype), labels)

    def _fit_centred(self, points: Array, labels: Array) -> None:
        means = class_means(points, labels, labels.max() + 1)
        points -= means[labels]
        self.whitening_ = whitening(covariance(points, self.shrinkage))
        self.means_ = means @ self.whitening_

    def _score(self, outputs: Outputs) -> Array:
        return _nearest_mean(self._points(outputs), self.centre_, self.whitening_, self.means_, self.device)

    def _points(self, outputs: Outputs) -> Array:
        points = self.space_.points(outputs)
        return unit_rows(points) if self.unit and self.space_.field == "embeddings" else points


@saveable("novelty.relative_mahalanobis")
class RelativeMahalanobis(Mahalanobis):
    """The squared distance to the nearest class, less that under one Gaussian for all rows. Ren et al. 2021."""

    def _fit_centred(self, points: Array, labels: Array) -> None:
        self.background_ = whitening(covariance(points, self.shrinkage))
        super()._fit_centred(points, labels)

    def _score(self, outputs: Outputs) -> Array:
        background = _nearest_mean(self._points(outputs), self.centre_, self.background_, None, self.device)
        return super()._score(outputs) - background


@saveable("novelty.negated_pca")
class NegatedPCA(Score):
    """The Mahalanobis distance along the axes that are left once those holding ``variance`` are discarded.

    One layer is used. Rippel, Mertens, Merhof 2020.
    """

    def __init__(self, *, variance: float = 0.99) -> None:
        self.variance = check_fraction("variance", variance)

    def _fit(self, reference: Outputs) -> None:
        self.space_ = space_of(reference, self)
        points = self.space_.points(reference)
        self.centre_ = points.mean(axis=0, dtype=np.float64)
        centred = points - self.centre_
        values, axes = axes_of(covariance(centred, 0))
        kept = axes[:, min(int(np.searchsorted(np.cumsum(values) / values.sum(), self.variance)), len(values) - 1) :]
        self.whitening_ = kept @ whitening(covariance(centred @ kept))

    def _score(self, outputs: Outputs) -> Array:
        return np.sqrt(_nearest_mean(self.space_.points(outputs), self.centre_, self.whitening_, None, None))


@saveable("novelty.whitened")
class WhitenedLikelihood(Score):
    """Minus the standard normal log-density of the whitened embedding. Betser, Levi, Gilboa 2025.

    Small eigenvalues are floored, where the authors replace correlated features by noise. With fewer rows than
    dimensions the covariance is shrunk as well.
    """

    def _fit(self, reference: Outputs) -> None:
        self.space_ = space_of(reference, self)
        points = self.space_.points(reference)
        rows, width = points.shape
        self.centre_ = points.mean(axis=0, dtype=np.float64)
        self.whitening_ = whitening(covariance(points - self.centre_, 0 if rows > width else None) * rows / (rows - 1))

    def _score(self, outputs: Outputs) -> Array:
        squares = _nearest_mean(self.space_.points(outputs), self.centre_, self.whitening_, None, None)
        return (len(self.centre_) * np.log(2 * np.pi) + squares) / 2


def _nearest_mean(points: Array, centre: Array, transform: Array, means: Array | None, device: Device) -> Array:
    """The squared distance of each centred and transformed point from the nearest mean, or from the origin."""
    device = resolve(device)
    dtype = points.dtype
    means = np.zeros((1, transform.shape[1])) if means is None else means
    shift, matrix, centres = (send(a.astype(dtype, copy=False), device) for a in (centre, transform, means))
    halves = (centres * centres).sum(1) / 2
    xp = namespace(device)
    distances = np.empty(len(points))
    for block in row_blocks(len(points), max(len(means), len(centre)), PRODUCT_CELLS // 4):
        white = (send(points[block], device) - shift) @ matrix
        white -= centres[(white @ centres.T - halves).argmax(1)]
        distances[block] = fetch(xp.einsum("ij,ij->i", white, white))
    return distances
