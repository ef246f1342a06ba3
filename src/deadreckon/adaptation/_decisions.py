"""How an adapter leaves the owner's decision rule in place."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._base.errors import MissingError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon.outputs import Outputs, task_of


@saveable("adaptation.decisions")
@dataclass(frozen=True)
class KeptDecisions:
    objective: Any
    """The owner's ``Objective``."""
    threshold: float | None
    """On the adapted scores, where it flags as many rows as the model did. None keeps the model's own decisions."""

    def of(self, own: Outputs, adapted: Outputs) -> Array:
        """``own`` are the model's outputs with the owner's decisions."""
        if self.threshold is None:
            return own.predictions
        return task_of(adapted).with_threshold(adapted, self.threshold, self.objective.position(own)).predictions

    def decided(self, outputs: Outputs, like: Any) -> Outputs:
        if self.threshold is None and self.objective.needs_predictions and outputs._predictions is None:
            raise MissingError(
                outputs._about("the model's decisions follow no one threshold. Give its predictions too.")
            )
        return self.objective.decide(outputs, like)


def threshold_flagging(share: float, scores: Array) -> float:
    """Midway between the lowest score of that share of the rows and the next one down."""
    ordered = np.concatenate([[1.0], np.sort(scores)[::-1], [0.0]])
    count = round(share * len(scores))
    return float(ordered[count : count + 2].mean())
