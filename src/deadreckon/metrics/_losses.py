"""Mean losses: proper scores for classifiers, and errors for regressors."""

from typing import Any

import numpy as np

from deadreckon._base.errors import InputError
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.blocks import map_rows
from deadreckon._numerics.softmax import logsumexp, probability_floor, softmax_block
from deadreckon.metrics._inputs import vectors
from deadreckon.outputs import Outputs


def nll(labels: Any, probs: Any) -> float:
    """The mean of -log p(true class), over the rows whose class the model has.

    An exact zero counts as half the smallest positive probability, so the result is finite.
    """
    return float(log_losses(_checked(labels, probs)).mean())


def brier(labels: Any, probs: Any) -> float:
    """The mean squared distance from the one-hot label, from 0 to 2. For two classes, twice the one-column form."""
    return float(brier_losses(_checked(labels, probs)).mean())


def mae(labels: Any, predictions: Any) -> float:
    """Mean absolute error."""
    truth, predicted = vectors(labels=labels, predictions=predictions)
    return float(np.abs(truth - predicted).mean())


def rmse(labels: Any, predictions: Any) -> float:
    """Root mean squared error."""
    truth, predicted = vectors(labels=labels, predictions=predictions)
    return float(np.sqrt(np.square(truth - predicted).mean()))


def _checked(labels: Any, probs: Any) -> Outputs:
    outputs = Outputs(probs=probs, labels=labels)
    if not outputs.labelled.all():
        raise InputError(f"labels has a gap in row {outputs.labelled.argmin()} (counting from 0). Remove that row.")
    return outputs


def log_losses(outputs: Outputs) -> Array:
    labels = outputs._require("labels")
    known = np.flatnonzero(labels >= 0)
    if outputs.logits is not None:
        return np.maximum(logsumexp(outputs.logits)[known] - outputs.logits[known, labels[known]], 0)
    return -np.log(np.maximum(outputs.probs[known, labels[known]], probability_floor(outputs.probs), dtype=np.float64))


def brier_losses(outputs: Outputs) -> Array:
    def block(scores: Array, labels: Array) -> Array:
        probs = scores if outputs.logits is None else softmax_block(scores)
        true = np.where(labels >= 0, probs[np.arange(len(probs)), labels], 0)
        return np.maximum(np.square(probs).sum(axis=1, dtype=np.float64) - 2 * true + 1, 0)

    return map_rows(block, outputs.probs if outputs.logits is None else outputs.logits, outputs._require("labels"))
