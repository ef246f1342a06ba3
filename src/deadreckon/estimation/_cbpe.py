"""Estimators that calibrate the scores and add up the expected hits."""

import numpy as np

from deadreckon._base.errors import MissingError, TooFewError
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.binning import bin_of, equal_mass_edges
from deadreckon._numerics.blocks import in_threads, map_rows
from deadreckon.calibration import isotonic
from deadreckon.estimation._estimator import Estimator, Scaled, chosen
from deadreckon.estimation._trees import Inputs, boosted
from deadreckon.metrics import auroc_interval
from deadreckon.outputs import drawn_rows
from deadreckon.sampling import folds

FOLDS = 10
CHECK_ROWS = 10_000
TREE_ROWS = 5_000


class CBPE(Estimator):
    """The mean probability of the predicted class, after an isotonic map of each class's score against the rest.

    As in NannyML, a class keeps its raw score unless the map lowers the calibration error on held-out rows; here
    those are ten folds of at most 10,000 rows. It assumes that calibration survives the shift.
    """

    _name = "cbpe"
    _title = "CBPE"
    _slow_with_many_classes = True

    def _fit(self, reference: Scaled) -> None:
        probs = reference.outputs.probs
        labels = reference.outputs._require("labels")
        self.classes_ = range(int(probs.shape[1] == 2), probs.shape[1])
        self.maps_ = in_threads(lambda c: _map(probs[:, c].astype(np.float64), labels == c), self.classes_)

    def _estimate(self, target: Scaled) -> float:
        probs = target.outputs.probs
        predictions = target.outputs.predictions

        def right(block: Array, predicted: Array) -> Array:
            columns = np.array(block[:, self.classes_.start :].T, np.float64, order="C")
            for column, knots in zip(columns, self.maps_, strict=True):
                if knots is not None:
                    column[:] = np.interp(column, *knots)
            if len(columns) == 1:
                return np.where(predicted == 1, columns[0], 1 - columns[0])
            return (chosen(columns.T, predicted) + 1e-30) / (columns.sum(axis=0) + len(columns) * 1e-30)

        return float(map_rows(right, probs, predictions, cells=8_192 * probs.shape[1]).mean())


def _map(scores: Array, hits: Array) -> tuple[Array, Array] | None:
    # The outcome rides in the lowest bit, so a plain sort will do. Among ties, hits come first.
    keys = np.sort(scores.view(np.uint64) << np.uint64(1) | ~hits)
    scores = (keys >> np.uint64(1)).view(np.float64)
    hits = keys & np.uint64(1) == 0
    some = slice(None, None, -(-len(scores) // CHECK_ROWS))
    return _steps(scores, hits) if _helps(scores[some], hits[some]) else None


def _steps(scores: Array, hits: Array) -> tuple[Array, Array]:
    """The knots of the isotonic fit to sorted rows. It never splits a run of one outcome, so it is fitted on runs."""
    edges = np.concatenate([[0], 1 + np.flatnonzero(hits[1:] != hits[:-1]), [len(hits)]])
    ends = np.column_stack([edges[:-1], edges[1:] - 1]).ravel()
    return isotonic(scores[ends], hits[ends], np.repeat(np.diff(edges) / 2, 2))


def _helps(scores: Array, hits: Array) -> bool:
    if min(hits.sum(), (~hits).sum()) < 2 or auroc_interval(hits, scores).value > 0.999:
        return False
    # Dealing each outcome's rows out in turn makes folds that are stratified and ignore the rows' order.
    mapped = np.empty(len(scores))
    for held in folds(len(hits), FOLDS, strata=hits):
        mapped[held] = np.interp(scores[held], *_steps(scores[~held], hits[~held]))
    errors = [np.abs(np.bincount(bin_of(p, equal_mass_edges(p, 10)), p - hits)).sum() for p in (mapped, scores)]
    return bool(errors[0] < errors[1])


class PAPE(Estimator):
    """Calibration refitted with each reference row weighted by how much its inputs resemble the target's.

    Boosted trees give both the cross-fitted density ratio and the calibration, on at most 5,000 rows a side. With
    more than two classes this variant calibrates the predicted class's score alone. It assumes that the target
    stays where the reference has rows. Białek, Kuberski, Perrakis, Bifet 2024.
    """

    _name = "pape"
    _title = "PAPE"
    _always_shown = False  # It has no vote, and loading its trees takes longer than a small audit.

    def __init__(self, *, rng: Seed = 0) -> None:
        self.rng = rng

    def _fit(self, reference: Scaled) -> None:
        outputs = reference.outputs
        if outputs.embeddings is None and outputs.features is None:
            raise MissingError("it needs embeddings or features.")
        rows = drawn_rows(outputs, TREE_ROWS, np.random.default_rng(self.rng), by_labels=True)
        self.inputs_ = Inputs().fit(some := outputs.take(rows), 24)
        self.points_ = self.inputs_.of(some)
        self.scores_ = _scores(reference)[rows]
        self.right_ = reference.right[rows]

    def _estimate(self, target: Scaled) -> float:
        rows = drawn_rows(target.outputs, TREE_ROWS, np.random.default_rng(self.rng))
        if min(len(rows), len(self.points_)) < 20:
            raise TooFewError("it needs 20 rows on each side.")
        points = np.concatenate([self.points_, self.inputs_.of(target.outputs.take(rows))])
        new = np.arange(len(points)) >= len(self.points_)
        chance = np.empty(len(points))
        for held in folds(len(points), 2):
            chance[held] = boosted(points[~held], new[~held]).predict_proba(points[held])[:, 1]
        weights = np.maximum(len(self.points_) / len(rows) * chance[~new] / np.maximum(1 - chance[~new], 0.05), 1e-3)
        calibration = boosted(self.scores_, self.right_.astype(float), weights=weights, leaves=4)
        return float(np.clip(calibration.predict(_scores(target)), 0, 1).mean())


def _scores(side: Scaled) -> Array:
    """Confidence, and for two classes which one was predicted: together they say what the positive score does."""
    two = len(side.outputs.classes) == 2
    return np.column_stack([side.confidence.astype(np.float32), two * side.outputs.predictions])
