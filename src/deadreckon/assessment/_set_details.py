"""What an audit of labels, masks or entities shows beside its verdict."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon.assessment._assessor import Assessment, Assessor
from deadreckon.calibration import label_thresholds
from deadreckon.estimation import SetEstimator
from deadreckon.metrics import class_figures
from deadreckon.outputs import Items, Outputs, set_task_of, task_of
from deadreckon.sampling import folds

WORST_ROWS = 8
FOLDS = 5
MOST_TUNED_CELLS = 2**21
CURVE_THRESHOLDS = np.concatenate([np.logspace(-4, -2, 17)[:-1], np.arange(1, 100) / 100]).astype(np.float32)


@dataclass(frozen=True)
class ClassRow:
    name: str
    reference_rows: int
    """That hold the class."""
    reference: Mapping[str, Interval]
    target: Mapping[str, Interval] | None
    """Precision, recall and F1."""


@dataclass(frozen=True)
class LabelThresholds:
    thresholds: Mapping[str, float]
    """With the best F1 on the reference."""
    now: Mapping[str, float]
    held_out: Mapping[str, float]
    """Micro and macro F1 on the reference: as it is, and with thresholds from other folds."""


@dataclass(frozen=True)
class WorstRow:
    row: int
    f1: float
    outputs: Outputs


@dataclass(frozen=True)
class SetDetails:
    by_class: tuple[ClassRow, ...]
    by_class_basis: Literal["measured", "estimated"]
    label_thresholds: LabelThresholds | None
    _missed: Mapping[str, Array]
    """For each side, the share of true items under each of ``_thresholds``."""
    _thresholds: Array
    _row_f1: tuple[Array, Array] | None
    """Each row's expected F1, on the reference and on the target."""
    _worst: tuple[WorstRow, ...]
    """Empty unless the rows were asked for."""

    def at_positions(self, positions: Array) -> "SetDetails":
        """For a target that is a sample of a file, with the file's own row numbers."""
        return replace(self, _worst=tuple(replace(worst, row=int(positions[worst.row])) for worst in self._worst))


def set_details(assessor: Assessor, assessment: Assessment, show_rows: bool) -> SetDetails:
    reference = assessor.reference
    estimator = assessor.estimator
    estimate = assessment.estimate
    assert isinstance(estimator, SetEstimator)
    task = set_task_of(reference)
    sample = assessor.baseline.reference
    missed = {"reference": _missed(sample, *task.judged_items(sample))}
    now: Mapping[str, Mapping[str, Interval]] = {}
    rows = reference
    positions = np.arange(len(reference))
    f1 = 1 - task.errors(reference)
    expected = None
    if estimate is not None and assessment.target is not None:
        evidence = estimate.diagnosis._evidence
        now = estimate.classes
        old, new = (
            _missed(o, task.items(o), estimator.calibration.true(task.items(o))) for o in (sample, evidence.target)
        )
        missed["new data, estimated"] = np.maximum.accumulate(missed["reference"] + new - old).clip(0, 1)
        rows = assessment.target
        positions = evidence.rows
        f1 = estimate._rows
        expected = estimator.expected_f1(estimator.beliefs), f1
        if assessment.fully_labelled:
            labelled = rows._labelled_rows()
            positions = np.flatnonzero(rows.labelled)
            now = class_figures(labelled)
            f1 = 1 - task.errors(labelled)
            missed["new data"] = _missed(labelled, *task.judged_items(labelled))
    holding = (task.overlaps(reference)[:, 2] > 0).sum(axis=0).tolist()
    before = class_figures(reference)
    worst = np.argsort(f1, kind="stable")[: WORST_ROWS if show_rows else 0]
    return SetDetails(
        by_class=tuple(ClassRow(name, n, before[name], now.get(name)) for name, n in zip(before, holding, strict=True)),
        by_class_basis="estimated" if now and not assessment.fully_labelled else "measured",
        label_thresholds=None if task.holds_counts else _label_thresholds(assessor),
        _missed=missed,
        _thresholds=CURVE_THRESHOLDS,
        _row_f1=expected,
        _worst=tuple(WorstRow(int(positions[at]), float(f1[at]), rows.take([positions[at]])) for at in worst),
    )


def _missed(rows: Outputs, items: Items, true: Array) -> Array:
    weights = set_task_of(rows).true_weights(true)
    bins = np.searchsorted(CURVE_THRESHOLDS, items.scores.ravel(), "right")
    under = np.bincount(bins, weights.ravel(), len(CURVE_THRESHOLDS) + 1).cumsum()
    return under[:-1] / (under[-1] or math.nan)


def _label_thresholds(assessor: Assessor) -> LabelThresholds | None:
    reference = assessor.baseline.reference
    reference = reference.take(slice(MOST_TUNED_CELLS // len(reference.classes)))
    probs = reference.probs
    labels = reference._require("labels")
    weights = np.ones(len(reference)) if reference.weights is None else reference.weights
    if len(parts := folds(len(reference), FOLDS, units=reference.units)) < FOLDS or not labels.any():
        return None
    decided = np.zeros(probs.shape, bool)
    for held in parts:
        thresholds = label_thresholds(probs[~held], labels[~held], weights[~held])
        decided[held] = task_of(reference).with_threshold(reference.take(held), thresholds, 0).predictions
    metrics = [assessor.objective.metric(name, reference) for name in ("micro_f1", "macro_f1")]
    now, tuned = (
        {metric.name: metric.value(weights @ metric.statistics(rows)) for metric in metrics}
        for rows in (reference, reference._evolve(_predictions=decided))
    )
    best = label_thresholds(probs, labels, weights).tolist()
    return LabelThresholds(dict(zip(reference.classes, best, strict=True)), now, tuned)
