"""Rows as points in which no column's units or long tail drown the others."""

import numpy as np

from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon.novelty._score import space_of
from deadreckon.outputs import Outputs

LEAST_FLAG_SPREAD = 0.2
"""A category or a gap that the reference lacks lies five units away."""


@saveable("novelty.scaling")
class RobustScaling:
    """Numbers are centred on their median, shrunk in the tails by arcsinh, and standardised.

    Categories and gaps become flags. Embeddings are scaled to unit length, and nothing else.
    """

    def __init__(self, reference: Outputs, method: object) -> None:
        self.space = space_of(reference, method)
        if self.space.field == "embeddings":
            return
        self.space.gappy = np.ones(len(self.space.names), bool)
        points = self.space.points(reference).astype(np.float64)
        self.numbers = len(self.space.names) - len(self.space.levels)
        self.middle = np.median(points[:, : self.numbers], axis=0)
        deviation = np.abs(points[:, : self.numbers] - self.middle).mean(axis=0)
        self.deviation = np.where(deviation > 1e-9, deviation, 1)
        spread = self._shrunk(points).std(axis=0)
        self.spread = np.where(spread > 1e-9, spread, 1)
        self.spread[self.numbers :] = np.maximum(spread[self.numbers :], LEAST_FLAG_SPREAD)

    def points(self, outputs: Outputs) -> Array:
        points = self.space.points(outputs).astype(np.float64)
        return unit_rows(points) if self.space.field == "embeddings" else self._shrunk(points) / self.spread

    def columns(self) -> Array:
        """For each axis of the points, the position of its feature among the space's names."""
        features = np.arange(len(self.space.names))
        flags = [np.full(len(codes) + 1, at) for at, codes in self.space.levels.items()]
        return np.concatenate([np.delete(features, list(self.space.levels)), features, *flags])

    def _shrunk(self, points: Array) -> Array:
        numbers = np.arcsinh((points[:, : self.numbers] - self.middle) / self.deviation)
        return np.hstack([numbers, points[:, self.numbers :]])
