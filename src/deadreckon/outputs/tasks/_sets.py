"""Tasks whose prediction for a row is a set of items: its labels, its pixels or its entities."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.outputs.tasks._task import Task

if TYPE_CHECKING:
    from deadreckon.outputs._outputs import Outputs

USUAL_THRESHOLD = 0.5


@dataclass(frozen=True)
class Items:
    """Each row's candidate items, by class and in bins of equal score. Every array is (n, classes, bins)."""

    scores: Array
    counts: Array
    decided: Array
    """Whether the items of a bin are predicted."""

    def overlaps(self, true: Array) -> Array:
        """(n, 3, classes) the hits, the predicted items and the true ones. ``true`` may be an expectation."""
        parts = (true * self.decided, self.counts * self.decided, true)
        return np.stack([part.sum(axis=2, dtype=np.float64) for part in parts], axis=1)

    @property
    def set_scores(self) -> Array:
        """The highest threshold at which a set still holds each bin. A set always holds the prediction."""
        return np.where(self.decided, 1.0, self.scores)


class SetTask(Task):
    """The row stays the unit of every test and interval, since its items are not independent."""

    no_label = -1
    item: ClassVar[str]
    """What a set holds, in the plural."""
    rows_count_alike: ClassVar[bool] = False
    """Whether the missed share is a mean over rows. Otherwise it is the share of all true items."""
    can_be_exact: ClassVar[bool] = True
    """Whether a prediction is often right in every item, so that a guard can bound the share of wrong rows."""

    @abstractmethod
    def items(self, outputs: "Outputs") -> Items:
        """What the model alone says."""

    @abstractmethod
    def judged_items(self, outputs: "Outputs") -> tuple[Items, Array]:
        """The items that the labels judge, and how many of each bin are true. Rows without a label have none."""

    @abstractmethod
    def predicted_sets(self, outputs: "Outputs", least: float) -> tuple[Array, Array]:
        """The predictions, and the sets of the items with a score of at least ``least``, as users get them."""

    @abstractmethod
    def set_columns(self, predictions: Array, sets: Array, classes: tuple[str, ...]) -> dict[str, Any]:
        """Those as the columns of a table."""

    def item_classes(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        """The classes that items can have."""
        return classes

    def labelled(self, labels: Array) -> Array:
        return labels.reshape(len(labels), math.prod(labels.shape[1:]))[:, 0] >= 0

    def overlaps(self, outputs: "Outputs") -> Array:
        items, true = self.judged_items(outputs)
        return items.overlaps(true)

    def true_weights(self, true: Array) -> Array:
        """What each bin of true items adds to the missed share, if a set leaves it out."""
        if not self.rows_count_alike:
            return true.astype(np.float64)
        sizes = true.sum(axis=2, keepdims=True, dtype=np.float64)
        classes = (sizes > 0).sum(axis=1, keepdims=True)
        return true / np.maximum(sizes * classes, 1e-300)

    def held(self, outputs: "Outputs", least: float) -> tuple[Array, Array]:
        """(n,) the weight of the true items that each row's set holds, and that of all its true items."""
        items, true = self.judged_items(outputs)
        weights = self.true_weights(true)
        return (weights * (items.set_scores >= least)).sum(axis=(1, 2)), weights.sum(axis=(1, 2))

    def errors(self, outputs: "Outputs") -> Array:
        if outputs.labels is None:
            return np.full(len(outputs), np.nan)
        return np.where(outputs.labelled, 1 - row_f1(self.overlaps(outputs)), np.nan)

    def sort_keys(self, outputs: "Outputs") -> tuple[list[Array], list[Array]]:
        columns = self.score_columns(outputs)
        return [columns.max(axis=1), columns.sum(axis=1, dtype=np.float64).astype(np.float32)], []


def row_f1(overlaps: Array) -> Array:
    """(n,) over all of a row's items. It is 1 where nothing is true and nothing is predicted."""
    hits, predicted, true = overlaps.sum(axis=2).T
    return np.divide(2 * hits, predicted + true, out=np.ones(len(hits)), where=predicted + true > 0)
