"""A scikit-learn estimator behind a guard."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from deadreckon._numerics.arrays import Array
from deadreckon.models import collect
from deadreckon.outputs import find_names, text_of
from deadreckon.workflows.guard._decisions import Decisions

if TYPE_CHECKING:
    from deadreckon.workflows.guard._guard import Guard


class Guarded(BaseEstimator):
    """``fit`` calibrates a guard on held-out rows. The estimator is frozen, so a clone keeps what it learned."""

    def __init__(
        self,
        estimator: Any,
        fit_guard: Callable[..., "Guard"],
        coverage: float = 0.9,
        max_risk: float = 0.05,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.estimator = estimator
        self.fit_guard = fit_guard
        self.coverage = coverage
        self.max_risk = max_risk
        self.options = options

    def fit(self, X: Any, y: Any, target: Any = None) -> Self:
        new = None if target is None else collect(self._model, target, labels=False)
        promises = {"coverage": self.coverage, "max_risk": self.max_risk, **(self.options or {})}
        self.guard_ = self.fit_guard(collect(self._model, X, labels=y), new, **promises)
        return self

    @property
    def guard(self) -> "Guard":
        check_is_fitted(self)
        return self.guard_

    def apply(self, inputs: Any) -> Decisions:
        """Each row's prediction, set or interval, and whether to accept it."""
        return self.guard.apply(collect(self._model, inputs, labels=False))

    def predict(self, X: Any) -> Array:
        """A deferred row has a prediction too. ``apply`` says which rows those are."""
        return self.apply(X).predictions

    @property
    def _model(self) -> Any:
        return self.estimator.estimator if isinstance(self.estimator, FrozenEstimator) else self.estimator


class GuardedClassifier(ClassifierMixin, Guarded):
    @property
    def classes_(self) -> Array:
        return np.asarray(self._model.classes_)

    def predict(self, X: Any) -> Array:
        decisions = self.apply(X)
        return self.classes_[self._positions(decisions)[decisions.predictions]]

    def predict_proba(self, X: Any) -> Array:
        """Calibrated, in the order of ``classes_``."""
        decisions = self.apply(X)
        return np.asarray(decisions.probs)[:, np.argsort(self._positions(decisions))]

    def _positions(self, decisions: Decisions) -> Array:
        return find_names(decisions.classes, [text_of(name) for name in self.classes_.tolist()])


class GuardedRegressor(RegressorMixin, Guarded):
    pass


def guarded(estimator: Any, fit_guard: Callable[..., "Guard"], options: dict[str, Any]) -> Guarded:
    kind = GuardedClassifier if hasattr(estimator, "classes_") else GuardedRegressor
    levels = {name: options.pop(name) for name in ("coverage", "max_risk") if name in options}
    return kind(FrozenEstimator(estimator), fit_guard, **levels, options=options or None)
