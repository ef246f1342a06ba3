"""A regressor's error, without labels."""

from typing import Self

import numpy as np

from deadreckon._base.errors import UnsupportedError
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.estimation._trees import Inputs, boosted
from deadreckon.outputs import Outputs, Schema, align, drawn_rows

MOST_ROWS = 20_000
SPREADS = ("std", "quantiles", "member_predictions")


class DirectLoss(Fitted):
    """Boosted trees that predict each row's absolute and squared error from its inputs and the model's outputs.

    This is NannyML's direct loss estimation, with a Poisson loss that keeps every prediction positive. Trees do
    not extrapolate, so it runs low where the target leaves the reference's range.
    """

    def __init__(self, *, rng: Seed = 0) -> None:
        self.rng = rng

    def fit(self, reference: Outputs) -> Self:
        if reference.task != "regression":
            raise UnsupportedError(reference._about("Direct loss estimation is for regression. Try dr.estimation.ATC."))
        reference = reference._labelled_rows("Estimating the error")
        reference = reference.take(drawn_rows(reference, MOST_ROWS, np.random.default_rng(self.rng), by_labels=True))
        self.schema_ = Schema.of(reference)
        self.inputs_ = Inputs().fit(reference, 128)
        self.spreads_ = tuple(name for name in SPREADS if name in reference.fields())
        errors = np.abs(reference._require("labels") - reference.predictions)
        columns = self._columns(reference)
        self.unit_ = float(errors.mean())
        losses = [(errors / self.unit_) ** power if self.unit_ else errors + 1 for power in (1, 2)]
        self.models_ = [boosted(columns, loss, leaves=4, loss="poisson") for loss in losses]
        return self

    def estimate(self, target: Outputs) -> float:
        """The mean absolute error."""
        return float(self.predict(target).mean())

    def predict(self, outputs: Outputs, *, squared: bool = False) -> Array:
        """(n,) expected absolute errors, or squared ones."""
        columns = self._columns(align(outputs, self.schema_))
        return self.models_[squared].predict(columns) * self.unit_ ** (1 + squared)

    def _columns(self, outputs: Outputs) -> Array:
        spreads = [spread_of(outputs, name) for name in self.spreads_]
        return np.column_stack([self.inputs_.of(outputs), outputs.predictions, *spreads])


def spread_of(outputs: Outputs, field: str) -> Array:
    """The model's own uncertainty about each row, from one of the fields that can hold it."""
    values = outputs._require(field, "A method fitted with that field")
    return values if field == "std" else np.ptp(values, axis=1) if field == "quantiles" else values.std(axis=0)
