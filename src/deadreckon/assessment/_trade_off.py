"""Precision, recall and the share flagged at every threshold, and the threshold that would give a wanted figure."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from deadreckon._base.errors import OptionError, check_fraction, listing
from deadreckon._numerics.arrays import Array
from deadreckon.assessment._chances import chance_right, class_chances
from deadreckon.assessment._threshold import roundest
from deadreckon.outputs import Outputs

if TYPE_CHECKING:
    from deadreckon.assessment._assessor import Assessment

GOALS = ("precision", "recall", "flagged")
FEWEST_FLAGGED = 20
"""The precision of fewer rows is mostly luck."""


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float
    precision: float
    recall: float
    flagged: float
    """The share of rows."""


@dataclass(frozen=True, eq=False)
class TradeOff:
    """One entry for each distinct score, from the highest down."""

    basis: Literal["measured", "estimated"]
    scores: Array
    precision: Array
    recall: Array
    flagged: Array
    rows: int

    @classmethod
    def measured(cls, rows: Outputs, positive: int) -> "TradeOff":
        return cls._of("measured", rows, positive, rows._require("labels") == positive)

    @classmethod
    def on_target(cls, assessment: "Assessment", positive: int) -> "TradeOff":
        target = assessment.target
        assert target is not None
        if assessment.fully_labelled:
            return cls.measured(target._labelled_rows(), positive)
        return cls._of("estimated", target, positive, class_chances(target, chance_right(assessment))[:, positive])

    @classmethod
    def _of(cls, basis: Literal["measured", "estimated"], rows: Outputs, positive: int, actual: Array) -> "TradeOff":
        negated, where = np.unique(-rows.probs[:, positive], return_inverse=True)
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        flagged, found = (np.bincount(where, part).cumsum() for part in (weights, weights * actual))
        precision = found / np.maximum(flagged, 1e-300)
        recall = found / max(found[-1], 1e-300)
        return cls(basis, -negated, precision, recall, flagged / flagged[-1], len(rows))

    def point(self, at: int) -> OperatingPoint:
        below = self.scores[at + 1] if at + 1 < len(self.scores) else self.scores.dtype.type(0)
        figures = (float(figure[at]) for figure in (self.precision, self.recall, self.flagged))
        return OperatingPoint(roundest(below, self.scores[at]), *figures)

    def points(self, count: int) -> tuple[OperatingPoint, ...]:
        """At most ``count``, spread evenly over the logarithm of the share flagged."""
        shares = np.geomspace(min(1.0, FEWEST_FLAGGED / self.rows), 1, count)
        return tuple(map(self.point, np.unique(np.searchsorted(self.flagged, shares * (1 - 1e-9))).tolist()))

    def reaching(self, goal: str, wanted: float) -> OperatingPoint | None:
        """The point that meets the goal and gives up least of the other figures. None if no threshold meets it."""
        if goal not in GOALS:
            raise OptionError(f"A threshold can be found for {listing(GOALS)}, not for {goal!r}.")
        if wanted != 1:
            check_fraction(goal, wanted)
        if goal == "recall":
            meeting = np.flatnonzero(self.recall >= wanted - 1e-12)[:1]
        elif goal == "flagged":
            meeting = np.flatnonzero(self.flagged <= wanted + 1e-12)
        else:
            meeting = np.flatnonzero((self.precision >= wanted - 1e-12) & (self.flagged * self.rows >= FEWEST_FLAGGED))
        return self.point(int(meeting[-1])) if len(meeting) else None
