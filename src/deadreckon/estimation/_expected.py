"""Expected counts, and the metrics that follow from them, once the accuracy has been estimated."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.sparse import csr_array
from scipy.special import expit, logit

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import binomial_interval
from deadreckon._numerics.softmax import log_softmax
from deadreckon.estimation._estimator import chosen
from deadreckon.metrics import RATIOS
from deadreckon.outputs import Outputs
from deadreckon.shift import Diagnosis

MOST_GROUPS = 50
AUROC_CLASSES = 100


class Expectation:
    """Row probabilities matched to the accuracy's low end, value and high end, on the evidence's ``subsample`` rows.

    A metric's range joins its spread over those three with the sampling noise of the rows that it rests on.
    """

    def __init__(self, diagnosis: Diagnosis, beliefs: Array, accuracy: Interval) -> None:
        evidence = diagnosis._evidence
        self.rows = evidence.subsample
        self.beliefs = beliefs
        self.reference = evidence.baseline.reference
        self.predicted, self.classes = self.rows.predictions, len(self.rows.classes)
        self.design_effect = evidence.design_effects[0]
        self.known = np.ones(len(self.predicted))
        if diagnosis.kind == "novel" and diagnosis.novel_share and evidence.novelty is not None:
            self.known = matched(-2 * evidence.novelty, 1 - diagnosis.novel_share.value)
        odds = logit(np.clip(chosen(beliefs, self.predicted) * self.known, 1e-6, 1 - 1e-6))
        self.right = np.array([matched(odds, share) for share in (accuracy.low, accuracy.value, accuracy.high)])
        self.elsewhere = np.maximum(self.known - self.right, 0)

    @cached_property
    def others(self) -> Array:
        """Each row's probabilities, given that its true class is another of the model's."""
        others = self.beliefs + self.beliefs.dtype.type(1e-20)
        others[np.arange(len(others)), self.predicted] = 0
        return others / others.sum(axis=1, keepdims=True)

    def label_probabilities(self, scenario: int) -> Array:
        """(n, k) at the accuracy's low end, value or high end. What a row lacks of 1 is for classes outside the k."""
        probs = self.others * self.elsewhere[scenario, :, None].astype(self.others.dtype)
        probs[np.arange(len(probs)), self.predicted] = self.right[scenario]
        return probs

    def confusion(self) -> Array:
        where = (self.predicted, np.arange(len(self.predicted)))
        shape = (self.classes, len(self.predicted))
        counts = (csr_array((self.elsewhere[1], where), shape) @ self.others).T
        counts[np.diag_indices(self.classes)] = np.bincount(self.predicted, self.right[1], self.classes)
        outside = np.bincount(self.predicted, 1 - self.right[1] - self.elsewhere[1], self.classes)
        return np.vstack([counts, np.maximum(outside, 0)]) / len(self.predicted)

    def by_class(self) -> dict[str, dict[str, Interval]]:
        ratios = self._ratios(np.ones(len(self.predicted), bool))
        return {
            name: {metric: _ranged(values[:, at], rows[at]) for metric, (values, rows) in ratios.items()}
            for at, name in enumerate(self.rows.classes)
        }

    def by_group(self) -> dict[str, dict[str, dict[str, Interval]]]:
        table: dict[str, dict[str, dict[str, Interval]]] = {}
        for column, name, mask in groups_of(self.rows):
            accuracy = _ranged(self.right[:, mask].mean(axis=1), self._support(mask.sum()))
            table.setdefault(column, {})[name] = {"accuracy": accuracy, **self.overall(mask)}
        return table

    def overall(self, mask: Array | None = None) -> dict[str, Interval]:
        mask = np.ones(len(self.predicted), bool) if mask is None else mask
        figures = {}
        for metric, (values, rows) in self._ratios(mask).items():
            counted = (rows > 0) & ((np.arange(self.classes) == 1) | (self.classes > 2))
            support = counted.sum() ** 2 / (1 / rows[counted]).sum() if counted.any() else 0
            figures[metric] = _ranged(values[:, counted].sum(axis=1) / max(counted.sum(), 1), support)
        areas = self._auroc(mask)
        # Matching the accuracy barely moves a ranking, so the area is also allowed half of the accuracy's range.
        shares = self.right[:, mask].mean(axis=1)
        areas = np.append(areas, areas[1] + (shares - shares[1]) / 2)
        return figures | {"auroc": _ranged(areas, self._support(mask.sum()))}

    def _support(self, rows: Array) -> Array:
        """The sample size behind a figure on that many target rows, given that the reference is finite too."""
        return rows / (1 + len(self.predicted) / len(self.reference) * self.design_effect)

    def _ratios(self, mask: Array) -> dict[str, tuple[Array, Array]]:
        """For each metric, its (3, k) values and the (k,) rows behind them: 0 where under one row is expected."""
        hits = np.array([np.bincount(self.predicted[mask], right[mask], self.classes) for right in self.right])
        actual = hits + (self.elsewhere * mask).astype(self.others.dtype) @ self.others
        predicted = np.bincount(self.predicted[mask], minlength=self.classes)
        ratios = {}
        for metric, (of_actual, of_predicted) in RATIOS.items():
            totals = of_actual * actual + of_predicted * predicted
            ratios[metric] = hits / np.maximum(totals, 1e-12), self._support(totals[1] * (totals[1] >= 1))
        return ratios

    def _auroc(self, mask: Array) -> Array:
        """The expected area, ranking by the raw scores; over many classes, the mean of the most predicted 100."""
        logs = log_softmax(self.rows._as_logits()[mask])
        predicted = self.predicted[mask]
        areas = []
        common = np.argsort(-np.bincount(predicted, minlength=self.classes), kind="stable")[:AUROC_CLASSES]
        right = self.right[:, mask]
        elsewhere = self.elsewhere[:, mask]
        for at in [1] if self.classes == 2 else common:
            chance = np.where(predicted == at, right, elsewhere * self.others[mask, at])
            if 1 <= chance[1].sum() <= len(predicted) - 1:
                scores = logs[:, 1] - logs[:, 0] if self.classes == 2 else logs[:, at]
                areas.append(expected_auroc(scores, chance))
        return np.mean(areas, axis=0) if areas else np.full(3, np.nan)


