"""What a stress test showed of the estimators, for one model."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from deadreckon._base.errors import MismatchError, MissingError, TooFewError
from deadreckon._numerics.quantile import LEVEL
from deadreckon.io import PathLike

FEWEST_TRIALS = 5
USUAL_ERROR = 0.05
"""Added to each estimator's error in the trials, since a made-up shift is a weak guide to a real one."""


@dataclass(frozen=True)
class Trial:
    """One audit of changed rows whose labels were known."""

    kind: str
    """The diagnosed kind of shift."""
    truth: float
    estimate: float
    methods: Mapping[str, float]


@dataclass(frozen=True)
class Rehearsal:
    metric: str
    classes: tuple[str, ...]
    trials: tuple[Trial, ...]

    @classmethod
    def read(cls, path: PathLike) -> "Rehearsal":
        """From the folder of a saved stress test, or its ``report.json``."""
        path = Path(path, "report.json") if Path(path).is_dir() else Path(path)
        try:
            found = json.loads(path.read_text(encoding="utf-8"))["rehearsal"]
            return cls(found["metric"], tuple(found["classes"]), tuple(Trial(**trial) for trial in found["trials"]))
        except (ValueError, KeyError, TypeError):
            raise MissingError(f"{path} holds no rehearsal. Run `deadreckon stress` on 100 rows or more.") from None

    def check(self, classes: tuple[str, ...]) -> None:
        if self.metric != "accuracy":
            raise MismatchError(
                f"The stress test measured {self.metric}, and only one of accuracy can rehearse an audit."
            )
        if sorted(self.classes) != sorted(classes):
            raise MismatchError("The stress test was of a model with other classes. Give this model's own.")
        if len(self._shifted) < FEWEST_TRIALS:
            raise TooFewError(
                f"The stress test has {len(self._shifted)} audits of changed inputs, and a rehearsal needs "
                f"{FEWEST_TRIALS}. Run it with more perturbations or strengths."
            )

    def trust(self, names: Iterable[str]) -> dict[str, float]:
        """Each estimator's weight: the inverse square of its mean error. One without trials gets the default's."""
        errors = {
            name: np.mean([abs(trial.methods.get(name, trial.estimate) - trial.truth) for trial in self._shifted])
            for name in names
        }
        return {name: float((error + USUAL_ERROR) ** -2) for name, error in errors.items()}

    def reach(self) -> tuple[float, float]:
        """How far below and above the estimate the truth lay, in nine trials of ten."""
        misses = [trial.truth - trial.estimate for trial in self._shifted]
        below, above = np.quantile(misses, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
        return max(0.0, -below), max(0.0, above)

    @property
    def _shifted(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.kind in ("covariate", "mixed")]
