"""Every metric of some labelled outputs, with intervals."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from deadreckon._base.errors import check_fraction
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import LEVEL, binomial_interval
from deadreckon._numerics.softmax import TINY, log_odds, log_softmax
from deadreckon.metrics._by_task import METRICS
from deadreckon.metrics._calibration import calibration_intervals
from deadreckon.metrics._classification import RATIOS, ratio_interval
from deadreckon.metrics._intervals import positive_mean_interval, root, share_interval
from deadreckon.metrics._losses import brier_losses, log_losses
from deadreckon.metrics._metric import Metric, MetricOptions
from deadreckon.metrics._ranking import auroc_interval, fpr_interval, macro_auroc_interval
from deadreckon.metrics._ranking_metrics import MOST_CLASSES
from deadreckon.metrics._selective import area_intervals
from deadreckon.outputs import Outputs

UNDEFINED = {
    "precision": "the positive class is never predicted",
    "recall": "no row has a class that is counted",
    "balanced_accuracy": "no row has one of the model's classes",
    "f1": "the positive class neither occurs nor is predicted",
    "auroc": "only one class occurs",
    "nll": "no row has one of the model's classes",
    "error_auroc": "the predictions are all right or all wrong",
    "fpr_at_95_tpr": "the predictions are all right or all wrong",
}


@dataclass(frozen=True)
class Measurements:
    """Metrics by name: ``measurements["accuracy"].low``."""

    rows: int
    values: Mapping[str, Interval]
    undefined: Mapping[str, str]
    """Why each metric whose value is NaN cannot be computed."""

    def __getitem__(self, name: str) -> Interval:
        return self.values[name]


def measure(outputs: Outputs, *, level: float = LEVEL) -> Measurements:
    """Every metric on the labelled rows, each with an interval for the population that they were drawn from.

    With two classes, precision, recall and F1 are those of the second; with more, means over classes. A row of a
    class that the model lacks is an error. ``fpr_at_95_tpr`` is the share of wrong rows that pass the confidence
    threshold which keeps 95% of the right ones. The interval for accuracy is exact, and the others approximate.

    >>> dr.metrics.measure(dr.Outputs(probs=[0.9] * 20, labels=[1] * 20))["accuracy"].low < 0.9
    True
    """
    check_fraction("level", level)
    return measure_with(outputs, (), 1 if len(outputs.classes) == 2 else None, level)


def measure_with(
    outputs: Outputs, metrics: Sequence[Metric], positive: int | None, level: float = LEVEL
) -> Measurements:
    """The task's usual metrics, for that positive class, and then the given ones."""
    outputs._require_prediction()
    outputs = outputs._labelled_rows("Measuring a model")
    values = USUAL.get(outputs.task, _every_metric)(outputs, positive, level)
    if outputs.units is not None or outputs.weights is not None:
        values = _by_unit_and_weight(values, outputs, positive, level)
    values |= {metric.name: metric.measure(outputs, level) for metric in metrics}
    undefined = {name: UNDEFINED.get(name, "no row counts towards it") for name in values}
    return Measurements(len(outputs), values, {k: why for k, why in undefined.items() if math.isnan(values[k].value)})


def _by_unit_and_weight(
    values: Mapping[str, Interval], outputs: Outputs, positive: int | None, level: float
) -> dict[str, Interval]:
    """Figures that are a ``Metric`` respect both. The others get the errors' design effect, and need even weights."""
    kinds = {kind.name: kind for kind in METRICS[outputs.task]}
    options = MetricOptions(positive)
    widening = math.sqrt(METRICS[outputs.task][0](outputs, options).design_effect(outputs))
    figures = {}
    for name, figure in values.items():
        if name in kinds and (name != "auroc" or positive is not None or len(outputs.classes) <= MOST_CLASSES):
            figures[name] = kinds[name](outputs, options).measure(outputs, level)
        elif outputs.weights is None:
            low, high = (figure.value + widening * (end - figure.value) for end in (figure.low, figure.high))
            figures[name] = Interval(figure.value, max(0.0, low), min(2.0 if name == "brier" else 1.0, high))
    return figures


def confidence_odds(outputs: Outputs) -> Array:
    """The log-odds that the model gives its own prediction."""
    return log_odds(outputs._as_logits(TINY), outputs.predictions)


def _regression(outputs: Outputs, positive: int | None, level: float) -> dict[str, Interval]:
    errors = np.abs(outputs._require("labels") - outputs.predictions)
    return {"mae": positive_mean_interval(errors, level), "rmse": root(positive_mean_interval(errors**2, level))}


def _classification(outputs: Outputs, positive: int | None, level: float) -> dict[str, Interval]:
    labels = outputs._require("labels")
    predictions = outputs.predictions
    classes = len(outputs.classes)
    rows = len(outputs)
    odds = confidence_odds(outputs)
    right = labels == predictions
    logits = outputs._as_logits(TINY)
    halves = brier_losses(outputs) / 2
    losses = log_losses(outputs)
    half_brier = share_interval(halves.mean(), halves.var() / rows, rows, level)
    if positive is not None:
        area = auroc_interval(labels == positive, log_odds(logits, np.full(rows, positive)), level)
    else:
        area = macro_auroc_interval(labels, log_softmax(logits), level)
    return {
        "accuracy": binomial_interval(right.sum(), rows, level),
        "balanced_accuracy": ratio_interval("recall", labels, predictions, classes, None, level),
        **{name: ratio_interval(name, labels, predictions, classes, positive, level) for name in RATIOS},
        "auroc": area,
        "nll": positive_mean_interval(losses, level) if len(losses) else Interval(math.nan, 0.0, math.inf),
        "brier": Interval(2 * half_brier.value, 2 * half_brier.low, 2 * half_brier.high),
        **calibration_intervals(expit(odds), right.astype(float), level),
        **area_intervals(odds, 1.0 - right, level),
        "error_auroc": auroc_interval(right, odds, level),
        "fpr_at_95_tpr": fpr_interval(right, odds, level=level),
    }


def _every_metric(outputs: Outputs, positive: int | None, level: float) -> dict[str, Interval]:
    return {kind.name: kind(outputs, MetricOptions()).measure(outputs, level) for kind in METRICS[outputs.task]}


USUAL: dict[str, Callable[[Outputs, int | None, float], dict[str, Interval]]] = {
    "classification": _classification,
    "regression": _regression,
}
"""A task without a row reports each of its ``METRICS``."""
