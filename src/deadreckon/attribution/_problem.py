"""Training rows as the design of a linear head, and that head's penalty."""

from dataclasses import dataclass

import numpy as np

from deadreckon._base.errors import InputError, MissingError, TooFewError, naming
from deadreckon._base.progress import track
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.head import check_classes, fit_head, losses, with_constant
from deadreckon.outputs import Outputs, Space, align, resolve_labels, task_of

PENALTIES = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03)
"""For rows whose mean squared length is one."""
TUNING_ROWS = 5_000
FEWEST_ROWS = 10


@dataclass(frozen=True)
class Problem:
    space: Space
    centre: Array
    scale: float
    rows: Array
    """The positions of the training rows that have a usable label."""
    design: Array
    targets: Array
    """One-hot rows, or outcomes less their mean."""
    offset: float
    penalty: float
    theta: Array

    @classmethod
    def of(cls, train: Outputs, *others: Outputs, rng: np.random.Generator) -> "Problem":
        """``others`` must be aligned to ``train``."""
        space = Space().fit(train, *others)
        if space.field == "scores":
            lacking = next((o for o in (train, *others) if o.embeddings is None and o.features is None), train)
            raise MissingError(lacking._about("Attribution needs embeddings, or the same features, in every file."))
        rows, targets, offset = _targets(train)
        points = space.points(train)[rows].astype(np.float64)
        centre = points.mean(axis=0)
        scale = float(np.sqrt(points.var(axis=0).sum())) or 1.0
        design = with_constant((points - centre) / scale)
        penalty = _tuned_penalty(design, targets, rng)
        return cls(space, centre, scale, rows, design, targets, offset, penalty, fit_head(design, targets, penalty))

    @property
    def regression(self) -> bool:
        return self.targets.shape[1] == 1

    def design_of(self, outputs: Outputs) -> Array:
        return with_constant((self.space.points(outputs) - self.centre) / self.scale)

    def predictions(self, outputs: Outputs) -> Array:
        """The head's class positions or values."""
        raw = self.design_of(outputs) @ self.theta
        return raw[:, 0] + self.offset if self.regression else raw.argmax(axis=1)

    def wanted(self, queries: Outputs) -> Array:
        """What a helpful row moves each query towards: its label, or without one the predicted class."""
        known = has_label(queries)
        if self.regression:
            if not known.all():
                raise MissingError(queries._about("For regression, each query needs its true value as a label."))
            return queries._require("labels")[:, None] - self.offset
        guess = queries.predictions if task_of(queries).predicts else self.predictions(queries)
        return _one_hot(
            guess if queries.labels is None else np.where(known, queries.labels, guess), self.theta.shape[1]
        )


def paired(train: Outputs, queries: Outputs) -> tuple[Outputs, Outputs]:
    """Both sides on the same columns. Where only one has the model's outputs, it says what the other's labels mean."""
    for side in (train, queries):
        side._require_task("Attribution", "classification", "regression", "embedding")
    if task_of(queries).predicts and not task_of(train).predicts:
        train = _labelled_like(train, queries)
    elif task_of(train).predicts and not task_of(queries).predicts:
        if not task_of(train).has_classes:
            raise MissingError(queries._about("For regression, the queries need the model's predictions. Add them."))
        queries = _labelled_like(queries, train)
    return train, align(queries, train)


def _labelled_like(bare: Outputs, modelled: Outputs) -> Outputs:
    if bare.labels is None:
        return bare
    with naming(bare.source or "The rows without scores"):
        if task_of(modelled).has_classes:
            names = np.where((bare.labels == -1) & (bare.label_names == ""), "-1", bare.label_names)
            labels, outside = resolve_labels(names, modelled.classes)
            return bare._evolve(classes=modelled.classes, labels=labels, _outside=outside)
        try:
            outcomes = np.array([*bare.classes, "nan", "-1"], np.float64)[bare.labels]
        except ValueError:
            raise InputError("the labels must be numbers, since the queries are a regressor's.") from None
    # The predictions of training rows are never read.
    return bare._evolve(task="regression", classes=(), labels=outcomes, _predictions=np.zeros(len(bare)))


def has_label(outputs: Outputs) -> Array:
    """Which rows have an outcome, or a class that the model knows."""
    return outputs.labelled if not task_of(outputs).has_classes or outputs.labels is None else outputs.labels >= 0


def _one_hot(labels: Array, classes: int) -> Array:
    return (labels[:, None] == np.arange(classes)).astype(np.float64)


def _targets(train: Outputs) -> tuple[Array, Array, float]:
    rows = np.flatnonzero(has_label(train))
    if len(rows) < FEWEST_ROWS:
        raise TooFewError(
            train._about(
                f"Attribution needs at least {FEWEST_ROWS} labelled training rows, and there are {len(rows)}. "
                "In a table, name the column with --label."
            )
        )
    labels = train._require("labels")[rows]
    if (labels == labels[0]).all():
        raise TooFewError(train._about("Every training row has the same label, so there is nothing to learn."))
    if not task_of(train).has_classes:
        return rows, labels[:, None].astype(np.float64) - labels.mean(), float(labels.mean())
    check_classes(labels)
    return rows, _one_hot(labels, len(train.classes)), 0.0


def _tuned_penalty(design: Array, targets: Array, rng: np.random.Generator) -> float:
    """Weaken the penalty for as long as the loss on held-out rows falls."""
    rows = rng.permutation(len(design))[:TUNING_ROWS]
    folds = [(np.setdiff1d(rows, out), out) for out in np.array_split(rows, 5)[:3]]
    fits: list[Array | None] = [None] * len(folds)
    best = PENALTIES[0]
    lowest = np.inf
    for penalty in track(PENALTIES, "Tuning the head"):
        loss = 0.0
        for at, (kept, out) in enumerate(folds):
            fits[at] = theta = fit_head(design[kept], targets[kept], penalty, start=fits[at], tolerance=1e-5)
            loss += losses(design[out] @ theta, targets[out]).sum()
        if loss >= lowest:
            break
        best = penalty
        lowest = loss
    return best
