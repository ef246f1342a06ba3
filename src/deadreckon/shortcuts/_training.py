"""What a head is refitted to, and how its settings are chosen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.adaptation import GroupHead, Linear
from deadreckon.sampling import folds

FOLDS = 3
SMALLEST_GROUP = 5
"""A smaller group is weighted as if it had this many rows, so that no single row steers the head."""


@dataclass(frozen=True)
class Training:
    """Labelled points, centred and of unit spread. A group is one class with one value of each attribute."""

    points: Array
    labels: Array
    attributes: Array
    """(n, a) codes. Without attributes, the groups are the classes."""
    logits: Array
    """The model's own."""
    wrong: Array
    in_reference: Array
    units: Array

    def take(self, rows: Array) -> "Training":
        return Training(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def classes(self) -> int:
        return self.logits.shape[1]

    @property
    def targets(self) -> Array:
        return np.eye(self.classes)[self.labels]

    @cached_property
    def groups(self) -> Array:
        return np.unique(np.column_stack([self.labels, self.attributes]), axis=0, return_inverse=True)[1].ravel()

    @property
    def owners(self) -> Array:
        """The class of each group."""
        return self.labels[np.unique(self.groups, return_index=True)[1]]

    @property
    def sizes(self) -> Array:
        return np.maximum(np.bincount(self.groups), SMALLEST_GROUP)

    @property
    def unusual(self) -> Array:
        """Which rows are outside the largest group of their class."""
        counts = np.bincount(self.groups)
        owners = self.owners
        largest = [np.argmax(np.where(owners == label, counts, -1)) for label in range(self.classes)]
        return self.groups != np.array(largest)[self.labels]

    def held_out(self) -> list[Array]:
        """Folds of the reference's rows. The model was trained on the others, so they cannot judge a head."""
        own = self.in_reference
        masks = []
        for out in folds(int(own.sum()), FOLDS, strata=self.groups[own], units=self.units[own]):
            masks.append(np.zeros(len(own), bool))
            masks[-1][own] = out
        return masks


def class_head(theta: Array) -> GroupHead:
    """From (d + 1, classes) coefficients, the constant last."""
    return GroupHead(Linear(theta[:-1], theta[-1]), np.arange(theta.shape[1]))


def best_setting(training: Training, fit_each: Callable[[Training], Sequence[GroupHead]]) -> int:
    """The position of the head that does best on held-out reference rows."""
    rows = []
    hits = []
    for out in training.held_out():
        heads = fit_each(training.take(~out))
        points = training.points[out]
        rows.append(np.flatnonzero(out))
        hits.append([head.probs(points, training.classes).argmax(axis=1) == training.labels[out] for head in heads])
    judged = training.take(np.concatenate(rows))
    return int(np.argmax([_merit(judged, right) for right in np.hstack(hits)]))


def _merit(judged: Training, right: Array) -> float:
    """Group-balanced accuracy plus the worse side's, where small groups are pooled: their minimum is mostly noise."""
    weights = 1 / judged.sizes[judged.groups]
    unusual = judged.unusual
    sides = (unusual, ~unusual) if unusual.any() else [judged.labels == label for label in np.unique(judged.labels)]
    worst = min(np.average(right[side], weights=weights[side]) for side in sides)
    return float(np.average(right, weights=weights) + worst)
