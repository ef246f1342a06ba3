"""Everything that the choice of a remedy may look at."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import binomial_upper, conformal_quantile, effective_size
from deadreckon.assessment import Sample
from deadreckon.shift import Evidence
from deadreckon.workflows.guard._novelty import Novelty

NOVEL = 0.01
"""The share of usual rows that is deferred as novel."""
REFUTED = 0.05
"""A sample overrules the reference when its coverage is this unlikely under the promise."""


@dataclass(frozen=True)
class Setting:
    """Without a target, ``evidence`` is about the reference itself and ``kind`` is None."""

    evidence: Evidence
    kind: str | None
    performance: Interval | None
    novel_share: Interval | None
    sample: Sample | None
    coverage: float
    max_risk: float

    @cached_property
    def novelty(self) -> Novelty:
        # A new class that hides inside a known one reads as a mixed shift in which most rows are familiar.
        mostly_familiar = self.novel_share is not None and self.novel_share.high < 0.5
        return Novelty.fit(self.evidence, learn=self.kind == "novel" or (self.kind == "mixed" and mostly_familiar))

    @cached_property
    def scores(self) -> Array:
        """The novelty of the evidence's ``near`` rows."""
        return self.novelty.score(self.evidence.near)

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
