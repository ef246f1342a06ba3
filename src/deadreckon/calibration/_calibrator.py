"""What every calibrator shares."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from deadreckon._base.errors import MismatchError
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.softmax import TINY, probability_floor
from deadreckon.outputs import Outputs, Schema, align


class Calibrator(Fitted, ABC):
    """A subclass fits on, and maps, plain logits. Rows of a class that the model lacks are left out of the fit.

    An exact zero among probabilities is read as ``floor_``: half the reference's smallest positive probability.
    """

    keeps_ranking: ClassVar[bool] = False

    def fit(self, reference: Outputs) -> Self:
        reference = reference._labelled_rows("Calibration")
        reference.take(slice(1))._as_logits()
        self.floor_ = TINY if reference.logits is not None else probability_floor(reference.probs)
        self.schema_ = Schema.of(reference)
        logits = reference._as_logits(self.floor_)
        labels = reference._require("labels")
        if not (known := labels >= 0).any():
            raise MismatchError(reference._about("no label is one of the model's classes. Check the class names."))
        self._fit(*((logits, labels) if known.all() else (logits[known], labels[known])))
        return self

    def predict(self, outputs: Outputs) -> Array:
        """(n, k) calibrated probabilities, in the reference's class order."""
        return self._probs(align(outputs, self.schema_)._as_logits(self.floor_))

    @abstractmethod
    def _fit(self, logits: Array, labels: Array) -> None: ...

    @abstractmethod
    def _probs(self, logits: Array) -> Array: ...


def held_out_losses(probs: Array, labels: Array) -> Array:
    return -np.log(np.maximum(probs[np.arange(len(labels)), labels], 1e-12, dtype=np.float64))
