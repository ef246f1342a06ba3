"""A metric's name and figures as people read them."""

import math

from deadreckon._base.results import Interval
from deadreckon.assessment import Objective
from deadreckon.metrics import Metric
from deadreckon.report._format import number, percent, short

OF_ONE_CLASS = ("precision", "recall", "f1")
USUAL_POSITIVES = ("1", "true", "yes", "positive")


def figure(value: float | None, is_share: bool) -> str:
    if value is None or math.isnan(value):
        return "n/a"
    if math.isinf(value):
        return "no limit"
    return percent(value) if is_share else number(value)


def ends(interval: Interval, is_share: bool) -> str:
    return f"{figure(interval.low, is_share)} to {figure(interval.high, is_share)}"


def ranged(interval: Interval | None, is_share: bool) -> str:
    if interval is None or math.isnan(interval.value):
        return "n/a"
    return f"{figure(interval.value, is_share)} ({ends(interval, is_share)})"


def subject(metric: Metric, objective: Objective) -> str:
    """The metric's title, with its class where that is not plain."""
    if metric.name not in OF_ONE_CLASS or (objective.positive or "").lower() in USUAL_POSITIVES:
        return metric.title
    if objective.positive is None:
        return f"Macro {metric.title if metric.title.isupper() else metric.title.lower()}"
    return f"{metric.title} for {short(objective.positive)}"
