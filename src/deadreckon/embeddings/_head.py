"""An uncertainty for the embeddings of a frozen encoder (Kirchhof, Collier, Oh, Kasneci 2024)."""

import math
import zlib
from typing import Any, Self

import numpy as np
from scipy.special import expit

from deadreckon._base.errors import TooFewError
from deadreckon._base.progress import track
from deadreckon._base.saveable import Attributes, migration, saveable
from deadreckon._numerics.adam import Adam
from deadreckon._numerics.arrays import Array, Seed, as_floats, same_rows, unit_rows
from deadreckon._numerics.blocks import PRODUCT_CELLS, row_blocks
from deadreckon._numerics.neighbours import most_similar
from deadreckon._numerics.softmax import log_odds
from deadreckon._numerics.summaries import group_centres
from deadreckon.embeddings._inputs import (
    as_outputs,
    centre_and_spread,
    check_count,
    directions,
    label_codes,
    label_names,
    matrix,
    relevant,
    some_rows,
)
from deadreckon.embeddings._perceptron import backward, forward, new_perceptron
from deadreckon.embeddings._stored import Stored
from deadreckon.outputs import Outputs
from deadreckon.sampling import folds

MARGIN = 0.1
BATCH = 256
EPOCHS = 50
RATE = 2e-3
FEWEST_ROWS = 20
ANCHORS = 5000
NEIGHBOURS = 10
FOLDS = 5
SMALLEST_CLASS = 13
"""It leaves ten rows for a centre when one fold is held out."""


@saveable("embeddings.head")
class UncertaintyHead(Stored):
    """Predicts from an embedding alone how its loss would rank. Only the order of the values has a meaning.

    A perceptron with two layers of ``hidden`` units learns the paper's ranking loss on pairs of reference rows. Our
    variant adds the distance to the nearest class over that to the next, measured to centres of ten or more reference
    rows. Without large classes, it adds the distance to the nearest centre. Both parts are standardised on the
    reference. ``distance=False`` leaves the paper's predictor alone. The reference must not
    be data that the model was trained on, where every loss is near zero. A head that saw few classes may not carry
    over to new ones.

    >>> x = np.random.default_rng(0).normal(size=(500, 4))
    >>> head = dr.embeddings.UncertaintyHead(distance=False).fit(x, losses=x[:, 0])
    >>> head.predict([[1, 0, 0, 0], [-1, 0, 0, 0], [0, 0, 0, 0]]).argsort()
    array([1, 2, 0])
    """

    def __init__(self, *, hidden: int = 128, distance: bool = True, rng: Seed = 0) -> None:
        self.hidden = check_count("hidden", hidden)
        self.distance = distance
        self.rng = rng

    def fit(self, reference: Any, *, losses: Any = None) -> Self:
        """Learn from labelled ``Outputs``, or from embeddings and a loss of your own for each.

        The loss is the cross-entropy of a classifier, the absolute error of a regressor or, with only embeddings and
        labels, the weight of other labels among a row's neighbours.
        """
        outputs = as_outputs(reference, "reference")
        if losses is None:
            outputs = outputs._labelled_rows("Fitting an uncertainty head")
        x = matrix(outputs, "reference")
        if len(x) < FEWEST_ROWS:
            raise TooFewError(
                f"An uncertainty head needs at least {FEWEST_ROWS} labelled rows, and there are {len(x)}."
            )
        targets = _losses(outputs) if losses is None else as_floats(losses, "losses", ndim=(1,))
        same_rows(reference=x, losses=targets)
        if targets.min() == targets.max():
            raise TooFewError("Every reference row has the same loss, so there is nothing to learn. Add harder rows.")
        rng = np.random.default_rng(self.rng)
        self.centre_ = x.mean(axis=0, dtype=np.float64)
        self.scale_ = math.sqrt(x.var(axis=0, dtype=np.float64).mean()) or 1.0
        self.layers_ = _train(self._inputs(x), targets, self.hidden, rng)
        rows = some_rows(len(x), ANCHORS, rng)
        kept = x[rows]
        classes = _large_classes(outputs, rows)
        self.neighbours_ = 1
        self.seen_ = checksums(directions(outputs, "reference"))
        # A row lies nearer to a centre that it is part of, so the usual distance is taken from other rows' centres.
        parts = []
        for held in folds(len(kept), FOLDS, strata=classes):
            self._keep_centres(kept[~held], classes[~held])
            parts.append(self._parts(kept[held]))
        self.standards_ = [centre_and_spread(np.concatenate(part)) for part in zip(*parts, strict=True)]
        self._keep_centres(kept, classes)
        return self

    def predict(self, embeddings: Any) -> Array:
        """(n,) uncertainties, near 0 for a typical reference row. Larger means less trust."""
        x = matrix(embeddings, "embeddings", len(self.centre_))
        result = np.zeros(len(x))
        for block in row_blocks(len(x), max(ANCHORS, x.shape[1]), PRODUCT_CELLS):
            for part, (centre, spread) in zip(self._parts(x[block]), self.standards_, strict=True):
                result[block] += (part - centre) / spread / len(self.standards_)
        return result

    def _keep_centres(self, x: Array, classes: Array) -> None:
        self.anchors_: Array | None = None
        self.class_starts_: Array | None = None
        """Where each class's centres begin, if there are several classes."""
        if self.distance:
            centres = [group_centres(unit_rows(x[classes == at])) for at in np.unique(classes[classes >= 0])]
            self.anchors_ = unit_rows(np.concatenate(centres)).astype(np.float32)
            if len(centres) > 1:
                self.class_starts_ = np.cumsum([0, *map(len, centres[:-1])])

    def _inputs(self, x: Array) -> Array:
        return ((x - self.centre_) / self.scale_).astype(np.float32)

    def _parts(self, x: Array) -> list[Array]:
        # The softplus of training keeps the order, and is left out here because it saturates into ties.
        parts = [forward(self.layers_, self._inputs(x))[-1][:, 0]]
        if self.anchors_ is not None and self.class_starts_ is not None:
            cosines = np.maximum.reduceat(unit_rows(x).astype(np.float32) @ self.anchors_.T, self.class_starts_, axis=1)
            nearest, second = np.sqrt(np.maximum(np.partition(1 - cosines, 1, axis=1)[:, :2], 1e-9)).T
            parts.append(nearest / second)
        elif self.anchors_ is not None:
            cosines = most_similar(unit_rows(x).astype(np.float32), self.anchors_, self.neighbours_)[1]
            parts.append(1 - cosines.mean(axis=1))
        return parts


