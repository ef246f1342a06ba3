"""Scaling with parameters for each class."""

from typing import ClassVar

import numpy as np

from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.blocks import in_threads, map_rows, row_blocks
from deadreckon._numerics.softmax import log_softmax, softmax_block
from deadreckon.calibration._calibrator import Calibrator
from deadreckon.calibration._temperature import BOUNDS, best_factor

PENALTY = 0.25
"""On the summed loss: a normal prior of deviation 2, which keeps the bias of an absent class finite."""


@saveable("calibration.bias_corrected")
class BiasCorrectedTemperature(Calibrator):
    """softmax(``factors_`` * log p + ``biases_``), with one factor for all classes.

    It makes each class's mean probability match its frequency, which estimating class priors relies on.
    Alexandari, Kundaje, Shrikumar 2020; the weak prior on the parameters is ours.
    """

    _factor_per_class: ClassVar[bool] = False

    def _fit(self, logits: Array, labels: Array) -> None:
        from scipy.optimize import minimize

        logs = log_softmax(logits)
        classes = logits.shape[1]
        start, self.converged_ = best_factor(logs, labels)
        self.factors_ = np.full(classes, start)
        self.biases_ = np.zeros(classes)
        if not self.converged_:
            return
        free = classes if self._factor_per_class else 1
        # Steps scaled by the curvature of each parameter let L-BFGS finish in a few passes.
        probs = self._probs(logs)
        spread = (probs * (1 - probs)).sum(axis=0, dtype=np.float64) + 1
        units = 1 / np.sqrt(np.append(4 * spread if free > 1 else spread.sum(), spread))

        def parameters(x: Array) -> tuple[Array, Array]:
            return np.broadcast_to(start * (1 + (x * units)[:free]), classes), (x * units)[free:]

        def objective(x: Array) -> tuple[float, Array]:
            loss, by_factor, by_bias = _loss(logs, labels, *parameters(x))
            gradient = np.append(start * (by_factor if free > 1 else by_factor.sum()), by_bias) + PENALTY * x * units
            return loss + PENALTY * np.square(x * units).sum() / 2, gradient * units

        bounds = [((BOUNDS[0] - 1) / unit, None) for unit in units[:free]] + [(None, None)] * classes
        options = {"maxiter": 100, "gtol": 1e-2, "ftol": 1e-8}
        result = minimize(objective, np.zeros(len(units)), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        factors, self.biases_ = parameters(result.x)
        self.factors_ = factors.copy()
        self.converged_ = bool(result.success or np.abs(result.jac).max() < 0.1)

    def _probs(self, logits: Array) -> Array:
        factors = self.factors_.astype(logits.dtype)
        biases = self.biases_.astype(logits.dtype)
        return map_rows(lambda z: softmax_block(log_softmax(z) * factors + biases), logits)


@saveable("calibration.vector")
class Vector(BiasCorrectedTemperature):
    """softmax(``factors_`` * log p + ``biases_``), with a factor for each class.

    Guo, Pleiss, Sun, Weinberger 2017. This variant scales log-probabilities, so a constant added to the logits
    changes nothing.
    """

    _factor_per_class = True


def _loss(logs: Array, labels: Array, factors: Array, biases: Array) -> tuple[float, Array, Array]:
    factors = factors.astype(logs.dtype)
    biases = biases.astype(logs.dtype)

    def block(rows: slice) -> tuple[float, Array, Array]:
        z = logs[rows] * factors + biases
        z -= z.max(axis=1, keepdims=True)
        true = np.arange(len(z)), labels[rows]
        loss = -z[true].sum(dtype=np.float64)
        errors = np.exp(np.maximum(z, -60, out=z), out=z)
        totals = errors.sum(axis=1, keepdims=True)
        errors /= totals
        errors[true] -= 1
        by_factor = np.einsum("ij,ij->j", errors, logs[rows]).astype(np.float64)
        return loss + np.log(totals).sum(dtype=np.float64), by_factor, errors.sum(axis=0, dtype=np.float64)

    losses, by_factor, by_bias = zip(*in_threads(block, row_blocks(*logs.shape)), strict=True)
    return float(sum(losses)), np.sum(by_factor, axis=0), np.sum(by_bias, axis=0)
