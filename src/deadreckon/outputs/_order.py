"""An order of rows that depends on their content alone, so that seeded draws ignore the order of a file."""

import math

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.outputs._outputs import Outputs
from deadreckon.outputs.tasks import task_of


def canonical_order(outputs: Outputs, *, by_labels: bool = False) -> Array:
    """Positions sorted by confidence or predicted value, with ties settled by the rows' other numbers."""
    keys, last = task_of(outputs).sort_keys(outputs)
    for points in (outputs.embeddings, outputs.features):
        if points is not None:
            filled = points
            if points is outputs.features and (gaps := np.isnan(points)).any():
                filled = np.where(gaps, np.pi, points)
            keys.append(np.einsum("ij,j->i", filled, np.sqrt(np.arange(2, 2 + points.shape[1], dtype=points.dtype))))
    keys += last
    if by_labels and outputs.labels is not None:
        labels = outputs.labels
        # A label of several numbers is sorted by their sum, which does not depend on the order of the classes.
        keys.append(labels if labels.ndim == 1 else labels.sum(axis=tuple(range(1, labels.ndim))))
    return np.lexsort(keys[::-1])


def drawn_rows(outputs: Outputs, count: int, rng: np.random.Generator, *, by_labels: bool = False) -> Array:
    """The positions of at most ``count`` random rows, in random order."""
    order = canonical_order(outputs, by_labels=by_labels)
    return order[rng.choice(len(order), min(count, len(order)), replace=False)]


def working_rows(outputs: Outputs) -> int:
    """How many rows a method that is linear in the rows works on. More would cost time and change little."""
    width = len(outputs.classes) if outputs._probs is None else math.prod(outputs._probs.shape[1:])
    return int(np.clip(2**24 // max(1, width), 5_000, 100_000))


def geometry_rows(outputs: Outputs) -> int:
    """How many rows a method that measures distances or covariances works on."""
    points = outputs.features if outputs.embeddings is None else outputs.embeddings
    width = len(outputs.classes) + (0 if points is None else points.shape[1])
    return int(np.clip(2**21 // max(1, width), 5_000, 10_000))