@migration("embeddings.head", to_version=2)
def _with_neighbours(head: Attributes) -> Attributes:
    """Version 1 kept rows, and took the mean distance to ten of them."""
    rows = head["anchors_"]
    return head | {"neighbours_": 10, "class_starts_": None, "seen_": checksums(() if rows is None else rows)}


def checksums(rows: Any) -> Array:
    """They tell a row that was seen before, and are too short to read one from."""
    return np.unique(np.array([zlib.crc32(row.tobytes()) for row in rows], np.int64))


def _large_classes(reference: Outputs, rows: Array) -> Array:
    """Each row's class, or -1 in a class too small for a centre. If most rows are in such, all count as one class."""
    together = np.zeros(len(rows), int)
    if reference.labels is None or reference.task == "regression" or not reference.labelled.all():
        return together
    _, codes, counts = np.unique(reference.labels[rows], return_inverse=True, return_counts=True)
    is_large = (counts >= SMALLEST_CLASS)[codes]
    return np.where(is_large, codes, -1) if is_large.mean() >= 0.5 else together


def _losses(reference: Outputs) -> Array:
    """Anything that orders the rows as their loss does."""
    labels = reference._require("labels")
    if reference.task == "regression":
        return np.abs(reference.predictions - labels)
    if reference.task == "classification":
        return np.where(labels < 0, np.inf, -log_odds(reference._as_logits(), np.maximum(labels, 0)))
    x = directions(reference, "reference")
    names = label_names(reference)
    codes = label_codes(names, names)
    found = most_similar(x, x, 5 * NEIGHBOURS, skip_self=True)[0]
    return ~relevant(codes, codes[found]) @ (1 / np.arange(1, found.shape[1] + 1))


def ranking_loss(outputs: Array, losses: Array) -> tuple[float, Array]:
    """The mean hinge over consecutive pairs, and its gradient before the softplus. A tied pair teaches nothing."""
    u = np.logaddexp(0, outputs)
    sign = (losses[::2] > losses[1::2]).astype(u.dtype) - (losses[::2] < losses[1::2])
    hinge = np.maximum(0, MARGIN - sign * (u[::2] - u[1::2]))
    slope = -sign * (hinge > 0) / len(sign)
    return float(hinge.mean()), np.column_stack([slope, -slope]).ravel() * expit(outputs)


def _train(x: Array, losses: Array, hidden: int, rng: np.random.Generator) -> list[Array]:
    layers = new_perceptron([x.shape[1], hidden, hidden, 1], rng)
    optimiser = Adam(layers, RATE, betas=(0.8, 0.95), decay=1e-4)
    steps = int(np.clip(EPOCHS * len(x) / BATCH, 200, 10_000))
    for step in track(range(steps), "Training the head"):
        rows = rng.integers(len(x), size=BATCH)
        values = forward(layers, x[rows])
        slope = ranking_loss(values[-1][:, 0], losses[rows])[1]
        optimiser.rate = RATE * (1 + math.cos(math.pi * step / steps)) / 2
        optimiser.step(backward(layers, values, slope[:, None]))
    return layers
