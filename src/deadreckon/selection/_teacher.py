"""A linear head on labelled pool rows, for the methods that select by what a head would learn."""

import numpy as np

from deadreckon._base.errors import MismatchError, TooFewError, listing
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.head import check_classes, fit_head, with_constant
from deadreckon.outputs import find_names
from deadreckon.selection._pool import Rows

PENALTY = 0.1


class Teacher:
    """Fitted to rows that all have labels, on centred embeddings of unit length."""

    def __init__(self, rows: Rows) -> None:
        if rows.labels is None or len(np.unique(rows.labels)) < 2:
            raise TooFewError("The pool's labels are all alike, so a head learns nothing. Use the method nearest.")
        self.centre = unit_rows(rows.points).mean(axis=0)
        self.classes = None if rows.labels.dtype.kind == "f" else np.unique(rows.labels).tolist()
        if self.classes is not None:
            check_classes(rows.labels)
        self.level = rows.labels.mean() if self.classes is None else 0.0
        self.theta = fit_head(self.design(rows), self.targets(rows), PENALTY, tolerance=1e-6)

    def design(self, rows: Rows) -> Array:
        return with_constant(unit_rows(unit_rows(rows.points) - self.centre))

    def targets(self, rows: Rows) -> Array:
        """One-hot labels or centred outcomes; zero where the label is missing or of another class."""
        if rows.labels is None or (rows.labels.dtype.kind == "f") != (self.classes is None):
            return np.zeros((len(rows), len(self.classes or [0])))
        if self.classes is None:
            return np.nan_to_num(rows.labels - self.level)[:, None]
        names, codes = np.unique(rows.labels, return_inverse=True)
        return (find_names(names.tolist(), self.classes)[codes, None] == np.arange(len(self.classes))).astype(float)

    def answers(self, target: Rows) -> Array:
        """The target's own labels where it has them, and the head's predictions elsewhere."""
        outputs = self.design(target) @ self.theta
        given = self.targets(target)
        if self.classes is not None:
            outputs = (outputs.argmax(axis=1)[:, None] == np.arange(len(self.classes))).astype(float)
            if target.labelled.any() and not given.any():
                raise MismatchError(
                    f"The target's labels are none of the pool's ({listing(self.classes)}). "
                    "Name the classes alike, or leave the target's labels out."
                )
        return np.where(target.labelled[:, None], given, outputs)
