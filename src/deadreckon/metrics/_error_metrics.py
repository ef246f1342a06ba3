"""A regressor's metrics. The belief about a row is its expected absolute error."""

import math
from abc import abstractmethod

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.metrics._metric import Ratio, per_row
from deadreckon.metrics._totals import Statistics
from deadreckon.outputs import Outputs


class ErrorMetric(Ratio):
    direction = -1

    def statistics(self, rows: Outputs) -> Statistics:
        outcomes = rows._require("labels")
        return self._of(np.abs(outcomes - rows.predictions), np.abs(outcomes))

    def expected(self, rows: Outputs, beliefs: Array) -> Statistics:
        """Right up to a factor, which the estimator takes from the reference."""
        return self._of(beliefs, np.maximum(np.abs(rows.predictions), beliefs))

    @abstractmethod
    def _of(self, errors: Array, sizes: Array) -> Statistics:
        """From absolute errors and absolute outcomes."""


class MAE(ErrorMetric):
    name = "mae"
    title = "MAE"

    def _of(self, errors: Array, sizes: Array) -> Statistics:
        return per_row(errors)


class RMSE(ErrorMetric):
    name = "rmse"
    title = "RMSE"

    def _of(self, errors: Array, sizes: Array) -> Statistics:
        return per_row(errors**2)

    def value(self, sums: Array) -> float:
        return math.sqrt(super().value(sums))

    def gradient(self, sums: Array) -> Array:
        return super().gradient(sums) / (2 * max(self.value(sums), 1e-300))


class MAPE(ErrorMetric):
    """The mean of each row's error as a share of its outcome. Rows whose outcome is 0 are left out."""

    name = "mape"
    title = "MAPE"

    def _of(self, errors: Array, sizes: Array) -> Statistics:
        return np.column_stack([np.divide(errors, sizes, out=np.zeros(len(sizes)), where=sizes > 0), sizes > 0])


class WAPE(ErrorMetric):
    """The total error as a share of the total of the absolute outcomes."""

    name = "wape"
    title = "WAPE"

    def _of(self, errors: Array, sizes: Array) -> Statistics:
        return np.column_stack([errors, sizes])
