"""Second opinions on each row's class, from the embeddings or features alone.

A shift that breaks a classifier often moves all rows alike, and leaves the classes apart. So the target is first
given the reference's mean and spread, and its own clusters then refine what the reference's labels say of it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deadreckon._base.errors import MissingError, TooFewError
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.softmax import softmax
from deadreckon._numerics.structure import Mixture, SecondModels, neighbour_graph, spread_labels
from deadreckon.estimation._estimator import Scaled
from deadreckon.estimation._settings import SETTINGS
from deadreckon.estimation._transport import balanced
from deadreckon.outputs import Space

FEWEST_ROWS = 50
MOST_SEARCHED = 5_000
"""Rows in which one row's neighbours are sought. The settings were chosen on no more, and the cost grows with it."""


class FittedOpinions:
    """A linear discriminant and nearest neighbours, fitted on the labelled reference."""

    def __init__(self, reference: Scaled) -> None:
        outputs = reference.outputs
        self.space = Space().fit(outputs)
        if self.space.field == "scores":
            raise MissingError("it needs embeddings or features.")
        self.priors = np.maximum(reference.priors, 0.5 / len(outputs))
        self.rows = len(outputs)
        self.second = SecondModels(self.points(reference), outputs._require("labels"), len(self.priors))
        self.on_reference = Opinions(self, reference, is_reference=True)

    def points(self, side: Scaled) -> Array:
        if len(side.outputs) < (needed := max(FEWEST_ROWS, 3 * len(self.priors))):
            raise TooFewError(f"it needs {needed} rows on each side.")
        return self.space.points(side.outputs)


@dataclass(frozen=True, eq=False)
class Opinions:
    """Each is (n, k) class probabilities for one set of rows, worked out when it is first asked for."""

    models: FittedOpinions
    side: Scaled
    is_reference: bool = False

    @cached_property
    def linear(self) -> Array:
        slopes, offsets = self.models.second.discriminant(self._points)
        return softmax(self._points @ slopes + offsets).astype(np.float32)

    @cached_property
    def nearest(self) -> Array:
        """The labels of the nearest reference rows."""
        return self.models.second.nearest(self._points, skip_self=self.is_reference, most_searched=MOST_SEARCHED)

    @cached_property
    def smoothed(self) -> Array:
        """The mean of those two and of the model's own opinion, spread over the rows' nearest neighbours."""
        own = balanced(self.side.probs, self.models.priors, self.models.rows, SETTINGS.firmness)
        graph = neighbour_graph(self._directions, own.shape[1], most_searched=MOST_SEARCHED)
        return spread_labels(graph, ((self.linear + self.nearest + own) / 3).astype(np.float32), SETTINGS.spreading)

    @cached_property
    def clusters(self) -> Array:
        """A mixture of Gaussians, fitted by EM and anchored to the smoothed opinion."""
        mixture = Mixture(self._directions, self.models.priors)
        probs = self.smoothed
        for _ in range(SETTINGS.rounds):
            probs = mixture.step(probs, self.smoothed)
        return probs

    @cached_property
    def _points(self) -> Array:
        return self.models.points(self.side)

    @cached_property
    def _directions(self) -> Array:
        return unit_rows(self.models.second.centred(self._points))
