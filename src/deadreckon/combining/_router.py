"""Choosing a model by the prompt alone, so that only one is paid for."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from scipy.special import expit

from deadreckon import answers
from deadreckon._base.fitted import Fitted
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.logistic import fit_logistic
from deadreckon.combining._logs import Logs, costs_of
from deadreckon.outputs import Outputs

PENALTY = 1.0
FEWEST_ROWS = 30


@saveable("combining.router")
class Router(Fitted):
    """Predicts each model's chance of being right from the prompt's length and hashed words.

    It is a linear variant of RouteLLM's routers, for any number of models, and it promises nothing.
    """

    def __init__(self, *, costs: Mapping[str, float] | None = None) -> None:
        self.costs = costs

    def fit(self, logs: Mapping[str, Outputs]) -> Self:
        return self.fit_on(Logs.of(logs).graded(FEWEST_ROWS))

    def fit_on(self, logs: Logs) -> Self:
        self.costs_ = costs_of(logs.names, self.costs)
        design = _design(logs.prompts.tolist())
        self.weights_ = np.column_stack([fit_logistic(design, right, penalty=PENALTY) for right in logs.right.T])
        return self

    def predict(self, prompts: Sequence[str], *, worth: float) -> list[str]:
        """The model with the most gain for each prompt, if a right answer is ``worth`` this much in units of cost."""
        names = list(self.costs_)
        return [names[at] for at in self.choose(self.chances(prompts), worth)]

    def chances(self, prompts: Sequence[str]) -> Array:
        return expit(_design(prompts) @ self.weights_)

    def choose(self, chances: Array, worth: float) -> Array:
        return (worth * chances - np.array(list(self.costs_.values()))).argmax(axis=1)


def _design(prompts: Sequence[str]) -> Array:
    return np.array([[*answers.hashed_words(prompt), np.log1p(len(prompt)), 1.0] for prompt in prompts])
