"""One kind of change, at several strengths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._base.errors import OptionError

STRENGTHS = (1, 2, 3, 4, 5)


@dataclass(frozen=True)
class Perturbation:
    """A change to a model's inputs, with one setting for each strength from 1 up. Strength 0 changes nothing.

    >>> shout = Perturbation("shout", lambda texts, marks, seeds: [t + "!" * marks for t in texts], (1, 3))
    >>> shout.apply(["no"], 2, [0])
    ['no!!!']
    """

    name: str
    change: Callable[[Any, Any, Sequence[int]], Any]
    """Takes a batch of inputs, a setting and a seed for each row, and returns the changed batch."""
    settings: Sequence[Any]
    wording: str = "{}"
    """A format for the setting."""
    remedy: str = "augmentation"
    """The key of the remedy that suits a model which this change breaks."""

    def apply(self, inputs: Any, strength: int, seeds: Sequence[int]) -> Any:
        """A row's draws depend on its seed alone, so batching and order never matter."""
        if strength not in range(len(self.settings) + 1):
            raise OptionError(f"The strength of {self.name} runs from 0 to {len(self.settings)}, not {strength}.")
        return self.change(inputs, self.settings[strength - 1], seeds) if strength else inputs

    def describe(self, strength: int) -> str:
        return self.wording.format(self.settings[strength - 1]) if strength else "unchanged"


def row_by_row(change: Callable[[Any, Any, np.random.Generator], Any]) -> Callable[[Any, Any, Sequence[int]], Any]:
    def change_all(inputs: Any, setting: Any, seeds: Sequence[int]) -> list[Any]:
        return [change(row, setting, np.random.default_rng(seed)) for row, seed in zip(inputs, seeds, strict=True)]

    return change_all
