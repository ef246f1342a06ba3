"""A guard for labels, pixels or entities: sets that bound the missed share, by conformal risk control."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import effective_size, weighted_quantile
from deadreckon.calibration import isotonic
from deadreckon.estimation import ItemCalibration
from deadreckon.metrics import mistakes
from deadreckon.outputs import Items, Outputs, set_task_of
from deadreckon.sampling import unit_codes
from deadreckon.workflows.guard._rules import Fit
from deadreckon.workflows.guard._setting import Setting, falls_short
from deadreckon.workflows.guard._thresholds import (
    effective_rows,
    expected_uncertainty_limit,
    row_weights,
    tightened_to_sample,
    uncertainty_limit,
)


@saveable("guard.sets")
@dataclass(frozen=True)
class SetRule:
    least: float
    """The smallest score in a set."""
    uncertainty_limit: float
    """The most mistakes that the model itself may expect in an accepted row. Infinite where no row is exact."""

    @property
    def can_accept(self) -> bool:
        return self.uncertainty_limit > -math.inf

    def decide(self, outputs: Outputs, novelty: Array) -> tuple[dict[str, Any], Array]:
        predictions, sets = set_task_of(outputs).predicted_sets(outputs, self.least)
        return {"predictions": predictions, "sets": sets}, self.sure(outputs)

    def sure(self, outputs: Outputs) -> Array:
        return _expected_mistakes(outputs) <= self.uncertainty_limit

    def sizes(self, outputs: Outputs) -> Array:
        """(n,) the items in each set, or for masks their share of the image."""
        task = set_task_of(outputs)
        items = task.items(outputs)
        return (_sizes(items, task.rows_count_alike) * (items.set_scores >= self.least)).sum(axis=(1, 2))


def fit_sets(setting: Setting) -> Fit[SetRule]:
    reference = setting.evidence.baseline.reference
    limit = math.inf
    if set_task_of(reference).can_be_exact:
        limit = uncertainty_limit(_expected_mistakes(reference), is_wrong(reference), reference, setting.max_risk)
    rule = SetRule(controlling(reference, row_weights(reference), setting.coverage), limit)
    fit = Fit(rule, "reference", round(effective_rows(reference)))
    if setting.kind not in (None, "none"):
        fit = Fit(SetRule(_lowered(rule.least, setting), _tightened(limit, setting)), "enlarged", fit.rows)
    elif setting.kind == "none":  # The tests can miss a shift, and a lower threshold keeps the guarantee.
        fit = replace(fit, rule=replace(rule, least=_lowered(rule.least, setting)))
    if (sample := setting.sample) is None:
        return fit
    rows = sample.outputs
    weights = sample.weights
    if math.isfinite(limit):
        limit = tightened_to_sample(
            fit.rule.uncertainty_limit, _expected_mistakes(rows), is_wrong(rows), weights, setting.max_risk
        )
    held, true = set_task_of(rows).held(rows, fit.rule.least)
    counted = true > 0
    short = falls_short(held[counted] / true[counted], (weights * true)[counted], setting.coverage)
    own = controlling(rows, weights, setting.coverage)
    if short or sample.contradicts or (fit.remedy == "enlarged" and 0 < own < fit.rule.least):
        return Fit(SetRule(own, limit), "sample", round(effective_size(weights)))
    return replace(fit, rule=replace(fit.rule, uncertainty_limit=limit))


def controlling(rows: Outputs, weights: Array, coverage: float) -> float:
    """The largest threshold whose missed share is small enough even if one more unit, of the largest size, is lost.

    This is conformal risk control (Angelopoulos, Bates, Fisch, Lei, Schuster 2022). With too few rows it is 0.
    """
    task = set_task_of(rows)
    items, true = task.judged_items(rows)
    stakes = task.true_weights(true) * weights[:, None, None]
    if not (counted := stakes > 0).any():
        return 0.0
    largest = np.bincount(unit_codes(rows), stakes.sum(axis=(1, 2))).max()
    return max(0.0, -float(weighted_quantile(-items.set_scores[counted], stakes[counted], coverage, largest)))


def is_wrong(rows: Outputs) -> Array:
    return mistakes(set_task_of(rows).overlaps(rows)) > 0


def _expected_mistakes(rows: Outputs) -> Array:
    """It is rounded, so that a row's batch cannot move it across the limit."""
    items = set_task_of(rows).items(rows)
    return mistakes(items.overlaps(items.counts * items.scores)).round(9)


def _sizes(items: Items, as_shares: bool) -> Array:
    return items.counts / items.counts[:, :1].sum(axis=2, keepdims=True) if as_shares else items.counts


def _lowered(least: float, setting: Setting) -> float:
    """The threshold at which the target's sets are as large as the reference's, and are expected to miss no more.

    The first holds up when all scores sink together, and the second when the rows get harder. It never rises.
    """
    reference = setting.evidence.baseline.reference
    target = setting.evidence.target
    task = set_task_of(reference)
    calibration = ItemCalibration(reference)
    before = task.items(reference)
    after = task.items(target)
    thresholds = [least]
    for stakes in (
        lambda items: _sizes(items, task.rows_count_alike),
        lambda items: task.true_weights(calibration.true(items)),
    ):
        old, new = (stakes(items).astype(np.float64) for items in (before, after))
        if old.any() and new.any():
            kept = old[before.set_scores >= least].sum() / old.sum()
            thresholds.append(-float(weighted_quantile(-after.set_scores[new > 0], new[new > 0], kept)))
    return max(0.0, min(thresholds))


def _tightened(limit: float, setting: Setting) -> float:
    """A row's odds of being wrong follow its expected mistakes, raised by as much as the estimate may be too high."""
    if not math.isfinite(limit):
        return limit
    assert setting.performance is not None
    reference = setting.evidence.baseline.reference
    expected = _expected_mistakes(setting.evidence.target)
    usual = np.interp(expected, *isotonic(_expected_mistakes(reference), is_wrong(reference).astype(float)))
    low, value = logit(np.clip([setting.performance.low, setting.performance.value], 1e-3, 1 - 1e-3))
    wrong = expit(logit(np.clip(usual, 1e-3, 1 - 1e-3)) + value - low)
    return min(limit, expected_uncertainty_limit(expected, wrong, np.ones(len(expected)), setting.max_risk))
