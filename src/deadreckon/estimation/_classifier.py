"""A classifier's accuracy: which estimators to believe under each kind of shift, and how far."""

from collections.abc import Mapping, Sequence

import numpy as np

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import binomial_interval, effective_size
from deadreckon.estimation._consulted import EstimatorResults, FittedEstimators
from deadreckon.estimation._estimator import ESTIMATORS
from deadreckon.estimation._expected import Expectation
from deadreckon.estimation._from_beliefs import ExpectedMetric
from deadreckon.estimation._method_error import method_error
from deadreckon.estimation._rehearsal import Rehearsal
from deadreckon.estimation._result import Estimate
from deadreckon.estimation._settings import SETTINGS
from deadreckon.estimation._transport import balanced
from deadreckon.metrics import Metric
from deadreckon.shift import Baseline, Diagnosis, corrected

VOTERS = {
    "none": ("doc",),
    "label": ("prior_corrected",),
    "novel": ("novel_as_errors",),
    "covariate": SETTINGS.voters,
    "mixed": SETTINGS.voters,
}
REASONS = {
    "none": (
        "No shift was detected, so the estimate is the reference's accuracy, adjusted for the change in confidence."
    ),
    "label": "A new mix of classes explains the data, so the reference is reweighted to that mix. Transport methods "
    "would mistake the new mix for errors.",
    "novel": "If the unfamiliar rows are of a new class, they are all errors. If they are odd rows of known classes, "
    "the model's confidence is the better guide. Only labels tell which, so the range covers both.",
    "covariate": "The inputs changed, so no single estimator can be trusted. This is a trimmed mean of several that "
    "fail in different ways; those that use confidence alone tend to be too high.",
    "mixed": "Both the inputs and the mix of classes changed, and no single estimator allows for both. This is a "
    "trimmed mean of several that fail in different ways.",
}
REHEARSED = " Each is weighted by its record in the stress test of this model."
SCORES_ALONE = (
    " With no embeddings or features, other kinds of shift can pass for this one, and the range is widened for that."
)


class ClassifierEstimator:
    def __init__(self, baseline: Baseline, metrics: Sequence[Metric]) -> None:
        self.rehearsal: Rehearsal | None = None
        self.baseline = baseline
        self.fitted = FittedEstimators(baseline)
        self.headline = metrics[0].name
        self.others = [
            ExpectedMetric(metric, baseline.reference, baseline.probs)
            for metric in metrics
            if metric.name != "accuracy" or baseline.reference.weights is not None
        ]

    def estimate(self, diagnosis: Diagnosis, *, details: bool = True) -> Estimate:
        """Without ``details``, only the objective's metrics are worked out, by only the estimators that they need."""
        results = EstimatorResults(self.fitted, diagnosis)
        votes = results.ask(*VOTERS[diagnosis.kind])
        if "cot" in results.skipped:
            votes |= results.ask("soft_transport")
        rehearsal = self.rehearsal if diagnosis.kind in ("covariate", "mixed") else None
        weights = trimmed_weights(votes, rehearsal.trust(votes) if rehearsal else dict.fromkeys(votes, 1.0))
        value = sum(weights[name] * votes[name] for name in votes)
        reach = method_error(results, votes, value)
        # A rehearsal can show that the usual range is too narrow for this model, but never that it is too wide.
        accuracy = self._range(results, value, *np.maximum(reach, rehearsal.reach() if rehearsal else 0))
        expectation = Expectation(diagnosis, self._beliefs(results), accuracy)
        if details:
            results.ask(*(name for name, kind in ESTIMATORS.items() if kind._always_shown))
        values = {"accuracy": accuracy, **(expectation.overall() if details else {})}
        if self.others:
            low, central, high = map(expectation.label_probabilities, range(3))
            values |= {
                other.metric.name: other.interval(expectation.rows, central, (low, high)) for other in self.others
            }
        blind = results.evidence.field == "scores"
        return Estimate(
            values=values,
            methods=dict(sorted(results.values.items())),
            weights=weights,
            reason=REASONS[diagnosis.kind]
            + SCORES_ALONE * (diagnosis.detected and blind)
            + (REHEARSED if rehearsal else ""),
            skipped=results.skipped,
            classes=expectation.by_class() if details or diagnosis.kind not in ("none", "label") else {},
            confusion=expectation.confusion() if details else None,
            groups=expectation.by_group() if details else {},
            diagnosis=diagnosis,
            _rows=expectation.right[1],
            _headline=self.headline,
        )

    def _range(self, results: EstimatorResults, value: float, below: float, above: float) -> Interval:
        evidence = results.evidence
        reference = self.fitted.reference
        weights = np.ones(len(evidence.weights)) if results.diagnosis.kind == "none" else evidence.weights
        on_reference, on_target = evidence.design_effects
        rows = 1 / (on_reference / effective_size(weights) + on_target / len(evidence.target))
        # Confidence foretells part of each row's outcome, and that part adds no sampling noise.
        gain = np.clip(reference.right.var() / max((reference.right - reference.confidence).var(), 1e-12), 1, 1.5)
        noise = binomial_interval(value * rows * gain, rows * gain)
        low = value - np.hypot(value - noise.low, below)
        high = value + np.hypot(noise.high - value, above)
        return Interval(float(value), max(0.0, float(low)), min(1.0, float(high)))

    def _beliefs(self, results: EstimatorResults) -> Array:
        """Class probabilities of the ``subsample`` under the diagnosis, before they are matched to the accuracy."""
        evidence = results.evidence
        kind = results.diagnosis.kind
        assert evidence.probs is not None and evidence.priors is not None
        probs = evidence.probs[: len(evidence.subsample)]
        if kind in ("covariate", "mixed"):
            pulled = balanced(results.subsample.probs, self.fitted.reference.priors, len(self.baseline.reference))
            return (pulled + results.opinions.clusters) / 2 if "clusters" in results.values else pulled
        return probs if kind == "none" else corrected(probs, evidence.priors.weights)


def trimmed_weights(votes: Mapping[str, float], trust: Mapping[str, float]) -> dict[str, float]:
    """The weights of a trimmed mean. Under equal trust it leaves out the highest and the lowest of three or more."""
    ranked = sorted(votes, key=votes.__getitem__)
    trimmed = 1 / len(ranked) if len(ranked) > 2 else 0.0
    edges = np.cumsum([0.0, *(trust[name] for name in ranked)]) / sum(trust.values())
    kept = np.diff(np.clip(edges, trimmed, 1 - trimmed)).round(12)
    return {name: float(kept[ranked.index(name)] / kept.sum()) for name in votes}
