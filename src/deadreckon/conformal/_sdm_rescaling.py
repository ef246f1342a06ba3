"""The learned rescaling of SDM's outputs, from the first of its two papers (Schmaltz 2025)."""

import numpy as np
from scipy.optimize import minimize

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.softmax import softmax_block

RIDGE = 1e-4


class Rescaler:
    """Replaces each class's output by its quantile among that class's rows, and maps those linearly to new logits.

    The activation's base then comes from the soft similarity. This variant fits the map by L-BFGS with a slight ridge.
    """

    def __init__(self, predicted: Array, probs: Array, run: Array, labels: Array) -> None:
        classes = probs.shape[1]
        self.usual = [np.sort(probs[labels == at, at]) for at in range(classes)]
        quantiles, soft = self._inputs(predicted, probs, run)
        sharpness = np.log(2 + soft)[:, None]
        truth = np.eye(classes)[labels]

        def loss(flat: Array) -> tuple[float, Array]:
            rescaled = softmax_block(quantiles @ flat.reshape(classes, classes) * sharpness)
            losses = -np.log(np.maximum(rescaled, 1e-300)) * truth / sharpness
            gradient = quantiles.T @ (rescaled - truth) / len(labels)
            return losses.sum() / len(labels) + RIDGE * flat @ flat / 2, gradient.ravel() + RIDGE * flat

        self.weights = minimize(loss, np.eye(classes).ravel(), jac=True, method="L-BFGS-B").x.reshape(classes, classes)

    def __call__(self, predicted: Array, probs: Array, run: Array) -> tuple[Array, Array]:
        """The rescaled probabilities, and the soft similarities."""
        quantiles, soft = self._inputs(predicted, probs, run)
        return softmax_block(quantiles @ self.weights * np.log(2 + soft)[:, None]), soft

    def _inputs(self, predicted: Array, probs: Array, run: Array) -> tuple[Array, Array]:
        ranks = [
            np.searchsorted(own, column, "right") / max(len(own), 1)
            for own, column in zip(self.usual, probs.T, strict=True)
        ]
        quantiles = np.column_stack(ranks)
        return quantiles, quantiles[np.arange(len(predicted)), predicted] * np.log(2 + run)
