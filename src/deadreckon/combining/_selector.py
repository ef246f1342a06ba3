"""Choosing among answers that have all been paid for."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from scipy.special import expit

from deadreckon import answers
from deadreckon._base.errors import MissingError, listing
from deadreckon._base.fitted import Fitted
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.logistic import fit_logistic
from deadreckon.combining._logs import Logs
from deadreckon.outputs import Outputs

PENALTY = 2.0
FEWEST_ROWS = 30
FARTHEST = 10.0
"""In standard deviations."""


def vote(candidates: Sequence[str], prompt: str = "") -> str:
    """The answer that agrees most with the others. A tie goes to the earliest, so put the best model first.

    >>> dr.combining.vote(["Lyon", "It is Paris.", "Paris"])
    'It is Paris.'
    """
    if not candidates:
        raise MissingError("There are no answers to vote on.")
    return max(candidates, key=lambda one: sum(answers.similarity(one, other, prompt) for other in candidates))


def majority(logs: Logs, preference: Array) -> Array:
    """The position of each question's winner. A tie goes to the model with the higher ``preference``."""
    return (logs.similarity.sum(axis=2) + 1e-6 * preference).argmax(axis=1)


@saveable("combining.selector")
class Selector(Fitted):
    """Picks the answer likeliest to be right, by one logistic regression for each model.

    Its inputs are that model's own signals and, with ``agreement``, which of the answers agree. On the logs of
    ``lens_log`` and without ``agreement``, this is LENS.
    """

    def __init__(self, *, agreement: bool = True) -> None:
        self.agreement = agreement

    def fit(self, logs: Mapping[str, Outputs]) -> Self:
        """``logs`` holds each model's graded answers to the same questions."""
        matched = Logs.of(logs).graded(FEWEST_ROWS)
        return self.fit_among(matched, matched.names)

    def predict(self, logs: Mapping[str, Outputs]) -> dict[str, str]:
        """The name of the chosen model, by each question's id or prompt."""
        matched = Logs.of(logs)
        return dict(zip(matched.keys, np.array(self.names_, object)[self.chances(matched).argmax(axis=1)], strict=True))

    def fit_among(self, logs: Logs, names: Sequence[str]) -> Self:
        self.names_ = tuple(names)
        places = logs.places(names)
        self.signals_ = [
            tuple(name for name, column in logs.signals[place].items() if not np.isnan(column).all())
            for place in places
        ]
        self.standards_: list[tuple[Array, Array]] = []
        self.weights_: list[Array] = []
        for at, place in enumerate(places):
            inputs = self._inputs(logs, at)
            self.standards_.append((np.nanmean(inputs, axis=0), np.maximum(np.nanstd(inputs, axis=0), 1e-6)))
            self.weights_.append(fit_logistic(self._design(inputs, at), logs.right[:, place], penalty=PENALTY))
        return self

    def chances(self, logs: Logs) -> Array:
        """(n, models) chances of being right, which are 0 for a model that was not asked."""
        odds = [self._design(self._inputs(logs, at), at) @ weights for at, weights in enumerate(self.weights_)]
        return expit(np.column_stack(odds)) * logs.asked[:, logs.places(self.names_)]

    def _inputs(self, logs: Logs, at: int) -> Array:
        places = logs.places(self.names_)
        own = logs.signals[places[at]]
        if missing := [name for name in self.signals_[at] if name not in own]:
            raise MissingError(
                f"The log of {self.names_[at]} lacks {listing(missing)}. Log what was logged for fitting."
            )
        columns = [np.empty((len(logs), 0)), *(own[name] for name in self.signals_[at])]
        if self.agreement and len(places) > 1:
            others = places[:at] + places[at + 1 :]
            columns.append(logs.similarity[:, places[at], others])
            if len(others) > 1:
                # Others that agree among themselves, and not with this answer, speak against it.
                columns.append(logs.similarity[:, others][:, :, others].mean(axis=2).max(axis=1))
        return np.column_stack(columns)

    def _design(self, inputs: Array, at: int) -> Array:
        mean, spread = self.standards_[at]
        standard = np.clip(np.nan_to_num((inputs - mean) / spread), -FARTHEST, FARTHEST)
        return np.column_stack([standard, np.ones(len(inputs))])
