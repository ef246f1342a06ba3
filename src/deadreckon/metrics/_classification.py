"""Metrics of hard predictions. Labels and predictions are class names or positions."""

from typing import Any

import numpy as np

from deadreckon._base.errors import InputError
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array, row_name, same_rows
from deadreckon._numerics.quantile import LEVEL
from deadreckon.metrics._intervals import share_interval
from deadreckon.outputs import distinct

# Each ratio is hits / (a * rows that have the class + b * rows predicted as the class).
RATIOS = {"precision": (0.0, 1.0), "recall": (1.0, 0.0), "f1": (0.5, 0.5)}


def accuracy(labels: Any, predictions: Any) -> float:
    """The share of rows predicted correctly.

    >>> dr.metrics.accuracy(["cat", "dog"], ["cat", "cat"])
    0.5
    """
    truth, predicted, _ = _coded(labels, predictions)
    return float(np.mean(truth == predicted))


def balanced_accuracy(labels: Any, predictions: Any) -> float:
    """The mean recall of the classes that occur among the labels."""
    return recall(labels, predictions)


def precision(labels: Any, predictions: Any, *, positive: Any = None) -> float:
    """Precision of the class ``positive``, or its mean over the predicted classes. NaN if it is never predicted."""
    return _ratio("precision", labels, predictions, positive)


def recall(labels: Any, predictions: Any, *, positive: Any = None) -> float:
    """Recall of the class ``positive``, or its mean over the classes that occur. NaN if it never occurs."""
    return _ratio("recall", labels, predictions, positive)


def f1(labels: Any, predictions: Any, *, positive: Any = None) -> float:
    """F1 of the class ``positive``, or its mean over the classes that occur or are predicted."""
    return _ratio("f1", labels, predictions, positive)


def _ratio(name: str, labels: Any, predictions: Any, positive: Any) -> float:
    truth, predicted, codes = _coded(labels, predictions)
    chosen = None if positive is None else codes.get(distinct([positive], "positive")[0][0], len(codes))
    return ratio_interval(name, truth, predicted, len(codes) + 1, chosen).value


def _coded(labels: Any, predictions: Any) -> tuple[Array, Array, dict[str, int]]:
    codes: dict[str, int] = {}
    columns = {}
    for name, values in (("labels", labels), ("predictions", predictions)):
        texts, rows, _ = distinct(values, name)
        if "" in texts:
            raise InputError(f"{name} has a gap in {row_name(np.argmax(rows == texts.index('')))}. Remove that row.")
        columns[name] = np.array([codes.setdefault(text, len(codes)) for text in texts], int)[rows]
    same_rows(**columns)
    return columns["labels"], columns["predictions"], codes


def ratio_interval(
    name: str, labels: Array, predictions: Array, classes: int, positive: int | None = None, level: float = LEVEL
) -> Interval:
    """One class's ratio or the mean over classes, with a delta-method interval. Label -1 is nobody's class."""
    of_actual, of_predicted = RATIOS[name]
    labels = np.where(labels < 0, classes, labels)
    right = labels == predictions
    hits = np.bincount(labels[right], minlength=classes + 1)
    totals = of_actual * np.bincount(labels, minlength=classes + 1)
    totals += of_predicted * np.bincount(predictions, minlength=classes + 1)
    counted = totals > 0
    counted[classes] = False
    if positive is not None:
        counted &= np.arange(classes + 1) == positive
    if not counted.any():
        return Interval(np.nan, 0.0, 1.0)
    ratios = np.divide(hits, totals, out=np.zeros(classes + 1), where=counted)
    scale = counted / (np.sqrt(np.maximum(totals * (totals - 1), 1)) * counted.sum())
    influence = (right - of_actual * ratios[labels]) * scale[labels] - of_predicted * (ratios * scale)[predictions]
    rows = counted.sum() ** 2 / (1 / totals[counted]).sum()
    return share_interval(float(ratios[counted].mean()), max(influence @ influence, 0.0), rows, level)
