"""What the labels of some rows add up to. Counts of blocks, files and workers merge by addition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon.metrics import Metric, Totals
from deadreckon.outputs import Outputs, task_of

MOSTLY_LABELLED = 0.95
"""With fewer labels than this, those that arrived may not be typical, and can only make the verdict worse."""
GROUPS_READ = {"all rows": [0, 1], "flagged rows": [1], "no rows": []}


@saveable("counts")
@dataclass(frozen=True)
class Counts:
    """Rows are counted in two groups, not flagged and flagged, since alerts are labelled far more often."""

    rows: Array
    labelled: Array
    """(2,) by group."""
    totals: Mapping[str, tuple[Totals, Totals, Totals]]
    """For each metric: of each group's labelled rows, and of the unlabelled rows as if they were right."""
    classes: Array | None
    """(2, k) labelled rows of each class, and those of them that are right."""

    def __add__(self, other: "Counts") -> "Counts":
        totals = {}
        for name in sorted(self.totals.keys() & other.totals.keys()):
            first, second, third = (a + b for a, b in zip(self.totals[name], other.totals[name], strict=True))
            totals[name] = first, second, third
        classes = None if self.classes is None or other.classes is None else self.classes + other.classes
        return Counts(self.rows + other.rows, self.labelled + other.labelled, totals, classes)

    @property
    def fully_labelled(self) -> bool:
        return bool((self.labelled >= MOSTLY_LABELLED * self.rows).all())

    def complete(self, metric: Metric) -> bool:
        """Whether nearly all of the rows whose labels the metric reads have one."""
        groups = GROUPS_READ[metric.labels_from]
        return metric.name in self.totals and bool((self.labelled >= MOSTLY_LABELLED * self.rows)[groups].all())

    def measured(self, metric: Metric) -> Totals | None:
        """Each group's labelled rows stand for the group. None if the metric reads a group that has no label."""
        if metric.labels_from == "no rows":
            return self.at_best(metric)
        groups = GROUPS_READ[metric.labels_from]
        unseen = ((self.rows > 0) & (self.labelled == 0))[groups].any()
        if metric.name not in self.totals or unseen or not self.labelled.any():
            return None
        factors = self.rows / np.maximum(self.labelled, 1)
        unflagged, flagged, _ = self.totals[metric.name]
        return unflagged.reweighted(factors[0]) + flagged.reweighted(factors[1])

    def at_best(self, metric: Metric) -> Totals | None:
        """With every unlabelled row taken as right."""
        if metric.name not in self.totals:
            return None
        unflagged, flagged, unlabelled = self.totals[metric.name]
        return unflagged + flagged + unlabelled


@dataclass(frozen=True)
class Counter:
    """Turns decided rows into counts, each row as its own unit. It is small enough to send to workers."""

    metrics: Sequence[Metric]
    positive: int | None

    def __call__(self, rows: Outputs) -> Counts:
        task = task_of(rows)
        labelled = rows.labelled
        flagged = np.zeros(len(rows), bool) if self.positive is None else rows.predictions == self.positive
        lean = rows._evolve(embeddings=None, features=None, layers={})
        filled = task.as_if_right(lean)
        if rows.labels is not None:
            labels = np.array(filled._require("labels"))
            labels[labelled] = rows.labels[labelled]
            filled = filled._evolve(labels=labels)
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        parts = [np.flatnonzero(mask) for mask in (labelled & ~flagged, labelled & flagged, ~labelled)]
        totals = {}
        for metric in self.metrics:
            statistics = metric.statistics(filled)
            first, second, third = (Totals.of(statistics[part], weights[part]) for part in parts)
            totals[metric.name] = first, second, third
        by_group = np.bincount(flagged, minlength=2), np.bincount(flagged[labelled], minlength=2)
        return Counts(*by_group, totals, class_counts(rows) if task.has_classes else None)


def class_counts(rows: Outputs) -> Array:
    labels = np.full(len(rows), -1) if rows.labels is None else rows.labels
    return np.array(
        [np.bincount(labels[kept], minlength=len(rows.classes)) for kept in (labels >= 0, labels == rows.predictions)]
    )
