"""The share of anomalous rows, from how many more rows score high than normal rows do."""

from collections.abc import Sequence

import numpy as np

from deadreckon._base.errors import TooFewError
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon.estimation._expected import groups_of
from deadreckon.estimation._result import Estimate
from deadreckon.metrics import Metric
from deadreckon.novelty import excess_share
from deadreckon.shift import Baseline, Diagnosis

TAIL = 0.9
"""The quantile of the normal scores above which the excess is counted. A lower one sees more, with more noise."""
HIDDEN = 2.0
"""The range allows that as many anomalies again look normal. See benchmarks/anomalies.py."""
REASON = (
    "The estimate is the excess of rows that score above 90% of the normal ones. Anomalies that look normal are "
    "missed, so it leans low, and a drift of the normal rows counts as anomalies."
)


class AnomalyEstimator:
    def __init__(self, baseline: Baseline, metrics: Sequence[Metric]) -> None:
        self.name = metrics[0].name

    def estimate(self, diagnosis: Diagnosis, *, details: bool = True) -> Estimate:
        evidence = diagnosis._evidence
        detector = evidence.detector
        scores = evidence.novelty
        if detector is None or scores is None:
            raise TooFewError("Finding anomalies needs 20 independent normal rows, and the same columns on both sides.")
        normal = detector.scores_
        weights = np.ones(len(detector.scores_))

        def figure(own: Array) -> Interval:
            seen = excess_share(normal, weights, own, TAIL)
            if not diagnosis.detected:
                return seen
            high = max(seen.high, HIDDEN * seen.value, excess_share(normal, weights, own).high)
            return Interval(seen.value, seen.low, min(1.0, high))

        groups: dict[str, dict[str, dict[str, Interval]]] = {}
        for column, name, inside in groups_of(evidence.subsample) if details else ():
            groups.setdefault(column, {})[name] = {self.name: figure(scores[inside])}
        share = figure(scores)
        return Estimate(
            values={self.name: share},
            methods={"excess_share": share.value},
            weights={},
            reason=REASON,
            skipped={},
            classes={},
            confusion=None,
            groups=groups,
            diagnosis=diagnosis,
            _rows=_chances(detector._p_values(scores), share.value),
            _headline=self.name,
        )


def _chances(p_values: Array, share: float) -> Array:
    """Roughly, for choosing rows to label: the anomalies' p-values are taken to have the density 0.2 p^-0.8."""
    anomalous = max(share, 0.01) * 0.2 * p_values**-0.8
    return anomalous / (anomalous + max(1 - share, 0.01))
