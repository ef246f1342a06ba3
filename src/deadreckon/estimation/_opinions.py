"""Second opinions on each row's class, from the embeddings or features alone.

A shift that breaks a classifier often moves all rows alike, and leaves the classes apart. So the target is first
given the reference's mean and spread, and its own clusters then refine what the reference's labels say of it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deadreckon._base.errors import InputError
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.covariance import principal_axes
from deadreckon._numerics.neighbours import most_similar
from deadreckon._numerics.softmax import softmax
from deadreckon._numerics.structure import MOST_AXES, Mixture, neighbour_graph, spread_labels
from deadreckon.estimation._estimator import Scaled
from deadreckon.estimation._settings import SETTINGS
from deadreckon.estimation._transport import balanced
from deadreckon.outputs import Space

FEWEST_ROWS = 50


class SecondModels:
    """A linear discriminant and nearest neighbours, fitted on the labelled reference."""

    def __init__(self, reference: Scaled) -> None:
        outputs = reference.outputs
        self.space = Space().fit(outputs)
        if self.space.field == "scores":
            raise InputError("it needs embeddings or features.")
        points, labels = self.space.points(outputs), outputs._require("labels")
        self.axes = principal_axes(points - points.mean(axis=0), MOST_AXES) if points.shape[1] > MOST_AXES else None
        self.priors, self.rows = np.maximum(reference.priors, 0.5 / len(labels)), len(labels)
        points = self.centred(reference)
        self.least_spread = max(0.1 * float(points.std()), 1e-12)
        self.spread = points.std(axis=0) + self.least_spread
        self.truth = (labels[:, None] == np.arange(len(self.priors))).astype(np.float32)
        self.gallery = unit_rows(points / self.spread)
        self.head = Mixture(points[labels >= 0], np.ones(len(self.priors))).head(self.truth[labels >= 0])
        self.on_reference = Opinions(self, reference, is_reference=True)

    def centred(self, side: Scaled) -> Array:
        if len(side.outputs) < (needed := max(FEWEST_ROWS, 3 * len(self.priors))):
            raise InputError(f"it needs {needed} rows on each side.")
        points = self.space.points(side.outputs)
        points = (points - points.mean(axis=0)).astype(np.float32)
        return points if self.axes is None else points @ self.axes.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Opinions:
    """Each is (n, k) class probabilities for one set of rows, worked out when it is first asked for."""

    models: SecondModels
    side: Scaled
    is_reference: bool = False

    @cached_property
    def linear(self) -> Array:
        slopes, offsets = self.models.head
        return softmax(self._standardised * self.models.spread @ slopes + offsets).astype(np.float32)

    @cached_property
    def nearest(self) -> Array:
        """The labels of the nearest reference rows."""
        models, queries = self.models, unit_rows(self._standardised)
        found = most_similar(queries, models.gallery, SETTINGS.nearest_rows, skip_self=self.is_reference)[0]
        return sum(models.truth[column] for column in found.T) / found.shape[1]

    @cached_property
    def smoothed(self) -> Array:
        """The mean of those two and of the model's own opinion, spread over the rows' nearest neighbours."""
        own = balanced(self.side.probs, self.models.priors, self.models.rows, SETTINGS.firmness)
        graph = neighbour_graph(unit_rows(self._points), own.shape[1])
        return spread_labels(graph, ((self.linear + self.nearest + own) / 3).astype(np.float32), SETTINGS.spreading)

    @cached_property
    def clusters(self) -> Array:
        """A mixture of Gaussians, fitted by EM and anchored to the smoothed opinion."""
        mixture, probs = Mixture(unit_rows(self._points), self.models.priors), self.smoothed
        for _ in range(SETTINGS.rounds):
            probs = mixture.step(probs, self.smoothed)
        return probs

    @cached_property
    def _points(self) -> Array:
        return self.models.centred(self.side)

    @cached_property
    def _standardised(self) -> Array:
        return self._points / (self._points.std(axis=0) + self.models.least_spread)
