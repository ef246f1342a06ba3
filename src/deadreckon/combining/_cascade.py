"""A cascade of language models whose threshold is certified on held-out questions."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple, Self

import numpy as np

from deadreckon._base.errors import MismatchError, TooFewError, check_fraction, listing
from deadreckon._base.fitted import Fitted
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.quantile import LEVEL, binomial_upper
from deadreckon.combining._logs import Logs, costs_of
from deadreckon.combining._selector import Selector
from deadreckon.conformal import learn_then_test
from deadreckon.io import PathLike, load_object, save_object
from deadreckon.outputs import Outputs
from deadreckon.paired import tango_interval

FEWEST_ROWS = 100
THRESHOLDS = np.r_[math.inf, np.linspace(0.995, 0, 200)]
"""From asking every model to asking only the first."""
MOST_STAGES = 3
MOST_CANDIDATES = 6
CAUTION = 1.5
"""The models are chosen as if there were this many times fewer questions, since the rows that choose them flatter."""
NEARLY_AS_MANY = 0.05
"""Under a bound on the risk, a cheaper cascade may accept this much smaller a share of the questions."""


@dataclass(frozen=True)
class Choice:
    """What a cascade does with one question."""

    id: str
    model: str | None
    answer: str | None
    confidence: float
    accepted: bool
    ask_next: str | None
    """The model whose answer is still needed. Add it, and apply the cascade again."""
    cost: float


class Outcome(NamedTuple):
    """A cascade's run on graded questions, with one row for each threshold."""

    right: Array
    is_sure: Array
    cost: Array


