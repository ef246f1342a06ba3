"""The adapter that ``repair`` makes. It lives here so that ``Adapter.load`` can read it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._base.errors import UnsupportedError
from deadreckon._base.saveable import Attributes, saveable
from deadreckon._numerics.arrays import Array
from deadreckon.adaptation._adapter import Adapter
from deadreckon.adaptation._linear import Linear
from deadreckon.outputs import Outputs, Schema, Space


@saveable("adaptation.group_head")
@dataclass(frozen=True)
class GroupHead:
    """A softmax over groups. A class's probability is the sum over its groups."""

    linear: Linear
    owners: Array
    """The class of each group."""

    def probs(self, points: Array, classes: int) -> Array:
        by_group = self.linear.probs(points)
        probs = np.zeros((classes, len(points)))
        np.add.at(probs, self.owners, by_group.T)
        return probs.T


@saveable("adaptation.repaired")
class RepairedHead(Adapter):
    """A head that was refitted so that it leans less on a shortcut. It needs no attribute to predict."""

    report: Any = None
    """What ``repair`` measured, with ``save``, ``to_dict`` and ``to_html``. It is not saved with the adapter."""

    def __init__(self, head: GroupHead, schema: Schema, space: Space) -> None:
        self.head_ = head
        self.schema_ = schema
        self.classes_ = schema.classes
        self.space_ = space

    def _begin(self, reference: Outputs, target: Outputs) -> Outputs:
        return reference

    def _fit(self, reference: Outputs, target: Outputs) -> None:
        raise UnsupportedError("A repaired head is fitted already. To fit another, use repair.")

    def _probs(self, outputs: Outputs) -> Array:
        return self.head_.probs(self.space_.points(outputs).astype(np.float64), len(self.classes_))

    def _attributes_to_save(self) -> Attributes:
        return {name: value for name, value in vars(self).items() if name != "report"}
