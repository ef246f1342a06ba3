"""What every dictionary of concepts shares."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from deadreckon._base.errors import MismatchError, TooFewError
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array, as_floats


class Dictionary(Fitted, ABC):
    """An embedding is ``codes @ atoms_ + centre_``, plus a residual. Codes are not negative."""

    atoms_: Array
    """(concepts, d) directions."""
    centre_: Array

    @abstractmethod
    def encode(self, embeddings: Any) -> Array:
        """(n, concepts) codes."""

    def decode(self, codes: Array) -> Array:
        return codes @ self.atoms_ + self.centre_

    def variance_explained(self, embeddings: Any) -> float:
        points = as_points(embeddings)
        return float(1 - np.mean((points - self.decode(self.encode(points))) ** 2) / points.var(axis=0).mean())


def as_points(embeddings: Any, width: int | None = None) -> Array:
    points = as_floats(embeddings, "embeddings", ndim=(2,)).astype(np.float64)
    if width not in (None, points.shape[1]):
        raise MismatchError(f"embeddings have {points.shape[1]} dimensions, but those of the fit had {width}.")
    return points


def unit_rows(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def spread_of(points: Array) -> float:
    """The root mean square distance from the centre."""
    if not (spread := float(np.sqrt(points.var(axis=0).sum()))) > 0:
        raise TooFewError("All embeddings are the same, so they hold no concepts.")
    return spread
