"""How to spread a budget of labels over a target, and how large a budget a wanted precision needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit, ndtri

from deadreckon._base.errors import OptionError
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import LEVEL
from deadreckon.assessment._chances import chance_right
from deadreckon.assessment._sample_intervals import relabelled
from deadreckon.estimation import matched
from deadreckon.metrics import Metric
from deadreckon.sampling import hits_interval, strata_of

if TYPE_CHECKING:
    from deadreckon.assessment._assessor import Assessment

LEAST_SIDE = 0.15
"""The least share of the labels for the flagged rows, and for the others, if any metric reads them."""


class Design(ABC):
    def __init__(self, assessment: "Assessment") -> None:
        assert assessment.estimate is not None and assessment.target is not None
        self.assessment = assessment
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
            raise OptionError(
                f"The margin must be above 0, and for accuracy a share: 0.03 for 3 points, not {margin:g}."
            )
        return max(self._labels_needed(margin), self._from_sample(margin))

    def _from_sample(self, margin: float) -> int:
        """The count at which the sample's own interval would be that narrow, as it shrinks towards a full count."""
        sample = self.assessment.sample
        headline = self.judgements[0]
        if sample is None or headline.basis != "sampled":
            return 0
        reach = (headline.current.high - headline.current.low) / 2
        if not margin < reach < np.inf:
            return 0
        whole = 1 / len(self.target)
        return round(1 / (whole + (margin / reach) ** 2 * (1 / len(sample.rows) - whole)))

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
        headline = self.judgements[0]
        reference = self.estimate.diagnosis._evidence.baseline.whole
        totals = headline.metric.totals(reference._evolve(units=None))
        spread = np.sqrt(totals.variance(headline.metric.gradient(totals.sums)) * len(reference))
        if not headline.metric.is_share:
            spread *= headline.current.value / max(headline.reference.value, 1e-300)
        rows = (ndtri((1 + LEVEL) / 2) * spread / margin) ** 2
        return min(len(self.target), max(10, int(np.ceil(rows / (1 + rows / len(self.target))))))


class EvenDesign(ErrorDesign):
    """Strata by each row's expected figure, all drawn from alike."""

    def strata(self, pool: Array, budget: int) -> list[tuple[Array, int]]:
        expected = np.full(len(self.target), self.estimate._rows.mean())
        expected[self.estimated_rows] = self.estimate._rows
        return [(pool[run], count) for run, count in strata_of(expected[pool], np.ones(len(pool)), budget)]


class AccuracyDesign(Design):
    """Strata by each row's chance of being right."""

    def strata(self, pool: Array, budget: int) -> list[tuple[Array, int]]:
        right = chance_right(self.assessment)[pool]
        return [(pool[run], count) for run, count in strata_of(right, _spread(right), budget)]

    def _labels_needed(self, margin: float) -> int:
        odds = logit(np.clip(chance_right(self.assessment), 1e-6, 1 - 1e-6))
        right = np.sort(matched(odds, self.judgements[0].current.value))
        right = (right + right.mean()) / 2  # Errors are never as neatly sorted as the model expects.
        low = 0
        high = len(self.target)
        while high - low > 1:
            budget = (low + high) // 2
            runs = strata_of(right, _spread(right), budget)
            sizes, counts, shares = np.array([(len(run), count, right[run].mean()) for run, count in runs]).T
            unseen = (sizes - counts) / np.maximum(sizes - 1, 1)
            interval = hits_interval(counts * shares, counts, sizes / sizes.sum(), unseen, LEVEL)
            low, high = (low, budget) if interval.high - interval.low <= 2 * margin else (budget, high)
        return high


class MetricDesign(Design):
    """For a classifier that is judged by more than accuracy. Flagged rows and the others are drawn from apart.

    Each side gets the mean of the shares that Neyman's rule gives it for each metric.
    """

    def __init__(self, assessment: "Assessment") -> None:
        super().__init__(assessment)
        self.right = chance_right(assessment)
        self.flagged = self.target.predictions == assessment.objective.position(self.target)
        metrics = [judgement.metric for judgement in self.judgements if judgement.metric.labels_from != "no rows"]
        if not metrics:
            raise OptionError("The share flagged needs no labels. Give --metric one that does, such as precision.")
        self.stakes = [self._stakes(metric) for metric in metrics]

    def _stakes(self, metric: Metric) -> Array:
        """(n,) how far each row's label can move the metric."""
        rows = self.target._evolve(embeddings=None, features=None, layers={})
        if_right, if_wrong = (metric.statistics(relabelled(rows, right, metric.positive)) for right in (True, False))
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        sums = (weights * self.right) @ if_right + (weights * (1 - self.right)) @ if_wrong
        if np.isnan(metric.value(sums)):
            return np.zeros(len(rows))
        return weights * np.abs((if_right - if_wrong) @ metric.gradient(sums))

    def strata(self, pool: Array, budget: int) -> list[tuple[Array, int]]:
        spreads = [stakes[pool] * _spread(np.clip(self.right[pool], 1e-3, 1 - 1e-3)) for stakes in self.stakes]
        shares = [spread / spread.sum() for spread in spreads if spread.any()]
        if not shares:
            return []
        effort = np.mean(shares, axis=0)
        sides = [side for side in (self.flagged[pool], ~self.flagged[pool]) if effort[side].any()]
        counts = [budget]
        if len(sides) == 2:
            first = round(budget * np.clip(effort[sides[0]].sum(), LEAST_SIDE, 1 - LEAST_SIDE))
            first = min(max(first, budget - sides[1].sum(), 1), sides[0].sum())
            counts = [first, budget - first]
        strata = []
        for side, count in zip(sides, counts, strict=True):
            # With a positive class, a row's chance of being right orders it better than its spread, which has two ends.
            order = self.right[pool][side] if self.judgements[0].metric.positive is not None else effort[side]
            strata += [(pool[side][run], drawn) for run, drawn in strata_of(order, effort[side], count) if count]
        return strata

    def _labels_needed(self, margin: float) -> int:
        everything = np.arange(len(self.target))
        low = 1
        high = len(self.target)
        while high - low > 1:
            budget = (low + high) // 2
            variance = 0.0
            for rows, count in self.strata(everything, budget):
                right = self.right[rows].mean()
                spread = np.mean(self.stakes[0][rows] ** 2) * right * (1 - right)
                variance += len(rows) * (len(rows) - count) * spread / max(count, 1)
            low, high = (low, budget) if ndtri((1 + LEVEL) / 2) * np.sqrt(variance) <= margin else (budget, high)
        return high


def _for_classifier(assessment: "Assessment") -> Design:
    plain = assessment.objective.metrics == ("accuracy",)
    return AccuracyDesign(assessment) if plain else MetricDesign(assessment)


def _spread(chance: Array) -> Array:
    return np.sqrt(np.maximum(chance * (1 - chance), 0))


DESIGNS: dict[str, Callable[["Assessment"], Design]] = {
    "classification": _for_classifier,
    "answers": AccuracyDesign,
    "anomalies": AccuracyDesign,
    **dict.fromkeys(("multilabel", "masks", "tokens"), EvenDesign),
}
"""A task without a row draws by expected error."""


def design_for(assessment: "Assessment") -> Design:
    assert assessment.target is not None
    return DESIGNS.get(assessment.target.task, ErrorDesign)(assessment)
