"""Figures for each group and each intersection of groups."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import expit

from deadreckon._base.errors import MismatchError, OptionError, check_fraction
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array, as_array
from deadreckon._numerics.quantile import LEVEL, binomial_interval
from deadreckon.conformal import cells_of
from deadreckon.metrics import confidence_odds, positive_mean_interval
from deadreckon.outputs import Outputs, SetTask, align, task_of
from deadreckon.sampling import independent_size, unit_codes

MOST_CELLS = 100


@dataclass(frozen=True)
class Group:
    """Figures by name: ``group["accuracy"].low``. One that no row can tell has the value NaN."""

    where: Mapping[str, str]
    """The value of each group column that defines it."""
    rows: int
    labelled: int
    values: Mapping[str, Interval]

    def __getitem__(self, name: str) -> Interval:
        return self.values[name]


def breakdown(outputs: Outputs, decisions: Any = None, *, depth: int = 2, level: float = LEVEL) -> tuple[Group, ...]:
    """Each group, and each intersection of up to ``depth`` group columns, with intervals. At most the 100 largest of a
    column or a combination are given.

    The figures are ``accuracy`` and ``overconfidence``, which is the mean confidence less the accuracy, or ``mae``.
    With a guard's ``decisions`` on the same rows they are about its predictions, and ``coverage``, ``deferred`` and
    ``risk``, the error among accepted rows, are added. Each interval holds by itself: among many groups, one in ten
    will miss.

    >>> outputs = dr.Outputs(probs=[0.9] * 8, labels=[1, 1, 1, 1, 1, 1, 0, 0], groups=["a"] * 4 + ["b"] * 4)
    >>> [(group.where, group["accuracy"].value) for group in dr.groups.breakdown(outputs)]
    [({'group': 'a'}, 1.0), ({'group': 'b'}, 0.5)]
    """
    outputs._require("groups", "A breakdown")
    check_fraction("level", level)
    if depth < 1:
        raise OptionError(f"depth must be at least 1, not {depth}.")
    if decisions is None:
        outputs._labelled_rows("A breakdown")
    columns = _columns(outputs, decisions)
    labelled = outputs.labelled
    found = []
    units = unit_codes(outputs)
    for size in range(1, depth + 1):
        for names in combinations(outputs.group_names, size):
            cells, codes = cells_of(outputs, names)
            for at in np.sort(np.argsort(-np.bincount(codes), kind="stable")[:MOST_CELLS]):
                rows = np.flatnonzero(codes == at)
                share = independent_size(units[rows]) / len(rows)
                values = _figures({name: column[rows] for name, column in columns.items()}, level, share)
                found.append(
                    Group(dict(zip(names, cells[at], strict=True)), len(rows), int(labelled[rows].sum()), values)
                )
    return tuple(found)


def _columns(outputs: Outputs, decisions: Any) -> dict[str, Array]:
    """For each figure, what every row adds to it; NaN where a row does not count."""
    outputs._require_prediction()
    columns: dict[str, Array] = {}
    if decisions is not None:
        if len(as_array(decisions.accepted, "accepted")) != len(outputs):
            raise MismatchError(
                f"There are {len(decisions):,} decisions for {len(outputs):,} rows. Apply the guard to these."
            )
        columns["deferred"] = 1.0 - decisions.accepted
    if outputs.labels is None:
        return columns
    counted = np.where(outputs.labelled, 1, np.nan)
    if outputs.task == "regression":
        labels = outputs.labels
        if decisions is not None:
            columns["coverage"] = counted * ((decisions.low <= labels) & (labels <= decisions.high))
        return {"mae": np.abs(labels - outputs.predictions), **columns}
    if not task_of(outputs).has_model:
        return {"anomalous": outputs.labels, **columns}
    if isinstance(task_of(outputs), SetTask):
        return {"row_f1": 1 - task_of(outputs).errors(outputs), **columns}
    if not task_of(outputs).has_classes:
        errors = task_of(outputs).errors(outputs)
        if decisions is not None:
            columns["risk"] = np.where(decisions.accepted, errors, np.nan)
            columns["overconfidence"] = counted * decisions.confidence
        return {"accuracy": 1 - errors, **columns}
    if decisions is None:
        right = outputs.predictions == outputs.labels
        confidence = expit(confidence_odds(outputs))
    else:
        like = outputs._evolve(classes=decisions.classes)
        labels = align(outputs, like)._require("labels")
        rows = np.arange(len(outputs))
        right = decisions.predictions == labels
        confidence = decisions.probs[rows, decisions.predictions]
        columns["coverage"] = np.where(labels >= 0, decisions.sets[rows, np.maximum(labels, 0)], np.nan)
        columns["risk"] = np.where(decisions.accepted, counted * ~right, np.nan)
    return {"accuracy": counted * right, "overconfidence": counted * confidence, **columns}


def _figures(columns: Mapping[str, Array], level: float, share: float) -> dict[str, Interval]:
    """``share`` is the part of the rows that counts as independent."""
    figures: dict[str, Interval] = {}
    for name, column in columns.items():
        values = column[~np.isnan(column)]
        if name == "mae":
            figures[name] = (
                positive_mean_interval(values, level, share) if len(values) else Interval(math.nan, 0.0, math.inf)
            )
        elif name == "overconfidence":
            stated = float(values.mean()) if len(values) else math.nan
            accuracy = figures["accuracy"]
            figures[name] = Interval(stated - accuracy.value, stated - accuracy.high, stated - accuracy.low)
        else:
            figures[name] = binomial_interval(share * values.sum(), share * len(values), level)
    return figures