def expected_auroc(scores: Array, chances: Array) -> Array:
    """The area for each row of ``chances``, which holds every row's probability of being positive."""
    ties = np.unique(scores, return_inverse=True)[1]
    positive = np.array([np.bincount(ties, chance) for chance in chances])
    negative = np.bincount(ties) - positive
    pairs = np.maximum(positive.sum(axis=1) * negative.sum(axis=1), 1e-12)
    return (positive * (negative.cumsum(axis=1) - negative / 2)).sum(axis=1) / pairs


def matched(odds: Array, share: float) -> Array:
    """Probabilities with these log-odds plus the one constant that makes their mean ``share``."""
    odds = np.clip(odds, -50, 50)
    share = float(np.clip(share, 1e-9, 1 - 1e-9))
    return expit(odds + brentq(lambda step: expit(odds + step).mean() - share, -100, 100, xtol=1e-9))


def groups_of(outputs: Outputs) -> Iterator[tuple[str, str, Array]]:
    """The column, name and rows of each column's 50 largest groups."""
    if outputs.groups is not None:
        for column, values in zip(outputs.group_names, outputs.groups.reshape(len(outputs), -1).T, strict=True):
            names, counts = np.unique(values, return_counts=True)
            for name in names[np.argsort(-counts, kind="stable")[:MOST_GROUPS]]:
                yield column, str(name), values == name


def _ranged(values: Array, rows: Array | float) -> Interval:
    value = float(np.clip(values[1], 0, 1))
    if not rows or np.isnan(value):
        return Interval(np.nan, 0.0, 1.0)
    noise = binomial_interval(value * float(rows), float(rows))
    below = np.hypot(value - noise.low, value - values.min())
    above = np.hypot(noise.high - value, values.max() - value)
    return Interval(value, max(0.0, float(value - below)), min(1.0, float(value + above)))