@saveable("combining.cascade")
class Cascade(Fitted):
    """Asks models in turn until an answer is likely enough to be right (FrugalGPT), at the least cost.

    Half of the questions choose the models and fit their confidence. The other half set the threshold by
    Learn-then-Test, so that the promise holds with 90% confidence for questions that are drawn like them. If no saving
    can be certified, the cascade is the best model alone.

    Args:
        costs: of one answer from each model, in any unit. By default they are equal.
        tolerance: the promise is to lose at most this much accuracy against the best single model.
        max_risk: instead, defer doubtful questions, and promise at most this error rate among the accepted ones.
    """

    def __init__(
        self,
        *,
        costs: Mapping[str, float] | None = None,
        tolerance: float = 0.02,
        max_risk: float | None = None,
        rng: Seed = 0,
    ) -> None:
        self.costs = costs
        self.tolerance = check_fraction("tolerance", tolerance)
        self.rng = rng
        self.max_risk = None if max_risk is None else check_fraction("max_risk", max_risk)

    def fit(self, logs: Mapping[str, Outputs]) -> Self:
        """``logs`` holds each model's graded answers to the same questions."""
        return self.fit_on(*self.halves(Logs.of(logs)))

    def apply(self, logs: Mapping[str, Outputs]) -> list[Choice]:
        """Decide each question from the answers so far. Only the first of ``models_`` must have a log."""
        if self.models_[0] not in logs:
            raise MismatchError(f"The cascade starts with {self.models_[0]}, and the logs are of {listing(logs)}.")
        matched = Logs.of({name: logs[name] for name in self.models_ if name in logs})
        stages = [stage for stage in self.stages_ if set(stage.names_) <= set(matched.names)]
        chances = [stage.chances(matched) for stage in stages]
        return [self._choice(matched, row, [stage[row] for stage in chances]) for row in range(len(matched))]

    def save(self, path: PathLike) -> None:
        """Write one safetensors file, atomically. It holds no question and no answer."""
        save_object(path, self)

    @classmethod
    def load(cls, path: PathLike) -> "Cascade":
        return load_object(path, Cascade)

    @property
    def models_(self) -> tuple[str, ...]:
        """In the order in which they are asked."""
        return self.stages_[-1].names_

    def halves(self, logs: Logs) -> tuple[Logs, Logs]:
        """The certifying half has one question of each unit, so that its rows are independent."""
        logs = logs.graded(FEWEST_ROWS)
        rng = np.random.default_rng(self.rng)
        order = rng.permutation(len(logs))
        _, firsts, codes = np.unique(logs.units[order].astype(str), return_index=True, return_inverse=True)
        if len(firsts) < FEWEST_ROWS:
            raise TooFewError(
                f"The questions share {len(firsts)} contexts or units, and a cascade needs {FEWEST_ROWS}."
            )
        fits = rng.permutation(len(firsts)) < len(firsts) // 2
        return logs.take(order[fits[codes]]), logs.take(order[firsts[~fits]])

    def fit_on(self, fitting: Logs, certifying: Logs) -> Self:
        self.costs_ = costs_of(fitting.names, self.costs)
        self.best_ = fitting.names[int(np.r_[fitting.right, certifying.right].mean(axis=0).argmax())]
        selectors: dict[tuple[str, ...], Selector] = {}
        candidates = []
        for order in self._orders(fitting):
            prefixes = [order[: end + 1] for end in range(len(order))]
            selectors |= {names: Selector().fit_among(fitting, names) for names in prefixes if names not in selectors}
            stages = [selectors[names] for names in prefixes]
            candidates.append((*self._prospect(self.outcome(stages, fitting), fitting, len(certifying)), stages))
        enough = max(accepted for accepted, _, _ in candidates) - NEARLY_AS_MANY
        self.stages_ = min((entry for entry in candidates if entry[0] >= enough), key=lambda entry: entry[1])[2]
        self.step_ = self._certified(self.outcome(self.stages_, certifying), certifying)
        if self.step_ < 0:
            self.stages_ = [selectors[(self.best_,)]] if self.max_risk is None else self.stages_[:1]
        self.step_ = max(self.step_, 0)
        self.threshold_ = float(THRESHOLDS[self.step_])
        return self

    def outcome(self, stages: list[Selector], logs: Logs) -> Outcome:
        rows = np.arange(len(logs))
        shape = (len(THRESHOLDS), len(logs))
        right = np.zeros(shape, bool)
        is_sure = np.zeros(shape, bool)
        cost = np.zeros(shape, np.float32)
        for stage in stages:
            chances = stage.chances(logs)
            is_right = logs.right[rows, np.array(logs.places(stage.names_))[chances.argmax(axis=1)]] == 1
            right = np.where(is_sure, right, is_right)
            cost += ~is_sure * self.costs_[stage.names_[-1]]
            is_sure |= chances.max(axis=1) >= THRESHOLDS[:, None]
        return Outcome(right, is_sure, cost)

    def _orders(self, logs: Logs) -> Iterator[tuple[str, ...]]:
        """Sequences by rising cost, of the best model and those whose accuracy is least explained by their cost."""
        accuracy = dict(zip(logs.names, logs.right.mean(axis=0), strict=True))

        def outdone(name: str) -> int:
            return sum(accuracy[o] > accuracy[name] and self.costs_[o] <= self.costs_[name] for o in logs.names)

        ranked = sorted(logs.names, key=lambda name: (name != self.best_, outdone(name), -accuracy[name]))
        for length in range(1, MOST_STAGES + 1):
            for order in permutations(ranked[:MOST_CANDIDATES], length):
                if sorted(order, key=self.costs_.__getitem__) == list(order):
                    yield order

    def _prospect(self, outcome: Outcome, logs: Logs, certifying_rows: int) -> tuple[float, float]:
        """The share of questions accepted and the mean cost, at the threshold that certifying is likely to reach."""
        scale = certifying_rows / len(logs) / CAUTION
        if self.max_risk is None:
            step = self._last_within_tolerance(outcome, logs, scale)
            return 1.0, float(outcome.cost[step].mean()) if step >= 0 else math.inf
        accepted = outcome.is_sure.sum(axis=1)
        mistakes = (outcome.is_sure & ~outcome.right).sum(axis=1)
        passing = np.flatnonzero(binomial_upper(scale * mistakes, scale * accepted, 1 - LEVEL) <= self.max_risk)
        step = passing[-1] if len(passing) else 0
        return float(accepted[step] / len(logs)), float(outcome.cost[step].mean())

    def _certified(self, outcome: Outcome, logs: Logs) -> int:
        if self.max_risk is None:
            return self._last_within_tolerance(outcome, logs, 1.0)
        accepted = outcome.is_sure.sum(axis=1)
        mistakes = (outcome.is_sure & ~outcome.right).sum(axis=1)
        return learn_then_test(accepted, mistakes, self.max_risk, 1 - LEVEL)

    def _last_within_tolerance(self, outcome: Outcome, logs: Logs, scale: float) -> int:
        """Walk towards cheaper thresholds until a loss of the tolerance can no longer be ruled out."""
        best = logs.right[:, logs.names.index(self.best_)] == 1
        counts = zip((best & ~outcome.right).sum(axis=1), (~best & outcome.right).sum(axis=1), strict=True)
        passed = set()
        for step, (broken, fixed) in enumerate(counts):
            if (broken, fixed) not in passed:
                if (
                    tango_interval(scale * broken, scale * fixed, scale * len(logs), 2 * LEVEL - 1).low
                    < -self.tolerance
                ):
                    return step - 1
                passed.add((broken, fixed))
        return len(THRESHOLDS) - 1

    def _choice(self, logs: Logs, row: int, chances: list[Array]) -> Choice:
        key = logs.keys[row]
        cost = 0.0
        model = None
        answer = None
        confidence = math.nan
        for stage, name in enumerate(self.models_):
            if stage >= len(chances) or not logs.asked[row, logs.names.index(name)]:
                return Choice(key, model, answer, confidence, False, name, cost)
            model = self.models_[chances[stage].argmax()]
            confidence = float(chances[stage].max())
            answer = logs.texts[row, logs.names.index(model)]
            cost = cost + self.costs_[name]
            if confidence >= self.threshold_:
                return Choice(key, model, answer, confidence, True, None, cost)
        return Choice(key, model, answer, confidence, self.max_risk is None, None, cost)
