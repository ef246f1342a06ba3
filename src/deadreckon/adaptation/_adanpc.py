"""A nearest-neighbour classifier whose memory grows with the target."""

import numpy as np

from deadreckon._base.errors import OptionError, TooFewError
from deadreckon._base.limits import FEWEST_SHARED
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.neighbours import most_similar
from deadreckon._numerics.softmax import softmax
from deadreckon._numerics.summaries import group_centres
from deadreckon.adaptation._adapter import Adapter
from deadreckon.outputs import Outputs

BATCH = 64


@saveable("adaptation.adanpc")
class AdaNPC(Adapter):
    """A vote of the ``neighbours`` most similar rows in a memory, weighted by softmax(cosine / ``temperature``).

    The memory starts as the reference. ``fit`` passes over the target in its given order, 64 rows at a time, and
    adds each row whose vote reaches ``confidence``, under the voted class; above 1, it adds none. Early mistakes
    breed later ones. Zhang et al. 2023; this variant keeps the encoder frozen, where the paper trains it for voting.

    At the end each class's memory is reduced to centres of ``rows_per_centre`` rows or more, so that a saved adapter
    holds no row. A class with fewer rows is never predicted. With 1 the rows themselves are kept, as in the paper.

    >>> reference = dr.Outputs(probs=[0.1, 0.9], embeddings=[[1, 0], [0, 1]], labels=[0, 1])
    >>> target = dr.Outputs(probs=[0.4], embeddings=[[0.2, 1]])
    >>> AdaNPC(neighbours=1, rows_per_centre=1).fit(reference, target).predict(target)
    array([[0., 1.]])
    """

    def __init__(
        self,
        *,
        neighbours: int = 10,
        temperature: float = 0.1,
        confidence: float = 0.75,
        rows_per_centre: int = FEWEST_SHARED,
    ) -> None:
        if min(neighbours, rows_per_centre) < 1 or not temperature > 0:
            raise OptionError("neighbours and rows_per_centre must be at least 1, and temperature above 0.")
        self.neighbours = neighbours
        self.temperature = temperature
        self.confidence = confidence
        self.rows_per_centre = rows_per_centre

    def _fit(self, reference: Outputs, target: Outputs) -> None:
        stream = unit_rows(self.space_.points(target))
        size = len(reference)
        memory = np.concatenate([unit_rows(self.space_.points(reference)), stream])
        labels = np.append(reference._require("labels"), np.zeros(len(stream), np.int64))
        for start in range(0, len(stream), BATCH):
            votes = self._vote(batch := stream[start : start + BATCH], memory[:size], labels)
            sure = votes.max(axis=1) >= self.confidence
            added = slice(size, size := size + int(sure.sum()))
            memory[added] = batch[sure]
            labels[added] = votes[sure].argmax(axis=1)
        self._keep_centres(memory[:size], labels[:size])

    def _keep_centres(self, memory: Array, labels: Array) -> None:
        classes = np.flatnonzero(np.bincount(labels) >= self.rows_per_centre)
        if not len(classes):
            raise TooFewError(f"No class has {self.rows_per_centre} rows. Give more rows, or lower rows_per_centre.")
        centres = [group_centres(memory[labels == label], self.rows_per_centre) for label in classes]
        self.memory_ = unit_rows(np.concatenate(centres))
        self.labels_ = np.repeat(classes, list(map(len, centres)))

    def _probs(self, outputs: Outputs) -> Array:
        return self._vote(unit_rows(self.space_.points(outputs)), self.memory_, self.labels_)

    def _vote(self, points: Array, memory: Array, labels: Array) -> Array:
        neighbours, cosines = most_similar(points, memory, self.neighbours)
        votes = np.zeros((len(points), len(self.classes_)))
        np.add.at(votes, (np.arange(len(points))[:, None], labels[neighbours]), softmax(cosines / self.temperature))
        return votes / votes.sum(axis=1, keepdims=True)
