"""Whether a regressor's predictive distributions mean what they say, and a map that makes them."""

from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from deadreckon._base.errors import UnsupportedError
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import ROUNDING
from deadreckon.conformal._intervals import Band
from deadreckon.metrics import shares, vectors
from deadreckon.outputs import Outputs

LEVELS = 100


def probabilistic_calibration_error(outputs: Outputs | Any) -> float:
    """The mean gap, over 100 levels, between a level and the share of outcomes at or below that predicted quantile.

    Give labelled outputs, read as normal distributions with their ``std``, or each outcome's cumulative probability
    under its own distribution. Noise alone gives about 0.31 / sqrt(n). Dheur, Ben Taieb 2023.

    >>> round(dr.conformal.probabilistic_calibration_error([0.5] * 10), 2)
    0.25
    """
    values = ndtr(_standardised(outputs)) if isinstance(outputs, Outputs) else vectors(probabilities=outputs)[0]
    levels = (np.arange(LEVELS) + 0.5) / LEVELS
    below = np.searchsorted(np.sort(shares(values, "probabilities")), levels, side="right") / len(values)
    return float(np.abs(levels - below).mean())


class QuantileRecalibration(Fitted):
    """Composes each row's normal distribution, from ``predictions`` and ``std``, with the reference's distribution of
    cumulative probabilities (Kuleshov, Fenner, Ermon 2018).

    This is the conformal form of Dheur and Ben Taieb (2023): an exchangeable outcome lies at or below its quantile
    with at least the stated probability. That holds over all rows, not for each.
    """

    def fit(self, reference: Outputs) -> Self:
        self.errors_ = np.sort(_standardised(reference))
        return self

    def quantiles(self, outputs: Outputs, levels: Any) -> Array:
        """(n, levels) quantiles; infinite where the reference is too small for a level."""
        levels = shares(vectors(levels=np.atleast_1d(levels))[0], "levels")
        ranks = np.ceil((len(self.errors_) + 1) * levels - ROUNDING).astype(int)
        steps = np.concatenate([[ndtri(0)], self.errors_, [ndtri(1)]])[ranks]
        return outputs.predictions[:, None] + Band("std").scale(outputs)[:, None] * steps

    def cdf(self, outputs: Outputs) -> Array:
        """The recalibrated cumulative probability of each labelled row's outcome."""
        return np.searchsorted(self.errors_, _standardised(outputs), side="right") / (len(self.errors_) + 1)


def _standardised(outputs: Outputs) -> Array:
    if outputs.task != "regression":
        raise UnsupportedError(
            outputs._about("This is for a regressor with a std. For a classifier, see dr.calibration.")
        )
    outputs = outputs._labelled_rows("Checking predictive distributions")
    return (outputs._require("labels") - outputs.predictions) / Band("std").scale(outputs)
