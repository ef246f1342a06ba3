"""Deep nearest neighbours."""

import numpy as np

from deadreckon._base.errors import OptionError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.device import Device
from deadreckon._numerics.neighbours import most_similar, nearest
from deadreckon.novelty._score import Score, space_of
from deadreckon.outputs import Outputs


@saveable("novelty.neighbours")
class NearestNeighbours(Score):
    """The distance to the ``k``-th nearest fitting row, after scaling embeddings to unit length.

    By default ``k`` is a thousandth of the rows, as in Sun, Ming, Zhu, Li 2022. Raw features keep their length.
    """

    def __init__(self, *, k: int | None = None, device: Device = None) -> None:
        if k is not None and k < 1:
            raise OptionError(f"k must be at least 1, not {k}.")
        self.k = k
        self.device = device

    def _fit(self, reference: Outputs) -> None:
        self.space_ = space_of(reference, self)
        points = self.space_.points(reference)
        self.bank_ = unit_rows(points) if self.space_.field == "embeddings" else points
        self.k_ = self.k or max(1, round(len(points) / 1000))

    def _score(self, outputs: Outputs) -> Array:
        points = self.space_.points(outputs)
        if self.space_.field != "embeddings":
            return nearest(points, self.bank_, self.k_, device=self.device)[1][:, -1]
        cosines = most_similar(unit_rows(points), self.bank_, self.k_, device=self.device)[1][:, -1]
        return np.sqrt(np.maximum(2 - 2 * cosines, 0))
