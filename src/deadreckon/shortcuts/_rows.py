"""The labelled rows that shortcuts are found on and that heads are refitted to."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from deadreckon._base.errors import MismatchError, MissingError
from deadreckon._numerics.arrays import Array
from deadreckon.outputs import Outputs, Space, align, canonical_order, check_outputs, shareable_space
from deadreckon.sampling import folds


def usable_positions(outputs: Outputs, purpose: str, most: int, rng: np.random.Generator) -> Array:
    """At most ``most`` rows whose label is a class of the model, in an order that ignores the file's."""
    outputs._require_task(purpose, "classification")
    outputs._labelled_rows(purpose)
    order = canonical_order(outputs, by_labels=True)
    order = order[outputs._require("labels")[order] >= 0]
    if not len(order):
        raise MismatchError(outputs._about("no label is one of the model's classes. Check the class names."))
    return order[rng.permutation(len(order))[:most]]


@dataclass(frozen=True)
class Rows:
    """The reference's rows, then any training rows. Only the reference's show how often the model errs."""

    parts: tuple[Outputs, ...]
    positions: Array
    """Of the reference's rows in the reference as it was given."""
    space: Space
    points: Array
    labels: Array
    predictions: Array

    @classmethod
    def of(cls, reference: Outputs, train: Outputs | None, purpose: str, most: int, rng: np.random.Generator) -> Self:
        check_outputs(reference=reference, train=train)
        positions = usable_positions(reference, purpose, most, rng)
        parts = [reference.take(positions)]
        if train is not None:
            train = align(train, reference)
            parts.append(train.take(usable_positions(train, purpose, most, rng)))
        space = shareable_space(*parts)
        if space.field == "scores":
            where = "" if train is None else ", in the training rows too"
            raise MissingError(
                reference._about(f"{purpose} needs embeddings or features{where}. `collect` saves them.")
            )
        points = [space.points(part).astype(np.float64) for part in parts]
        if train is not None and _mostly_among(*points):
            raise MismatchError(reference._about("most of its rows are among the training rows. Give held-out rows."))
        return cls(
            tuple(parts),
            positions,
            space,
            np.concatenate(points),
            np.concatenate([part._require("labels") for part in parts]),
            np.concatenate([part.predictions for part in parts]),
        )

    @property
    def reference(self) -> Outputs:
        return self.parts[0]

    @property
    def in_reference(self) -> Array:
        return np.arange(len(self.labels)) < len(self.reference)

    def held_out(self, count: int, strata: Array) -> list[Array]:
        """Masks that deal the reference's rows to folds, by whole units. Training rows are in none."""
        padding = (0, len(self.labels) - len(self.reference))
        dealt = folds(len(self.reference), count, strata=strata[self.in_reference], units=self.reference.units)
        return [np.pad(out, padding) for out in dealt]


def _mostly_among(reference: Array, train: Array) -> bool:
    """Rows that repeat within the reference are left out: with a few discrete columns, they repeat everywhere."""
    counts = Counter(row.tobytes() for row in reference)
    trained = {row.tobytes() for row in train}
    shared = sum(count == 1 and row in trained for row, count in counts.items())
    return shared > len(reference) / 2


def principal_axes(points: Array, count: int) -> tuple[Array, Array]:
    """The centre, and at most ``count`` leading axes as columns, without those along which nothing varies."""
    centre = points.mean(axis=0)
    centred = points - centre
    variances, axes = np.linalg.eigh(centred.T @ centred)
    axes = axes[:, variances > 1e-9 * variances[-1]][:, ::-1][:, :count]
    return centre, axes * np.sign(np.sum((centred @ axes) ** 3, axis=0) + 1e-300)
