"""Linear softmax heads, and folds to judge them on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from deadreckon import sampling
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.head import fit_head, with_constant
from deadreckon._numerics.softmax import log_softmax, softmax

FOLDS = 5


@saveable("adaptation.linear")
@dataclass(frozen=True)
class Linear:
    slopes: Array
    """(d, k)"""
    offsets: Array

    def logits(self, points: Array) -> Array:
        return points @ self.slopes.astype(points.dtype) + self.offsets.astype(points.dtype)

    def probs(self, points: Array) -> Array:
        return softmax(self.logits(points))

    def after(self, projection: Array) -> "Linear":
        """The same head for points that are not yet multiplied by ``projection``."""
        return Linear(projection @ self.slopes, self.offsets)


def fit_softmax(
    design: Array,
    labels: Array,
    classes: int,
    weights: Array,
    penalty: float,
    *,
    start: Array | None = None,
    tolerance: float = 1e-10,
) -> Array:
    """The (d, k) matrix that minimises the weighted sum of cross-entropies plus ``penalty`` times its squared norm."""
    targets = np.eye(classes)[labels]
    return fit_head(
        design, targets, 2 * penalty, weights=weights, start=start, tolerance=tolerance, free_constant=False
    )


def probe(points: Array, labels: Array, classes: int, strength: float = 1.0) -> Linear:
    """Ridge logistic regression that ignores the points' origin and unit. A class without rows gets little weight."""
    centre = points.mean(axis=0, dtype=np.float64)
    scale = float(np.sqrt(np.square(points - centre).sum(axis=1).mean())) or 1.0
    design = with_constant((points - centre) / scale)
    rows = len(labels)
    theta = fit_softmax(design, labels, classes, np.full(rows, 1 / rows), 0.01 * strength / rows, tolerance=1e-7)
    return Linear(theta[:-1] / scale, theta[-1] - centre @ theta[:-1] / scale)


def folds(labels: Array, count: int = FOLDS) -> list[Array]:
    """Masks of held-out rows. Each class's rows are dealt to the folds in turn."""
    return sampling.folds(len(labels), count, strata=labels)


def held_out_logits(fit: Callable[[Array, Array], Linear], points: Array, labels: Array) -> Array:
    """Each row's logits from a head that did not see it. A single row has to judge its own head."""
    if len(labels) < 2:
        return fit(points, labels).logits(points)
    parts = [(np.flatnonzero(out), fit(points[~out], labels[~out]).logits(points[out])) for out in folds(labels)]
    rows, logits = (np.concatenate(side) for side in zip(*parts, strict=True))
    return logits[np.argsort(rows)]


def merit(logits: Array, labels: Array, groups: Array | None = None) -> tuple[float, float]:
    """Accuracy, or the worst group's, and the log-likelihood to settle ties."""
    right = logits.argmax(axis=1) == labels
    accuracy = right.mean() if groups is None else (np.bincount(groups, right) / np.bincount(groups)).min()
    return float(accuracy), float(log_softmax(logits)[np.arange(len(labels)), labels].mean())


def group_codes(groups: Array, labels: Array) -> Array:
    """A number from 0 up for each combination of a class with group attributes."""
    cells = np.column_stack([groups.astype(str), labels.astype(str)])
    return np.unique(cells, axis=0, return_inverse=True)[1].ravel()
