"""Worries that no watched metric shows. Each lifts ``ok`` to ``caution``."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import binomial_interval
from deadreckon.assessment._counts import class_counts
from deadreckon.metrics import Measurements, Metric
from deadreckon.outputs import Outputs, task_of
from deadreckon.sampling import independent_share

POOR_CALIBRATION = 0.05
LOST_RECALL = 0.1
"""The fall in a class's recall, beyond both intervals, at which the class counts as lost."""

Kind = Literal["one_class", "no_skill", "lost_class", "few_rows", "beaten_by_commonest", "miscalibrated"]


@dataclass(frozen=True)
class Finding:
    kind: Kind
    subject: str = ""
    """The class that it is about."""
    reference: float | None = None
    current: float | None = None
    measured: bool = True


def about_reference(reference: Outputs, measured: Measurements, metric: Metric, figure: Interval) -> Iterator[Finding]:
    """For a reference that is audited alone."""
    if figure.high - figure.low > (0.15 if metric.is_share else 0.5 * abs(figure.value)):
        yield Finding("few_rows", reference=measured.rows)
    if task_of(reference).has_classes:
        labels = reference._require("labels")
        commonest = float(np.bincount(labels + 1).max() / len(labels))
        if metric.name == "accuracy" and figure.value <= commonest and measured["balanced_accuracy"].low <= 0.5:
            yield Finding("beaten_by_commonest", reference=commonest)
    if "ece" in measured.values and measured["ece"].low > POOR_CALIBRATION:
        yield Finding("miscalibrated", reference=measured["ece"].value)


def about_classes(
    reference: Outputs, now: Mapping[str, Interval], *, measured: bool, least: float, false_alarms: float
) -> Iterator[Finding]:
    """``now`` holds recalls on the target."""
    before = recalls(class_counts(reference) * independent_share(reference), reference.classes, false_alarms)
    gaps = {name: before[name].low - now[name].high for name in before if name in now}
    if len(before) < 2:
        yield Finding("one_class")
    elif np.mean([recall.value for recall in before.values()]) <= 1 / len(reference.classes):
        yield Finding("no_skill")
    elif gaps and gaps[name := max(gaps, key=gaps.__getitem__)] >= least:
        yield Finding("lost_class", name, before[name].value, now[name].value, measured)


def recalls(counts: Array, classes: tuple[str, ...], false_alarms: float) -> dict[str, Interval]:
    """For each class that has rows, at a level that holds for all the classes at once."""
    rows, hits = counts
    level = 1 - false_alarms / len(classes)
    return {classes[at]: binomial_interval(hits[at], rows[at], level) for at in np.flatnonzero(rows)}
