"""The default estimate: diagnose, then combine the estimators that suit the shift."""

from collections.abc import Callable, Sequence
from typing import Protocol

from deadreckon._base.errors import UnsupportedError
from deadreckon._numerics.arrays import Seed
from deadreckon.estimation._anomalies import AnomalyEstimator
from deadreckon.estimation._answers import AnswerEstimator
from deadreckon.estimation._classifier import ClassifierEstimator
from deadreckon.estimation._events import EventEstimator, predicts_events
from deadreckon.estimation._forecasts import ForecastEstimator
from deadreckon.estimation._regressor import RegressorEstimator
from deadreckon.estimation._rehearsal import Rehearsal
from deadreckon.estimation._result import Estimate
from deadreckon.estimation._sets import SetEstimator
from deadreckon.metrics import METRICS, Metric, MetricOptions
from deadreckon.outputs import Outputs
from deadreckon.shift import Baseline, Diagnosis, diagnosis_of


class TaskEstimator(Protocol):
    """Fitted on one reference, for some metrics, and then used on any number of targets."""

    def estimate(self, diagnosis: Diagnosis, *, details: bool = True) -> Estimate:
        """Without ``details``, only those metrics need be worked out."""


def _for_classifier(baseline: Baseline, metrics: Sequence[Metric]) -> TaskEstimator:
    return (EventEstimator if predicts_events(baseline.reference) else ClassifierEstimator)(baseline, metrics)


def _for_regressor(baseline: Baseline, metrics: Sequence[Metric]) -> TaskEstimator:
    return (ForecastEstimator if baseline.memory else RegressorEstimator)(baseline, metrics)


TASK_ESTIMATORS: dict[str, Callable[[Baseline, Sequence[Metric]], TaskEstimator]] = {
    "classification": _for_classifier,
    "regression": _for_regressor,
    "answers": AnswerEstimator,
    "anomalies": AnomalyEstimator,
    **dict.fromkeys(("multilabel", "masks", "tokens"), SetEstimator),
}


def estimate(reference: Outputs, target: Outputs, *, train: Outputs | None = None, rng: Seed = 0) -> Estimate:
    """The model's performance on the target, from the labelled reference and no label of the target.

    The range allows for both sample sizes and for the method's error, so it widens with the shift. A change in
    what the labels mean is invisible to it.
    """
    baseline = Baseline(reference, train, rng=rng)
    metric = METRICS[reference.task][0](baseline.whole, MetricOptions())
    return estimator_for(baseline, [metric]).estimate(diagnosis_of(baseline.observe(target)))


def estimator_for(baseline: Baseline, metrics: Sequence[Metric], rehearsal: Rehearsal | None = None) -> TaskEstimator:
    estimator = TASK_ESTIMATORS[baseline.reference.task](baseline, metrics)
    if rehearsal is None:
        return estimator
    if type(estimator) is not ClassifierEstimator:
        raise UnsupportedError(
            "A rehearsal serves only a classifier without a threshold or a rare class. Leave it out."
        )
    rehearsal.check(baseline.reference.classes)
    estimator.rehearsal = rehearsal
    return estimator
