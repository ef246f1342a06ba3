"""Metrics of predicted sets of labels, pixels or entities.

The belief about a row is its expected overlaps: (3, classes) hits, predicted items and true items.
"""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import LEVEL
from deadreckon.metrics._intervals import share_interval
from deadreckon.metrics._metric import Ratio, per_row
from deadreckon.metrics._totals import Statistics, Totals
from deadreckon.outputs import Outputs, set_task_of

SHARES = {"precision": (1.0, 0.0), "recall": (0.0, 1.0), "f1": (0.5, 0.5)}
"""Each figure is the hits over this mix of the predicted and the true items."""


class SetMetric(Ratio):
    direction = 1
    is_share = True
    default_tolerance = 0.05

    def statistics(self, rows: Outputs) -> Statistics:
        return self.expected(rows, set_task_of(rows).overlaps(rows))

    @abstractmethod
    def expected(self, rows: Outputs, beliefs: Array) -> Statistics: ...

    def interval(self, totals: Totals, level: float = LEVEL, design_effect: float = 1.0) -> Interval:
        """Items are not independent, so a figure without variance rests on no more than its rows."""
        value = self.value(totals.sums)
        if value in (0, 1):
            size = min(self.support(totals.sums) / totals.weight, 1) * totals.effective_size / design_effect
            return share_interval(value, 0.0, size, level)
        return super().interval(totals, level, design_effect)


class Pooled(SetMetric):
    """From the counts of all rows and classes together."""

    share: ClassVar[str]

    def expected(self, rows: Outputs, beliefs: Array) -> Statistics:
        return np.column_stack(ratio_parts(beliefs.sum(axis=2), self.share))


class MicroF1(Pooled):
    name = "micro_f1"
    title = "Micro F1"
    share = "f1"


class MicroPrecision(Pooled):
    name = "micro_precision"
    title = "Micro precision"
    share = "precision"


class MicroRecall(Pooled):
    name = "micro_recall"
    title = "Micro recall"
    share = "recall"


class EntityF1(Pooled):
    name = "entity_f1"
    title = "Entity F1"
    share = "f1"


class EntityPrecision(Pooled):
    name = "entity_precision"
    title = "Entity precision"
    share = "precision"


class EntityRecall(Pooled):
    name = "entity_recall"
    title = "Entity recall"
    share = "recall"


class PixelPrecision(Pooled):
    name = "pixel_precision"
    title = "Pixel precision"
    share = "precision"


class PixelRecall(Pooled):
    name = "pixel_recall"
    title = "Pixel recall"
    share = "recall"


class MacroF1(SetMetric):
    """The mean over the classes that occur or are predicted."""

    name = "macro_f1"
    title = "Macro F1"

    def statistics(self, rows: Outputs) -> Statistics:
        return csr_array(super().statistics(rows))

    def expected(self, rows: Outputs, beliefs: Array) -> Statistics:
        return np.hstack(ratio_parts(beliefs, "f1"))


class ExactMatch(SetMetric):
    """The share of rows that are right in every item."""

    name = "exact_match"
    title = "Exact match"

    def statistics(self, rows: Outputs) -> Statistics:
        return per_row(mistakes(set_task_of(rows).overlaps(rows)) == 0)

    def expected(self, rows: Outputs, beliefs: Array) -> Statistics:
        """As if a row's mistakes were a Poisson count."""
        return per_row(np.exp(-mistakes(beliefs)))


class Dice(SetMetric):
    """The mean over images, each with its mean over the classes that it holds or is predicted to hold.

    An image with an empty mask and an empty prediction scores 1.
    """

    name = "dice"
    title = "Mean Dice"

    def expected(self, rows: Outputs, beliefs: Array) -> Statistics:
        hits, sizes = ratio_parts(beliefs, "f1")
        # In expectation, a class that is not predicted counts as far as a pixel of it is expected.
        present = np.minimum(2 * sizes, 1)
        figures = self._from_dice(hits / np.maximum(sizes, 1e-300))
        empty = np.maximum(1 - present.sum(axis=1), 0)
        return per_row(((present * figures).sum(axis=1) + empty) / (present.sum(axis=1) + empty))

    def _from_dice(self, dice: Array) -> Array:
        return dice


class IoU(Dice):
    name = "iou"
    title = "Mean IoU"

    def _from_dice(self, dice: Array) -> Array:
        return dice / (2 - dice)


def ratio_parts(overlaps: Array, share: str) -> tuple[Array, Array]:
    of_predicted, of_true = SHARES[share]
    return overlaps[:, 0], of_predicted * overlaps[:, 1] + of_true * overlaps[:, 2]


def mistakes(overlaps: Array) -> Array:
    """(n,) the items that are wrongly predicted or missed."""
    hits, predicted, true = overlaps.sum(axis=2).T
    return predicted + true - 2 * hits


def class_figures(rows: Outputs) -> dict[str, dict[str, Interval]]:
    """Each class's precision, recall and F1 on labelled rows, from its pooled counts. The variance is by unit."""
    task = set_task_of(rows)
    overlaps = task.overlaps(rows)
    classes = task.item_classes(rows.classes)
    if rows.weights is not None:
        overlaps = overlaps * rows.weights[:, None, None]
    if rows.units is not None:
        codes = np.unique(rows.units, return_inverse=True)[1]
        by_unit = np.zeros((codes.max() + 1, *overlaps.shape[1:]))
        np.add.at(by_unit, codes, overlaps)
        overlaps = by_unit
    figures: dict[str, dict[str, Interval]] = {name: {} for name in classes}
    for share in SHARES:
        hits, sizes = ratio_parts(overlaps, share)
        totals = np.maximum(sizes.sum(axis=0), 1e-100)
        counted = (sizes > 0).sum(axis=0)
        values = hits.sum(axis=0) / totals
        variances = np.square(hits - values * sizes).sum(axis=0) / totals**2 * counted / np.maximum(counted - 1, 1)
        for name, value, variance, count in zip(classes, values, variances, counted, strict=True):
            figures[name][share] = share_interval(value, variance, count) if count else Interval(np.nan, 0.0, 1.0)
    return figures
