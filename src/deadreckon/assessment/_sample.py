"""Labels on a few drawn rows of a target, and what they settle."""

import dataclasses
import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Unpack

import numpy as np

from deadreckon._base.errors import MismatchError, MissingError
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon.assessment._objective import Objective, ObjectiveOptions
from deadreckon.assessment._sample_intervals import sample_interval
from deadreckon.assessment._sheet import read_sheet
from deadreckon.io import PathLike
from deadreckon.metrics import METRICS, Metric, MetricOptions
from deadreckon.outputs import Outputs, align, task_of
from deadreckon.sampling import Draw, strata


@dataclass(frozen=True)
class Sample:
    """Labels on randomly drawn target rows. The intervals rest on the draw alone, so no shift can break them."""

    rows: Array
    """Positions in the target of the rows that have a label."""
    weights: Array
    """The share of the target that each of those rows stands for. Never average the rows without them."""
    outputs: Outputs = field(repr=False)
    """Those rows, with their labels."""
    values: Mapping[str, Interval]
    """Each metric that the labels bear on, over the whole target. A value leans on the label-free estimate, unless the
    labels contradict it."""
    labels_alone: float
    """The headline with no help from the label-free estimate."""
    contradicts: bool
    """Whether the headline's interval and its label-free range have nothing in common."""
    _asked: tuple[Draw, ...] = field(repr=False)
    _target: str = field(repr=False)

    @property
    def headline(self) -> Interval:
        """The first metric."""
        return next(iter(self.values.values()))

    @property
    def accuracy(self) -> Interval | None:
        """None for a regressor, and where the rows were drawn among the alerts alone."""
        return self.values.get("accuracy")

    @property
    def mae(self) -> Interval | None:
        return self.values.get("mae")

    @classmethod
    def read(
        cls, sheet: PathLike, reference: Outputs, target: Outputs, **objective: Unpack[ObjectiveOptions]
    ) -> "Sample":
        """A filled sheet, however it was sorted or saved. Empty labels are left out.

        The objective is as for ``audit``, which works the figures out again for its own.
        """
        goal = Objective.of(reference, target, **objective)
        aligned = align(target, reference)
        reference = task_of(reference).as_reference(goal.decide(reference, reference))
        reference = (
            reference._labelled_rows() if reference.labels is not None else task_of(target).as_if_right(reference)
        )
        sample = cls._of(aligned, *read_sheet(sheet, aligned, fingerprint(aligned)))
        metrics = [goal.metric(name, reference) for name in goal.metrics]
        return sample._for(metrics, goal.decide(target, reference), reference)

    @classmethod
    def _of(cls, target: Outputs, asked: Sequence[Draw], labels: Array) -> "Sample":
        """Without figures yet. ``target`` is aligned to the reference, and has the predictions that it came with."""
        filled = task_of(target).labelled(labels)
        if not filled.any():
            raise MissingError("No row has a label yet. Fill some in first.")
        draws = [draw for draw, kept in zip(asked, filled, strict=True) if kept]
        rows = np.array([draw.row for draw in draws])
        weights = np.zeros(len(draws))
        for stratum in strata(draws, len(target)):
            weights[stratum.members] += stratum.weight / max(len(stratum.members), 1)
        outputs = target.take(rows)._evolve(labels=labels[filled], _outside=None)
        return cls(rows, weights / weights.sum(), outputs, {}, math.nan, False, tuple(asked), fingerprint(target))

    @property
    def _draws(self) -> list[Draw]:
        """Those that have a label, in the order of ``rows``."""
        by_row = {draw.row: draw for draw in self._asked}
        return [by_row[row] for row in self.rows.tolist()]

    def _check(self, target: Outputs) -> None:
        """Refuse a target, aligned to the reference, that this was not drawn from."""
        if fingerprint(target) != self._target:
            raise MismatchError(target._about("the labelled sample was drawn from other rows. Plan labels for these."))

    def _for(self, metrics: Sequence[Metric], target: Outputs, reference: Outputs) -> "Sample":
        """With the figures of these metrics and of the task's default. Both outputs have the owner's decisions."""
        rows = target.take(self.rows)._evolve(labels=self.outputs.labels, _outside=None)
        cells = strata(self._draws, len(target))
        default = METRICS[target.task][0](reference, MetricOptions(metrics[0].positive))
        values = {}
        for metric in {metric.name: metric for metric in (*metrics, default)}.values():
            if (figure := sample_interval(metric, rows, cells, target, reference)) is not None:
                values[metric.name] = figure
        alone = next(iter(values.values())).value if values else math.nan
        return dataclasses.replace(self, outputs=rows, values=values, labels_alone=alone, contradicts=False)

    def _informed(self, estimates: Mapping[str, Interval]) -> "Sample":
        """With each value moved towards the label-free one, by their precisions."""
        values = {name: _pooled(own, estimates.get(name)) for name, own in self.values.items()}
        first = next(iter(values), "")
        contradicts = first in estimates and _apart(values[first], estimates[first])
        return dataclasses.replace(self, values=values, contradicts=contradicts)


def _apart(one: Interval, other: Interval) -> bool:
    return bool(one.high < other.low or other.high < one.low)


def _pooled(own: Interval, estimate: Interval | None) -> Interval:
    if estimate is None or math.isnan(estimate.value) or _apart(own, estimate):
        return own
    own_spread = (own.high - own.low) ** 2
    estimate_spread = (estimate.high - estimate.low) ** 2
    if not 0 < own_spread + estimate_spread < math.inf:
        return own
    trust = own_spread / (own_spread + estimate_spread)
    value = estimate.value if math.isnan(own.value) else trust * estimate.value + (1 - trust) * own.value
    return Interval(float(np.clip(value, own.low, own.high)), own.low, own.high)


def fingerprint(target: Outputs) -> str:
    return hashlib.sha256(task_of(target).identity(target)).hexdigest()
