"""A guard that leaves every decision as the owner made it, and keeps its promises for each class."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import LEVEL, binomial_lower, weighted_quantile
from deadreckon.assessment import chance_right, class_chances
from deadreckon.calibration import best_factor
from deadreckon.estimation import matched
from deadreckon.outputs import Outputs
from deadreckon.workflows.guard._fit_classifier import split_for_temperature
from deadreckon.workflows.guard._rules import ByClassRule, Fit, Remedy
from deadreckon.workflows.guard._setting import Setting, falls_short
from deadreckon.workflows.guard._thresholds import (
    covering,
    effective_rows,
    expected_uncertainty_limit,
    row_weights,
    tightened_to_sample,
    uncertainty_limit,
)


def fit_by_class(setting: Setting) -> Fit[ByClassRule]:
    """Sets are calibrated within each true class (Vovk 2012), so they also hold under any new mix of classes."""
    rule, rows = _calibrated(setting)
    rule = _from_reference(rule, rows, setting)
    remedy: Remedy = "reference"
    if setting.kind not in (None, "none"):
        rule = _for_target(rule, setting)
        remedy = "class_priors" if setting.kind == "label" else "class_estimates"
    if setting.sample is not None:
        checked = _with_sample(rule, setting)
        if not (np.array_equal(checked.least, rule.least) and np.array_equal(checked.limits, rule.limits)):
            remedy = "sample"
        rule = checked
    counts = [effective_rows(rows.take(rows.labels == position)) for position in range(len(rows.classes))]
    return Fit(rule, remedy, round(min(counts)))


def _calibrated(setting: Setting) -> tuple[ByClassRule, Outputs]:
    """The rule's probabilities, and the labelled rows that did not shape their order."""
    baseline = setting.evidence.baseline
    classes = len(setting.evidence.subsample.classes)
    reference = baseline.reference
    calibrator = baseline.calibrator
    unset: dict[str, Any] = {
        "least": np.zeros(classes),
        "limits": np.full(classes, -math.inf),
        "positive": setting.positive,
    }
    if classes > 2:
        fitting, rest = split_for_temperature(reference)
        factor = best_factor(reference._as_logits(calibrator.floor_)[fitting], baseline.labels[fitting])[0]
        return ByClassRule(calibrator.floor_, factor, ranking=factor, **unset), reference.take(rest)
    factor = float(calibrator.factors_[0])
    biases = np.array(calibrator.biases_, np.float64)
    rule = ByClassRule(calibrator.floor_, factor, biases, ranking=factor, **unset)
    if setting.kind not in (None, "none"):
        rows, chances = _target(setting)
        odds = logit(np.clip(rule.probs(rows)[:, 1], 1e-12, 1 - 1e-12))
        middle = np.argsort(np.abs(odds))[0]
        step = logit(matched(odds, chances[:, 1].mean())[middle]) - odds[middle]
        rule = replace(rule, biases=biases + np.array([0, step]))
    return rule, reference


def _target(setting: Setting) -> tuple[Outputs, Array]:
    """The target's working rows, and the estimated chance of each true class."""
    assert setting.assessment is not None
    rows = setting.evidence.target
    return rows, class_chances(rows, chance_right(setting.assessment)[setting.evidence.rows])


def _from_reference(rule: ByClassRule, rows: Outputs, setting: Setting) -> ByClassRule:
    labels = rows._require("labels")
    predicted = rows.predictions
    probs = rule.probs(rows)
    error_odds = rule.error_odds(rows, predicted)
    least = []
    limits = []
    for position, max_risk in enumerate(setting.max_risks):
        own = labels == position
        decided = predicted == position
        least.append(max(0.0, -covering(-probs[own, position], rows.take(own), setting.coverage)))
        limits.append(uncertainty_limit(error_odds[decided], labels[decided] != position, rows.take(decided), max_risk))
    rule = replace(rule, least=np.array(least), limits=np.array(limits))
    if setting.recall is None:
        return rule
    events = rows.take(labels == setting.positive)
    return replace(rule, review_from=_keeping(rule.event_scores(events), events, setting.recall))


