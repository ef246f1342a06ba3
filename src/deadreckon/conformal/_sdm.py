"""The similarity-distance-magnitude activation and estimator."""

import copy
import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import OptionError, TooFewError, check_fraction
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.adam import Adam
from deadreckon._numerics.arrays import Array, Seed, as_floats
from deadreckon._numerics.blocks import PRODUCT_CELLS, row_blocks
from deadreckon._numerics.neighbours import squared_distances
from deadreckon._numerics.softmax import softmax_block
from deadreckon.conformal._sdm_rescaling import Rescaler
from deadreckon.outputs import Outputs, Schema, align, drawn_rows
from deadreckon.shift import known_rows

BATCH = 50
MOST_ROWS = 10_000


def sdm_activation(logits: Any, similarity: Any, distance: Any) -> Array:
    """A softmax in base 2 + ``similarity``, of the logits times the ``distance`` quantile. Schmaltz 2025.

    >>> dr.conformal.sdm_activation([[1, 0]], [2], [1])
    array([[0.8, 0.2]])
    """
    sharpness = as_floats(distance, "distance", ndim=(1,)) * np.log(2 + as_floats(similarity, "similarity", ndim=(1,)))
    return softmax_block(as_floats(logits, "logits", ndim=(2,)) * sharpness[:, None])


@dataclass(frozen=True)
class SDMResult:
    predictions: Array
    """The adaptor's, which can differ from the model's."""
    probs: Array
    similarity: Array
    """How many of the nearest training rows in a run were rightly given this row's prediction."""
    distance: Array
    """1 for a row nearer to the training rows than any calibration row, and 0 for one further than all."""
    accepted: Array


class SDM(Fitted):
    """Trains a linear adaptor on frozen embeddings, and accepts rows in the region where every class was accurate.

    Half of the reference trains the adaptor and half finds the region, in which each class's rows had at least
    ``accuracy``. The search has no finite-sample correction, so this is no guarantee. Schmaltz 2025. The defaults
    are lighter than the paper's 1,000 dimensions, 200 epochs at 1e-5 and 10 splits, and its band for sample size is
    left out. ``rescale`` adds the learned rescaling of the earlier paper, and finds the region on its outputs.
    """

    def __init__(
        self,
        *,
        accuracy: float = 0.95,
        width: int = 128,
        epochs: int = 100,
        rate: float = 1e-2,
        splits: int = 1,
        rescale: bool = False,
        rng: Seed = 0,
    ) -> None:
        if min(width, epochs, splits) < 1 or not rate > 0:
            raise OptionError("width, epochs and splits must be at least 1, and rate above 0.")
        self.accuracy = check_fraction("accuracy", accuracy)
        self.width = width
        self.epochs = epochs
        self.rate = rate
        self.splits = splits
        self.rescale = rescale
        self.rng = rng

    def fit(self, reference: Outputs) -> Self:
        reference = known_rows(reference)
        rng = np.random.default_rng(self.rng)
        if len(reference) < 4:
            raise TooFewError(reference._about("SDM needs at least four labelled rows."))
        reference = reference.take(drawn_rows(reference, MOST_ROWS, rng, by_labels=True))
        x = reference._require("embeddings", "SDM").astype(np.float64)
        labels = reference._require("labels")
        self.schema_ = Schema.of(reference)
        self.centre_ = x.mean()
        self.scale_ = max(x.std(), 1e-12)
        x = (x - self.centre_) / self.scale_
        best = math.inf
        for _ in range(self.splits):
            train, held = np.array_split(rng.permutation(len(x)), 2)
            adaptor = Adaptor(x.shape[1], self.width, len(reference.classes), rng)
            optimiser = Adam(adaptor.weights, self.rate)
            run = np.full(len(train), math.e - 2)
            quantile = np.ones(len(train))
            for _ in progress.track(range(self.epochs), "Training the SDM adaptor"):
                for batch in np.array_split(rng.permutation(len(train)), math.ceil(len(train) / BATCH)):
                    rows = train[batch]
                    optimiser.step(adaptor.gradients(x[rows], labels[rows], run[batch], quantile[batch]))
                run, quantile = adaptor.remember(x[train], labels[train])
                seen = adaptor.read(x[held], labels[held])
                if (loss := _balanced_loss(*seen[1:3], labels[held])) < best:
                    best = loss
                    self.adaptor_ = copy.deepcopy(adaptor)
                    calibration = (*seen[:3], labels[held])
        self.rescaler_ = Rescaler(*calibration) if self.rescale else None
        self.least_similarity_, self.thresholds_ = region(*self._final(*calibration[:3]), calibration[3], self.accuracy)
        return self

    def predict(self, outputs: Outputs) -> SDMResult:
        x = align(outputs, self.schema_)._require("embeddings", "SDM").astype(np.float64)
        predicted, probs, run, quantile = self.adaptor_.read((x - self.centre_) / self.scale_)
        probs, support = self._final(predicted, probs, run)
        sets = probs >= self.thresholds_
        alone = sets[np.arange(len(sets)), predicted] & (sets.sum(axis=1) == 1)
        return SDMResult(predicted, probs, run, quantile, alone & (support >= self.least_similarity_))

    def _final(self, predicted: Array, probs: Array, run: Array) -> tuple[Array, Array]:
        """The probabilities and the rescaled similarities that the region is drawn on."""
        return (
            (probs, _rescaled(predicted, probs, run))
            if self.rescaler_ is None
            else self.rescaler_(predicted, probs, run)
        )


