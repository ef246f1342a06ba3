"""What every novelty score shares."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from deadreckon._base.errors import MissingError, TooFewError
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array
from deadreckon.outputs import Outputs, Schema, Space, align, shareable_space


class Score(Fitted, ABC):
    def fit(self, reference: Outputs) -> Self:
        """Learn what is usual. Set thresholds on other rows than these."""
        self.schema_ = Schema.of(reference)
        self._fit(reference)
        return self

    def score(self, outputs: Outputs) -> Array:
        """(n,) scores; larger is more unusual."""
        return self._score(align(outputs, self.schema_)).astype(np.float64, copy=False)

    @abstractmethod
    def _fit(self, reference: Outputs) -> None: ...

    @abstractmethod
    def _score(self, outputs: Outputs) -> Array: ...


def space_of(reference: Outputs, method: object) -> Space:
    space = shareable_space(reference)
    if space.field == "scores":
        raise MissingError(reference._about(f"{type(method).__name__} needs embeddings or features. Add them."))
    if len(reference) < 2:
        raise TooFewError(reference._about(f"{type(method).__name__} needs at least two rows to fit."))
    return space
