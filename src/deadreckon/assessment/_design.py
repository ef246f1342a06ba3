"""How to spread a budget of labels over a target, and how large a budget a wanted precision needs."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit, ndtri

from deadreckon._base.errors import InputError
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import LEVEL
from deadreckon.calibration import isotonic
from deadreckon.estimation import matched
from deadreckon.metrics import confidence_odds
from deadreckon.sampling import hits_interval, strata_of

if TYPE_CHECKING:
    from deadreckon.assessment._assessor import Assessment


class Design(ABC):
    def __init__(self, assessment: "Assessment") -> None:
        assert assessment.estimate is not None and assessment.target is not None
        self.estimate = assessment.estimate
        self.target = assessment.target
        self.judgements = assessment.judgements
        self.estimated_rows = self.estimate.diagnosis._evidence.rows[: len(self.estimate._rows)]

    @abstractmethod
    def strata(self, pool: Array, budget: int) -> list[tuple[Array, int]]:
        """Disjoint sets of the pool's rows, each with the number to draw from it."""

    def labels_needed(self, margin: float) -> int:
        """About the fewest labels whose interval for the headline reaches no further than ``margin`` each way."""
        if not 0 < margin < (1 if self.judgements[0].metric.is_share else np.inf):
            raise InputError(
                f"The margin must be above 0, and for accuracy a share: 0.03 for 3 points, not {margin:g}."
            )
        return self._labels_needed(margin)

    @abstractmethod
    def _labels_needed(self, margin: float) -> int: ...


class ErrorDesign(Design):
    """Strata by each row's expected error."""

    def strata(self, pool: Array, budget: int) -> list[tuple[Array, int]]:
        expected = np.full(len(self.target), self.estimate._rows.mean())
        expected[self.estimated_rows] = self.estimate._rows
        return [(pool[run], count) for run, count in strata_of(expected[pool], expected[pool], budget)]

    def _labels_needed(self, margin: float) -> int:
        """From the spread that the reference's own interval shows."""
        headline, reference = self.judgements[0], self.estimate.diagnosis._evidence.baseline.whole
        totals = headline.metric.totals(reference._evolve(units=None))
        spread = np.sqrt(totals.variance(headline.metric.gradient(totals.sums)) * len(reference))
        if not headline.metric.is_share:
            spread *= headline.current.value / max(headline.reference.value, 1e-300)
        rows = (ndtri((1 + LEVEL) / 2) * spread / margin) ** 2
        return min(len(self.target), max(10, int(np.ceil(rows / (1 + rows / len(self.target))))))


class ClassifierDesign(Design):
    """Strata by each row's chance of being right."""

    def strata(self, pool: Array, budget: int) -> list[tuple[Array, int]]:
        right = self._chance_right()[pool]
        return [(pool[run], count) for run, count in strata_of(right, _spread(right), budget)]

    def _labels_needed(self, margin: float) -> int:
        odds = logit(np.clip(self._chance_right(), 1e-6, 1 - 1e-6))
        right = np.sort(matched(odds, self.judgements[0].current.value))
        right = (right + right.mean()) / 2  # Errors are never as neatly sorted as the model expects.
        low, high = 0, len(self.target)
        while high - low > 1:
            budget = (low + high) // 2
            runs = strata_of(right, _spread(right), budget)
            sizes, counts, shares = np.array([(len(run), count, right[run].mean()) for run, count in runs]).T
            unseen = (sizes - counts) / np.maximum(sizes - 1, 1)
            interval = hits_interval(counts * shares, counts, sizes / sizes.sum(), unseen, LEVEL)
            low, high = (low, budget) if interval.high - interval.low <= 2 * margin else (budget, high)
        return high

    def _chance_right(self) -> Array:
        """Rows that the estimate skipped go by their score."""
        right = np.empty(len(self.target))
        if len(self.estimated_rows) < len(self.target):
            odds = confidence_odds(self.target)
            right = np.interp(odds, *isotonic(odds[self.estimated_rows], self.estimate._rows))
        right[self.estimated_rows] = self.estimate._rows
        return right


def _spread(chance: Array) -> Array:
    return np.sqrt(np.maximum(chance * (1 - chance), 0))


class AnswerDesign(ClassifierDesign):
    """The chance of being right comes from the signals, a judge among them. Only the labels decide the figure."""

    def _chance_right(self) -> Array:
        right = np.full(len(self.target), self.estimate._rows.mean())
        right[self.estimated_rows] = self.estimate._rows
        return right


DESIGNS: dict[str, type[Design]] = {"classification": ClassifierDesign, "answers": AnswerDesign}
"""A task without a row draws by expected error."""


def design_for(assessment: "Assessment") -> Design:
    assert assessment.target is not None
    return DESIGNS.get(assessment.target.task, ErrorDesign)(assessment)
