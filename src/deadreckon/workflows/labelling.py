"""Which few rows to label."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from deadreckon._base.errors import MismatchError, OptionError, TooFewError
from deadreckon._numerics.arrays import Array, Seed, count_of
from deadreckon.assessment import Assessment, Assessor, Sample, design_for, fingerprint, write_sheet
from deadreckon.io import PathLike
from deadreckon.outputs import Outputs, align, canonical_order, task_of
from deadreckon.sampling import Draw


@dataclass(frozen=True)
class LabelPlan:
    """Rows to label, drawn at random within strata that favour the rows that tell most about the metrics.

    Any leading part of them is usable.
    """

    rows: Array
    """Positions in the target."""
    _draws: tuple[Draw, ...] = field(repr=False)
    _target: Outputs = field(repr=False)
    """Aligned to the reference, with the predictions that it came with."""
    _own_classes: tuple[str, ...] = field(repr=False)
    _assessor: Assessor = field(repr=False)
    _assessment: Assessment = field(repr=False)

    def complete(self, labels: Any) -> Sample:
        """Take the labels of ``rows``, in that order, together with those of any earlier round.

        Give class names, or positions in the target's classes with -1 for a class that the model lacks. None or
        NaN skips a row.
        """
        if (given := count_of(labels)) != len(self.rows):
            raise MismatchError(f"The plan has {len(self.rows)} rows, but there are {given} labels. Give one a row.")
        values = task_of(self._target).read_labels(labels, self._target.take(self.rows), self._own_classes)
        draws, known = self._so_far()
        sample = Sample._of(self._target, draws, np.array([*known, *values]))
        estimate = self._assessment.estimate
        decided = self._assessment.target
        assert estimate is not None and decided is not None
        return sample._for(self._assessor.metrics, decided, self._assessor.reference)._informed(estimate.values)

    def save(self, sheet: PathLike) -> None:
        """Write a .csv or .xlsx sheet for a person to fill in. Earlier rounds are in it, with their labels."""
        draws, known = self._so_far()
        labels = np.array([*known, *task_of(self._target).blank_labels(self._target, len(self.rows))])
        write_sheet(sheet, self._target, draws, labels, fingerprint(self._target))

    def _so_far(self) -> tuple[tuple[Draw, ...], list[Any]]:
        """Every round's draws, and the labels of the earlier ones."""
        earlier = self._assessment.sample
        if earlier is None:
            return self._draws, []
        known = dict(zip(earlier.rows.tolist(), earlier.outputs._require("labels"), strict=True))
        blank = task_of(self._target).blank_labels(self._target, 1)[0]
        labels = [known.get(draw.row, blank) for draw in earlier._asked]
        return (*earlier._asked, *self._draws), labels


def plan(assessor: Assessor, assessment: Assessment, given: Outputs, budget: int, rng: Seed) -> LabelPlan:
    """``given`` is the target as the user gave it."""
    if budget != int(budget) or budget < 1:
        raise OptionError(f"The budget must be a whole number of labels, at least 1, not {budget}.")
    target = align(given, assessor.reference)
    asked = () if assessment.sample is None else assessment.sample._asked
    pool = canonical_order(target)
    pool = pool[~np.isin(pool, [draw.row for draw in asked])]
    strata = design_for(assessment).strata(pool, int(budget)) if len(pool) else []
    if not strata:
        raise TooFewError("Every row that bears on the metric is already on the sheet. Fill in the rest of it.")
    rng = np.random.default_rng(rng)
    round_number = 1 + max((draw.round for draw in asked), default=0)
    placed = []
    for stratum, (rows, count) in enumerate(strata):
        for turn, row in enumerate(rng.choice(rows, count, replace=False).tolist()):
            placed.append((turn + rng.random(), Draw(row, round_number, stratum, len(rows), len(pool))))
    draws = tuple(draw for _, draw in sorted(placed, key=lambda pair: pair[0]))
    own_classes = given.classes if set(given.classes) == set(target.classes) and given._named else target.classes
    return LabelPlan(np.array([draw.row for draw in draws]), draws, target, own_classes, assessor, assessment)
