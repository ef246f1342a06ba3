"""A threshold for each label of a multi-label model."""

import numpy as np

from deadreckon._numerics.arrays import Array

FEWEST_POSITIVES = 10


def label_thresholds(probs: Array, labels: Array, weights: Array) -> Array:
    """(k,) the thresholds with the best F1. A label with under ten true rows gets the best one for all labels."""
    shared = _best(probs.ravel(), labels.ravel(), np.repeat(weights, probs.shape[1]))
    columns = zip(probs.T, labels.T, strict=True)
    return np.array([_best(p, true, weights) if true.sum() >= FEWEST_POSITIVES else shared for p, true in columns])


def _best(scores: Array, true: Array, weights: Array) -> float:
    """Halfway between the last score that is predicted and the next."""
    levels, where = np.unique(-scores.astype(np.float64), return_inverse=True)
    hits, predicted = (np.bincount(where, part).cumsum() for part in (weights * true, weights))
    best = int(np.argmax(hits / np.maximum(predicted + hits[-1], 1e-300)))
    middle = -(levels[best] + np.append(levels, 0)[best + 1]) / 2
    return float(f"{np.clip(middle, 1e-6, 0.9999):.4g}")