class Adaptor:
    def __init__(self, inputs: int, width: int, classes: int, rng: np.random.Generator) -> None:
        shapes = ((inputs, width), (width, classes))
        self.weights = [rng.uniform(-1, 1, shape) / math.sqrt(shape[0]) for shape in shapes] + [np.zeros(classes)]

    def forward(self, x: Array) -> tuple[Array, Array]:
        hidden = x @ self.weights[0]
        return hidden, hidden @ self.weights[1] + self.weights[2]

    def gradients(self, x: Array, labels: Array, run: Array, quantile: Array) -> list[Array]:
        """Of the mean log loss in base 2 + ``run``."""
        hidden, logits = self.forward(x)
        errors = sdm_activation(logits, run, quantile)
        errors[np.arange(len(x)), labels] -= 1
        errors *= quantile[:, None] / len(x)
        return [x.T @ (errors @ self.weights[1].T), hidden.T @ errors, errors.sum(axis=0)]

    def remember(self, x: Array, labels: Array) -> tuple[Array, Array]:
        """Keep the training rows, and give their similarities and distance quantiles among themselves."""
        self.bank, logits = self.forward(x)
        predicted = logits.argmax(axis=1)
        self.support = np.where(predicted == labels, predicted, -1)
        run, nearest = similarity(self.bank, predicted, self.bank, self.support, skip_self=True)
        self._keep_distances(nearest, run, labels)
        return run, self._quantiles(nearest)

    def read(self, x: Array, labels: Array | None = None) -> tuple[Array, Array, Array, Array]:
        """Predictions, probabilities, similarities and distance quantiles. Labelled rows set the usual distances."""
        hidden, logits = self.forward(x)
        predicted = logits.argmax(axis=1)
        run, nearest = similarity(hidden, predicted, self.bank, self.support)
        if labels is not None:
            self._keep_distances(nearest, run, labels)
        quantile = self._quantiles(nearest)
        return predicted, sdm_activation(logits, run, quantile), run, quantile

    def _keep_distances(self, nearest: Array, run: Array, labels: Array) -> None:
        self.usual = [np.sort(nearest[(labels == at) & (run > 0)]) for at in range(len(self.weights[2]))]

    def _quantiles(self, nearest: Array) -> Array:
        return np.min([(len(u) - np.searchsorted(u, nearest)) / max(len(u), 1) for u in self.usual], axis=0)


def similarity(
    points: Array, predicted: Array, bank: Array, support: Array, skip_self: bool = False
) -> tuple[Array, Array]:
    """How many bank rows are nearer than the nearest one that fails to support the prediction; the least distance."""
    run = np.empty(len(points), int)
    nearest = np.empty(len(points))
    for block in row_blocks(len(points), len(bank), PRODUCT_CELLS // 4):
        squares = squared_distances(points[block], bank)
        if skip_self:
            squares[np.arange(len(squares)), np.arange(block.start, block.stop)] = np.inf
        barrier = np.where(support == predicted[block, None], np.inf, squares).min(axis=1, keepdims=True)
        run[block] = (squares < barrier).sum(axis=1)
        nearest[block] = np.sqrt(squares.min(axis=1))
    return run, nearest


def region(probs: Array, rescaled: Array, labels: Array, accuracy: float) -> tuple[float, Array]:
    """The least rescaled similarity above which every class's threshold reaches ``accuracy``, and those thresholds."""
    true = probs[np.arange(len(labels)), labels]
    order = np.argsort(true)
    by_class = [(true[rows], rescaled[rows]) for rows in (order[labels[order] == at] for at in range(probs.shape[1]))]
    for least in np.unique(rescaled[rescaled >= 1]):
        thresholds = []
        for values, theirs in by_class:
            kept = values[theirs >= least]
            if not len(kept) or (threshold := kept[int((1 - accuracy) * len(kept) + 1e-9)]) < accuracy:
                break
            thresholds.append(threshold)
        else:
            return float(least), np.array(thresholds)
    return math.inf, np.ones(probs.shape[1])


def _rescaled(predicted: Array, probs: Array, run: Array) -> Array:
    return np.minimum(run, (2 + run) ** probs[np.arange(len(predicted)), predicted])


def _balanced_loss(probs: Array, run: Array, labels: Array) -> float:
    losses = -np.log(np.maximum(probs[np.arange(len(labels)), labels], 1e-300)) / np.log(2 + run)
    return float(np.average(losses, weights=1 / np.bincount(labels)[labels]))
