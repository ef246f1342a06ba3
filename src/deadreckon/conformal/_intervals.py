"""Split conformal intervals for a regressor: plain, normalised and from quantiles."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from deadreckon._base.errors import OptionError, UnsupportedError, check_fraction, listing
from deadreckon._base.fitted import Fitted
from deadreckon._base.saveable import Attributes, migration, saveable
from deadreckon._numerics.arrays import Array
from deadreckon.conformal._threshold import Per, Thresholds, warn_if_too_few
from deadreckon.ensembles import has_members
from deadreckon.outputs import Outputs, Schema, align
from deadreckon.sampling import ErrorGrowth

FIELDS = {"plain": None, "normalised": "std", "cqr": "quantiles"}
SMALLEST_SCALE = 1e-12


@saveable("conformal.band")
@dataclass(frozen=True)
class Band:
    """A score of how far an outcome lies outside a row's band, and the intervals that a threshold on it gives."""

    field: str | None
    growth: ErrorGrowth | None = None
    """For forecasts with no spread of their own, whose errors grow with their size."""

    @classmethod
    def best_for(cls, *sides: Outputs) -> "Band":
        """The most adaptive band that all the outputs allow. It reads no label, so the choice costs no validity."""
        if all(side.quantiles is not None for side in sides):
            return cls("quantiles")
        if all(side.std is not None and side.std.min() > 0 for side in sides):
            return cls("std")
        varied = all(
            has_members(side) and cls("member_predictions").scale(side).min() > SMALLEST_SCALE for side in sides
        )
        return cls("member_predictions" if varied else None)

    def scores(self, outputs: Outputs) -> Array:
        (low, high) = self._centre(outputs)
        labels = outputs._require("labels")
        return np.maximum(low - labels, labels - high) / self.scale(outputs)

    def ends(self, outputs: Outputs, threshold: Array | float) -> tuple[Array, Array]:
        """A negative threshold can empty an interval, which then shrinks to its middle."""
        (low, high) = self._centre(outputs)
        reach = threshold * self.scale(outputs)
        return np.minimum(low - reach, (low + high) / 2), np.maximum(high + reach, (low + high) / 2)

    def scale(self, outputs: Outputs) -> Array:
        if self.growth is not None:
            return self.growth.scales(outputs.predictions)
        if self.field in (None, "quantiles"):
            return np.ones(len(outputs))
        spread = outputs._require(str(self.field), "A normalised interval")
        if self.field == "member_predictions":
            spread = np.ascontiguousarray(spread.T, np.float64).std(axis=1)
        return np.maximum(spread, SMALLEST_SCALE)

    def _centre(self, outputs: Outputs) -> Array:
        if self.field == "quantiles":
            return outputs._require("quantiles", "An interval from quantiles").T.astype(np.float64)
        return np.stack([outputs.predictions] * 2)


@migration("conformal.band", to_version=2)
def _without_growth(band: Attributes) -> Attributes:
    return band | {"growth": None}


class Intervals(Fitted):
    """Intervals that hold the outcome with probability ``coverage``, for rows exchangeable with the reference's.

    ``plain`` scores the absolute error, ``normalised`` divides it by the outputs' ``std`` (Papadopoulos et al. 2008),
    and ``cqr`` moves the outputs' ``quantiles`` (Romano, Patterson, Candès 2019). With ``per="group"`` the coverage
    holds in each intersection of the groups. Weights are as in ``Sets``.

    >>> reference = dr.Outputs(predictions=np.zeros(19), labels=np.arange(1, 20))
    >>> dr.conformal.Intervals(coverage=0.9).fit(reference).predict(dr.Outputs(predictions=[100]))
    array([[ 82., 118.]])
    """

    def __init__(
        self,
        *,
        method: Literal["plain", "normalised", "cqr"] = "plain",
        coverage: float = 0.9,
        per: Literal["group"] | None = None,
    ) -> None:
        if method not in FIELDS:
            raise OptionError(f"method must be one of {listing(FIELDS)}, not {method!r}.")
        if per not in (None, "group"):
            raise OptionError(f"per must be 'group' or None, not {per!r}.")
        self.method = method
        self.coverage = check_fraction("coverage", coverage)
        self.per: Per = per

    def fit(self, reference: Outputs, *, weights: Any = None) -> Self:
        if reference.task != "regression":
            raise UnsupportedError(reference._about("Intervals are for a regressor. For a classifier, use Sets."))
        kept = reference.labelled
        reference = reference._labelled_rows("Calibrating intervals")
        self.schema_, self.band_ = Schema.of(reference), Band(FIELDS[self.method])
        self.thresholds_ = Thresholds(self.band_.scores(reference), reference, self.coverage, self.per, weights, kept)
        self.effective_rows_ = self.thresholds_.effective_rows
        warn_if_too_few(self.thresholds_, "endless intervals")
        return self

    def predict(self, outputs: Outputs, *, weights: Any = None) -> Array:
        """(n, 2) lower and upper ends."""
        outputs = align(outputs, self.schema_)
        return np.column_stack(self.band_.ends(outputs, self.thresholds_.of(outputs, weights)[:, 0]))
