"""Rows chosen to teach ``adapt``. No audit accepts their labels, since they are not a random sample."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from deadreckon._base.errors import MismatchError, MissingError, OptionError, listing
from deadreckon._numerics.arrays import Array, Seed, as_array
from deadreckon.adaptation import TEACHERS
from deadreckon.assessment import fingerprint, read_sheet, write_sheet
from deadreckon.io import PathLike
from deadreckon.outputs import Outputs, Space, align, check_outputs, drawn_rows, geometry_rows, task_of
from deadreckon.sampling import Draw


@dataclass(frozen=True)
class TeachingLabels:
    """For ``adapt(..., sample=)``."""

    rows: Array
    labels: Array
    _target: str = field(repr=False)

    @classmethod
    def read(cls, sheet: PathLike, reference: Outputs, target: Outputs) -> "TeachingLabels":
        target = align(target, reference)
        draws, labels = read_sheet(sheet, target, _mark(target))
        return cls._of(target, np.array([draw.row for draw in draws]), labels)

    @classmethod
    def _of(cls, target: Outputs, rows: Array, labels: Array) -> "TeachingLabels":
        if not (filled := task_of(target).labelled(labels)).any():
            raise MissingError("No row has a label yet. Fill some in first.")
        return cls(rows[filled], labels[filled], fingerprint(target))

    def _check(self, target: Outputs) -> None:
        if fingerprint(target) != self._target:
            raise MismatchError(target._about("the teaching rows were chosen among other rows. Choose them for these."))


@dataclass(frozen=True)
class TeachingPlan:
    rows: Array
    """Positions in the target."""
    _target: Outputs = field(repr=False)
    _own_classes: tuple[str, ...] = field(repr=False)

    def complete(self, labels: Any) -> TeachingLabels:
        """Take the labels of ``rows``, in that order. None or NaN skips a row."""
        if (given := as_array(labels, "labels").shape[:1]) != self.rows.shape:
            raise MismatchError(
                f"The plan has {len(self.rows)} rows, but there are {sum(given)} labels. Give one a row."
            )
        values = task_of(self._target).read_labels(labels, self._target, self._own_classes)
        return TeachingLabels._of(self._target, self.rows, values)

    def save(self, sheet: PathLike) -> None:
        """Write a .csv or .xlsx sheet for a person to fill in."""
        target = self._target
        draws = [Draw(row, 1, 0, len(target), len(target)) for row in self.rows.tolist()]
        write_sheet(sheet, target, draws, np.full(len(draws), task_of(target).no_label), _mark(target))


def plan_teaching(
    reference: Outputs, target: Outputs, *, budget: int = 30, method: str = "centres", rng: Seed = 0
) -> TeachingPlan:
    """Choose at most ``budget`` target rows whose labels teach ``adapt`` most.

    ``method`` is ``centres``, for the rows nearest the centres of clusters, or ``lada``.
    """
    check_outputs(reference=reference, target=target)
    if reference.task != "classification":
        raise MissingError(reference._about("adapt needs a classifier's outputs, with logits or probs."))
    if method not in TEACHERS:
        raise OptionError(f"There is no method {method!r}. Choose from {listing(TEACHERS)}.")
    if budget != int(budget) or not 1 <= budget < len(target):
        raise OptionError(f"The budget must be a whole number from 1 to {len(target) - 1:,}, not {budget}.")
    aligned = align(target, reference)
    generator = np.random.default_rng(rng)
    rows = drawn_rows(aligned, geometry_rows(aligned), generator)
    some = aligned.take(rows)
    points = Space().fit(reference, some).points(some)
    chosen = TEACHERS[method](points, some.probs, int(budget), int(generator.integers(2**31)))
    own_classes = target.classes if target._named and set(target.classes) == set(aligned.classes) else aligned.classes
    return TeachingPlan(rows[chosen], aligned, own_classes)


def _mark(target: Outputs) -> str:
    return f"teach {fingerprint(target)}"
