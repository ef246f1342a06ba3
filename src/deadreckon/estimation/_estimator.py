"""What every estimator of accuracy shares."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from deadreckon._base.errors import TooLargeError
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array
from deadreckon.calibration import Temperature
from deadreckon.outputs import Outputs, align

if TYPE_CHECKING:
    from deadreckon.estimation._consulted import EstimatorResults

ESTIMATORS: dict[str, type["Consulted"]] = {}
"""Every subclass of ``Consulted`` that has a name of its own."""
MOST_CLASSES = 300
"""Above this, the ``subsample`` rows are too few a class for exact transport or a map for each class."""


@dataclass(frozen=True)
class Scaled:
    """Outputs with their temperature-scaled probabilities, so that several estimators can share the work."""

    outputs: Outputs
    calibrator: Temperature

    @cached_property
    def probs(self) -> Array:
        return self.calibrator.predict(self.outputs)

    @cached_property
    def confidence(self) -> Array:
        return chosen(self.probs, self.outputs.predictions)

    @cached_property
    def right(self) -> Array:
        return self.outputs.predictions == self.outputs._require("labels")

    @cached_property
    def priors(self) -> Array:
        labels = self.outputs._require("labels")
        return np.bincount(labels[labels >= 0], minlength=len(self.outputs.classes)) / (labels >= 0).sum()


class Consulted(ABC):
    """What the default estimate can ask for an accuracy."""

    _name: ClassVar[str]
    _title: ClassVar[str]
    _always_shown: ClassVar[bool] = True
    """Whether a report gives its figure even when it has no vote."""

    def __init_subclass__(cls) -> None:
        if "_name" in vars(cls):
            ESTIMATORS[cls._name] = cls

    @classmethod
    @abstractmethod
    def _consult(cls, results: "EstimatorResults") -> float:
        """The accuracy of the target at hand. An ``InputError`` says why there is none."""


class Estimator(Fitted, Consulted):
    _scores_only: ClassVar[bool] = False
    """Whether it is cheap enough for all the working rows. The others see the ``subsample`` ones."""
    _slow_with_many_classes: ClassVar[bool] = False

    def fit(self, reference: Outputs) -> Self:
        """Learn from labelled rows that the model was not trained on."""
        reference = reference._labelled_rows("Estimating accuracy")
        return self._fitted_on(Scaled(reference, Temperature().fit(reference)))

    def estimate(self, target: Outputs) -> float:
        """The accuracy of the target's predictions. Its labels are never read."""
        return self._of(Scaled(align(target, self.calibrator_.schema_), self.calibrator_))

    @classmethod
    def _consult(cls, results: "EstimatorResults") -> float:
        cls._check_classes(results)
        return results.fitted.get(cls, results.evidence.subsample)._of(
            results.target if cls._scores_only else results.subsample
        )

    @classmethod
    def _check_classes(cls, results: "EstimatorResults") -> None:
        if cls._slow_with_many_classes and len(results.evidence.target.classes) > MOST_CLASSES:
            raise TooLargeError(f"it is slow above {MOST_CLASSES} classes. Run it alone from dr.estimation.")

    def _fitted_on(self, reference: Scaled) -> Self:
        self.calibrator_ = reference.calibrator
        self.accuracy_ = float(reference.right.mean())
        self._fit(reference)
        return self

    def _of(self, target: Scaled) -> float:
        return float(np.clip(self._estimate(target), 0, 1))

    @abstractmethod
    def _fit(self, reference: Scaled) -> None: ...

    @abstractmethod
    def _estimate(self, target: Scaled) -> float: ...


def chosen(probs: Array, predictions: Array) -> Array:
    return probs[np.arange(len(probs)), predictions].astype(np.float64)


@dataclass(frozen=True)
class Threshold:
    """A cut that a given share of scores passes. Scores tied with it get the credit that makes the share exact."""

    at: float
    credit: float

    @classmethod
    def passing(cls, share: float, scores: Array, mass: Array | None = None) -> "Threshold":
        if share >= 1:  # Without a single error, no score is known to be too low; the lowest seen is the best guess.
            return cls(float(scores.min()), 1.0)
        mass = np.ones(len(scores)) if mass is None else mass
        at = float(np.quantile(scores, min(1.0, 1 - share + 1e-12), weights=mass, method="inverted_cdf"))
        above, tied = (cls(at, credit).share(scores, mass) for credit in (0, 1))
        return cls(at, (share - above) / (tied - above))

    def share(self, scores: Array, mass: Array | None = None) -> float:
        tied = np.isclose(scores, self.at, rtol=1e-7, atol=0)
        return float(np.average(np.where(tied, self.credit, scores > self.at), weights=mass))
