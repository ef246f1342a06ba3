"""Heads that need no groups: they give more weight to the rows that the model gets wrong."""

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.head import fit_head, with_constant
from deadreckon._numerics.softmax import softmax
from deadreckon.adaptation import GroupHead
from deadreckon.shortcuts._penalised_heads import descend
from deadreckon.shortcuts._training import Training, best_setting, class_head

AFR_SETTINGS = tuple((gamma, pull) for gamma in (0.0, 2.0, 4.0, 8.0) for pull in (1e-3, 1e-4))
JTT_REPEATS = (1, 5, 20, 50)
JTT_PENALTY = 1e-4


def afr_weights(true_class_probs: Array, labels: Array, gamma: float) -> Array:
    weights = np.exp(-gamma * true_class_probs) / np.bincount(labels)[labels]
    return weights / weights.sum()


def afr(training: Training, rng: np.random.Generator) -> GroupHead:
    """Reweight the reference by the model's confidence, and stay near its head. Qiu et al. 2023.

    The model's head is recovered from its logits by least squares.
    """
    centred = training.logits - training.logits.mean(axis=1, keepdims=True)
    original = np.linalg.lstsq(with_constant(training.points), centred, rcond=1e-6)[0]

    def fit(rows: Training, gamma: float, pull: float) -> GroupHead:
        def penalty(theta: Array) -> tuple[float, Array]:
            return pull * np.sum((theta - original) ** 2), 2 * pull * (theta - original)

        confidence = np.sum(softmax(rows.logits) * rows.targets, axis=1)
        return descend(rows, afr_weights(confidence, rows.labels, gamma), penalty, original)

    training = training.take(training.in_reference)
    best = best_setting(training, lambda rows: [fit(rows, *setting) for setting in AFR_SETTINGS])
    return fit(training, *AFR_SETTINGS[best])


def jtt(training: Training, rng: np.random.Generator) -> GroupHead:
    """Count the model's errors several times. A variant, for the head alone, of Liu et al. 2021."""
    best = best_setting(training, lambda rows: [repeated_errors_head(rows, repeats) for repeats in JTT_REPEATS])
    return repeated_errors_head(training, JTT_REPEATS[best])


def repeated_errors_head(rows: Training, repeats: int) -> GroupHead:
    weights = np.where(rows.wrong, float(repeats), 1.0)
    design = with_constant(rows.points)
    penalty = JTT_PENALTY * weights.sum()
    return class_head(fit_head(design, rows.targets, penalty, weights=weights, tolerance=1e-7))
