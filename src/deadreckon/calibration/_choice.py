"""Choosing a calibrator on held-out rows."""

import numpy as np

from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.softmax import log_odds, softmax
from deadreckon.calibration._calibrator import Calibrator, held_out_losses
from deadreckon.calibration._one_against_rest import Isotonic, Platt
from deadreckon.calibration._scaling import BiasCorrectedTemperature, Vector
from deadreckon.calibration._temperature import Temperature
from deadreckon.sampling import deal

FOLDS = 5
ROWS_PER_CLASS = 30
CANDIDATES: dict[str, type[Calibrator]] = {
    "temperature": Temperature,
    "bias_corrected": BiasCorrectedTemperature,
    "vector": Vector,
    "platt": Platt,
    "isotonic": Isotonic,
}


@saveable("calibration.cross_validated")
class CrossValidated(Calibrator):
    """The simplest calibrator whose five-fold log loss is within one standard error of the best.

    ``name_`` is the choice, ``best_`` the calibrator refitted on all rows, and ``losses_`` the held-out log loss
    of each, with ``"none"`` for the scores as given. Under 30 rows a class, only temperature scaling is tried.
    """

    def __init__(self, *, rng: Seed = 0) -> None:
        self.rng = rng

    def _fit(self, logits: Array, labels: Array) -> None:
        names = list(CANDIDATES)[: None if len(labels) >= ROWS_PER_CLASS * logits.shape[1] else 1]
        self.name_ = names[0]
        self.losses_ = {"none": float(held_out_losses(softmax(logits), labels).mean())}
        if len(labels) >= FOLDS:
            folds = np.empty(len(labels), int)
            dealt = deal(len(labels), FOLDS, rng=np.random.default_rng(self.rng))
            folds[np.argsort(log_odds(logits, labels), kind="stable")] = dealt
            losses = {name: _held_out(CANDIDATES[name], logits, labels, folds) for name in names}
            self.losses_ |= {name: float(rows.mean()) for name, rows in losses.items()}
            best = losses[min(names, key=self.losses_.__getitem__)]
            gaps = {name: rows - best for name, rows in losses.items()}
            self.name_ = next(name for name, gap in gaps.items() if gap.mean() <= gap.std() / np.sqrt(len(gap)))
        self.best_ = CANDIDATES[self.name_]()
        self.best_.floor_ = self.floor_
        self.best_.schema_ = self.schema_
        self.best_._fit(logits, labels)

    def _probs(self, logits: Array) -> Array:
        return self.best_._probs(logits)


def _held_out(method: type[Calibrator], logits: Array, labels: Array, folds: Array) -> Array:
    losses = np.empty(len(labels))
    for held in (folds == fold for fold in range(FOLDS)):
        calibrator = method()
        calibrator._fit(logits[~held], labels[~held])
        losses[held] = held_out_losses(calibrator._probs(logits[held]), labels[held])
    return losses
