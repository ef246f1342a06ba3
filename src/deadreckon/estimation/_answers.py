"""The share of a language model's answers that are right: the mean of each answer's calibrated chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from deadreckon._base import progress
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon.estimation._answer_confidence import AnswerConfidence, signal_columns, signals_in
from deadreckon.estimation._expected import groups_of
from deadreckon.estimation._from_beliefs import ExpectedMetric
from deadreckon.estimation._result import Estimate
from deadreckon.metrics import Metric, auroc
from deadreckon.outputs import Outputs
from deadreckon.shift import Baseline, Diagnosis

DRIFT = 0.5
"""How far, in log-odds, a shift may move the truth while the signals stay as they are. See benchmarks/answers.py."""
DRIFT_WITH_CHANGE = 0.1
"""More drift for each unit of log-odds by which the signals did move."""
BLIND_DRIFT = 1.5
USEFUL_AUROC = 0.65
"""More drift for signals that tell nothing. It falls to none at this AUROC."""
UNSHIFTED = (
    "No shift was detected, so the estimate is the reference's share of right answers, adjusted for the change in "
    "the signals."
)
SHIFTED = (
    "The prompts or the signals changed. The estimate is the mean chance of being right, and assumes that each signal "
    "means what it meant on the reference. The range allows for some change in that."
)
BLIND = (
    "No signal that both logs have tells right answers from wrong ones, so this is little more than the reference's "
    "figure. Grade a few answers, or log token probabilities, samples or a judge's score."
)


@dataclass(frozen=True)
class SignalWorth:
    """What one signal tells on the reference."""

    name: str
    auroc: float
    """At telling right answers from wrong ones, alone. It is the signal's figure, and not the model's."""
    weight: float
    """Its share of the combination's weights."""


class Combination:
    """Some signals, fitted on the reference and checked on its held-out rows."""

    def __init__(self, reference: Outputs, names: tuple[str, ...]) -> None:
        self.reference = reference
        self.names = names
        self.model = AnswerConfidence(signals=names).fit(reference)
        self.held_out = self.model.held_out(reference)
        self.auroc = _area(reference._require("labels"), self.held_out) if self.model.names_ else 0.5

    @cached_property
    def worth(self) -> list[SignalWorth]:
        """The best first."""
        sizes = np.abs(self.model.weights_[: len(self.model.names_)])
        weights = dict(zip(self.model.names_, (sizes / max(sizes.sum(), 1e-300)).tolist(), strict=True))
        labels = self.reference._require("labels")
        found = []
        for name, column in zip(self.names, signal_columns(self.reference, self.names).T, strict=True):
            present = ~np.isnan(column)
            found.append(SignalWorth(name, _area(labels[present], column[present]), weights.get(name, 0.0)))
        return sorted(found, key=lambda signal: -signal.auroc)


class AnswerEstimator:
    def __init__(self, baseline: Baseline, metrics: Sequence[Metric]) -> None:
        self.reference = baseline.reference
        self.metric = metrics[0]
        self._fitted: dict[tuple[str, ...], Combination] = {}

    def combination(self, target: Outputs | None = None) -> Combination:
        """Of the signals that the target has too."""
        names = signals_in(self.reference)
        if target is not None:
            shared = () if target.features is None else signals_in(target)
            names = tuple(name for name in names if name in shared)
        if names not in self._fitted:
            self._fitted[names] = Combination(self.reference, names)
        return self._fitted[names]

    def estimate(self, diagnosis: Diagnosis, *, details: bool = True) -> Estimate:
        progress.step("Estimating the share of right answers")
        target = diagnosis._evidence.target
        combination = self.combination(target)
        model = combination.model
        expected = ExpectedMetric(self.metric, self.reference, model.predict(self.reference))
        odds = model.log_odds(target)
        lacking = model.lacking(target)
        blindness = float(np.clip((USEFUL_AUROC - combination.auroc) / (USEFUL_AUROC - 0.5), 0, 1))

        def figures(rows: Array | slice, shifted: bool) -> dict[str, Interval]:
            chances = expit(odds[rows])
            change = abs(np.diff(logit(np.clip([expected.expected, chances.mean()], 1e-3, 1 - 1e-3)))[0])
            drift = shifted * (DRIFT + DRIFT_WITH_CHANGE * change + BLIND_DRIFT * blindness)
            drift += BLIND_DRIFT * lacking[rows].mean()
            overall = logit(np.clip(chances.mean(), 1e-3, 1 - 1e-3))
            ends = [np.full(len(chances), expit(overall + step)) for step in (-drift, drift)]
            return {self.metric.name: expected.interval(target.take(rows), chances, ends)}

        groups: dict[str, dict[str, dict[str, Interval]]] = {}
        for column, name, mask in groups_of(target) if details else ():
            groups.setdefault(column, {})[name] = figures(mask, True)
        values = figures(slice(None), diagnosis.detected)
        unshared = [name for name in signals_in(self.reference) if name not in combination.names]
        return Estimate(
            values=values,
            methods={"answer_confidence": values[self.metric.name].value},
            weights={"answer_confidence": 1.0},
            reason=BLIND if blindness > 0.5 else SHIFTED if diagnosis.detected else UNSHIFTED,
            skipped=dict.fromkeys(unshared, "the target lacks it."),
            classes={},
            confusion=None,
            groups=groups,
            diagnosis=diagnosis,
            _rows=expit(odds),
            _headline=self.metric.name,
        )


def _area(labels: Array, scores: Array) -> float:
    return auroc(labels == 1, scores) if 0 < labels.sum() < len(labels) else 0.5