def _keeping(scores: Array, events: Outputs, recall: float) -> float:
    """The highest score at or above which, with 90% confidence, ``recall`` of all events lie."""
    if not len(scores):
        return 0.0
    order = np.argsort(-scores, kind="stable")
    size = effective_rows(events)
    kept = row_weights(events)[order].cumsum()
    enough = np.flatnonzero(binomial_lower(size * kept / kept[-1], size, 1 - LEVEL) >= recall)
    return float(scores[order[enough[0]]]) if len(enough) else 0.0


def _for_target(rule: ByClassRule, setting: Setting) -> ByClassRule:
    """No looser than the reference's thresholds, and tighter wherever the estimate expects more errors."""
    assert setting.assessment is not None and setting.assessment.estimate is not None
    rows, chances = _target(setting)
    predicted = rows.predictions
    probs = rule.probs(rows)
    error_odds = rule.error_odds(rows, predicted)
    least = np.array(rule.least)
    limits = np.array(rule.limits)
    precisions = {name: figures["precision"] for name, figures in setting.assessment.estimate.classes.items()}
    if setting.sample is not None and "precision" in setting.sample.values and setting.positive is not None:
        precisions[rows.classes[setting.positive]] = setting.sample.values["precision"]
    for position, max_risk in enumerate(setting.max_risks):
        if (decided := predicted == position).any():
            wrong = np.maximum(expit(error_odds[decided]), 1 - chances[decided, position])
            if rows.classes[position] in precisions:
                wrong = np.maximum(wrong, matched(error_odds[decided], 1 - precisions[rows.classes[position]].low))
            expected = expected_uncertainty_limit(error_odds[decided], wrong, np.ones(decided.sum()), max_risk)
            # A new mix of classes moves the risk at a threshold either way, so the reference's own limit is no guide.
            limits[position] = expected if setting.kind == "label" else min(limits[position], expected)
        if setting.kind != "label":
            needed = -weighted_quantile(-probs[:, position], chances[:, position], setting.coverage)
            least[position] = min(least[position], max(0.0, needed))
    rule = replace(rule, least=least, limits=limits)
    if setting.recall is None or setting.kind == "label":
        return rule
    needed = -weighted_quantile(-rule.event_scores(rows), chances[:, setting.positive], setting.recall)
    return replace(rule, review_from=min(rule.review_from, float(needed)))


def _with_sample(rule: ByClassRule, setting: Setting) -> ByClassRule:
    """Every threshold that the sample's own rows refute is moved until they do not."""
    assert setting.sample is not None
    rows = setting.sample.outputs
    weights = setting.sample.weights
    labels = rows._require("labels")
    predicted = rows.predictions
    probs = rule.probs(rows)
    error_odds = rule.error_odds(rows, predicted)
    least = np.array(rule.least)
    limits = np.array(rule.limits)
    for position, max_risk in enumerate(setting.max_risks):
        own = labels == position
        decided = predicted == position
        if falls_short(rule.sets(probs, predicted)[own, position], weights[own], setting.coverage):
            least[position] = -weighted_quantile(-probs[own, position], weights[own], setting.coverage)
        accepted = decided & (error_odds <= limits[position])
        if falls_short(labels[accepted] == position, weights[accepted], 1 - max_risk):
            wrong = labels[decided] != position
            limits[position] = tightened_to_sample(
                limits[position], error_odds[decided], wrong, weights[decided], max_risk
            )
    rule = replace(rule, least=least, limits=limits)
    events = labels == setting.positive
    if setting.recall is not None and events.any():
        scores = rule.event_scores(rows.take(events))
        if falls_short(scores >= rule.review_from, weights[events], setting.recall):
            return replace(rule, review_from=float(-weighted_quantile(-scores, weights[events], setting.recall)))
    return rule
