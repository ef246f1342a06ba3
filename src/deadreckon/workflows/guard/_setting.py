"""Everything that the choice of a remedy may look at."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import binomial_upper, conformal_quantile, effective_size
from deadreckon.assessment import Assessment, Objective, Sample
from deadreckon.metrics import METRICS
from deadreckon.shift import Evidence
from deadreckon.workflows.guard._novelty import Novelty

NOVEL = 0.01
"""The share of usual rows that is deferred as novel."""
REFUTED = 0.05
"""A sample overrules the reference when its coverage is this unlikely under the promise."""


@dataclass(frozen=True)
class Setting:
    """Without a target, ``evidence`` is about the reference itself and there is no assessment."""

    evidence: Evidence
    objective: Objective
    assessment: Assessment | None
    coverage: float
    max_risk: float
    precision: float | None = None
    recall: float | None = None
    adapted: bool = False
    """Whether an adapter has learned from the reference, which then proves nothing."""

    @property
    def kind(self) -> str | None:
        """Of the shift. A failed data check is a shift even where no test fires."""
        if self.assessment is None or self.assessment.diagnosis is None:
            return None
        kind = self.assessment.diagnosis.kind
        return "covariate" if kind == "none" and (self.assessment.checks or self.adapted) else kind

    @property
    def novel_share(self) -> Interval | None:
        diagnosis = self.assessment and self.assessment.diagnosis
        return diagnosis.novel_share if diagnosis else None

    @property
    def sample(self) -> Sample | None:
        return None if self.assessment is None else self.assessment.sample

    @property
    def performance(self) -> Interval | None:
        """The task's default metric on the target, such as the accuracy: from the sample if it shows that."""
        if self.assessment is None or self.assessment.estimate is None:
            return None
        name = METRICS[self.evidence.subsample.task][0].name
        return (self.sample.values.get(name) if self.sample else None) or self.assessment.estimate[name]

    @property
    def positive(self) -> int | None:
        return self.objective.position(self.evidence.subsample)

    @property
    def max_risks(self) -> list[float]:
        """For each predicted class."""
        risks = [self.max_risk] * len(self.evidence.subsample.classes)
        if self.precision is not None and self.positive is not None:
            risks[self.positive] = 1 - self.precision
        return risks

    @cached_property
    def novelty(self) -> Novelty:
        # A new class that hides inside a known one reads as a mixed shift in which most rows are familiar.
        mostly_familiar = self.novel_share is not None and self.novel_share.high < 0.5
        return Novelty.fit(self.evidence, learn=self.kind == "novel" or (self.kind == "mixed" and mostly_familiar))

    @cached_property
    def scores(self) -> Array:
        """The novelty of the evidence's ``subsample`` rows."""
        return self.novelty.score(self.evidence.subsample)

    def novelty_cut(self, share: float = NOVEL) -> float:
        """The score that about ``share`` of the usual rows exceed. A small reference may have twice that."""
        cut = conformal_quantile(self.novelty.usual, 1 - share)
        return cut if cut < np.inf else conformal_quantile(self.novelty.usual, 1 - 2 * share)


def falls_short(hits: Array, weights: Array, promised: float) -> bool:
    """Whether a weighted sample shows that the share of hits is under the promised one."""
    if not len(hits):
        return False
    rows = effective_size(weights)
    return bool(binomial_upper(np.average(hits, weights=weights) * rows, rows, REFUTED) < promised)
