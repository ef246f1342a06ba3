"""A classifier's remedy: the reference's own thresholds, a prior correction, softer probabilities, or the sample."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import effective_size, weighted_quantile
from deadreckon.calibration import PENALTY, best_factor
from deadreckon.ensembles import has_members
from deadreckon.estimation import chosen, matched
from deadreckon.outputs import Outputs
from deadreckon.sampling import unit_codes
from deadreckon.workflows.guard._rules import ClassifierRule, Fit
from deadreckon.workflows.guard._setting import Setting, falls_short
from deadreckon.workflows.guard._thresholds import (
    covering,
    effective_rows,
    expected_uncertainty_limit,
    row_weights,
    tightened_to_sample,
    uncertainty_limit,
)

TEMPERATURE_SHARE = 0.25
TEMPERATURE_ROWS = 2_000
SOFTEST = 1e-4
CAUTION = 0.5
"""How far from the estimate towards the bad end of its range the sets and intervals are sized."""
PRIOR_LABELS = 100
"""The label-free threshold counts for this many labels, unless they refute it."""
MARGIN = 0.25
"""Standard errors of a sample's coverage that are added to the level."""
FAMILIAR_SLOPE = -2.0
GRID = 2_000


def fit_classifier(setting: Setting) -> Fit[ClassifierRule]:
    fit = _from_priors(setting) if setting.kind == "label" else _from_reference(setting)
    if setting.kind == "novel":
        fit = _with_novel_rows(fit, setting)
    elif setting.kind in ("covariate", "mixed"):
        fit = _softened(fit, setting)
    if setting.sample is not None and (fit.remedy == "softened" or _refuted(fit.rule, setting)):
        fit = _from_sample(fit, setting)
    return fit


def _from_reference(setting: Setting) -> Fit[ClassifierRule]:
    """No row both fits a score and sets its threshold, so both promises hold in finite samples."""
    baseline = setting.evidence.baseline
    reference = baseline.reference
    labels = baseline.labels
    floor = baseline.calibrator.floor_
    fitting = calibrating = np.flatnonzero(labels >= 0)
    if len(reference.classes) > 2:  # With two classes, no temperature changes the order of the scores.
        fitting, calibrating = split_for_temperature(reference)
    factor = best_factor(reference._as_logits(floor)[fitting], labels[fitting])[0] if len(fitting) else 1.0
    rule = ClassifierRule(floor, factor, members=_members(setting))
    rows = reference.take(calibrating)
    least = max(0.0, -covering(-chosen(rule.probs(rows), labels[calibrating]), rows, setting.coverage))
    error_odds = rule.error_odds(reference, reference.predictions)
    wrong = reference.predictions != labels
    rule = replace(
        rule, least=least, uncertainty_limit=uncertainty_limit(error_odds, wrong, reference, setting.max_risk)
    )
    return Fit(rule, "reference", round(effective_rows(rows)))


def split_for_temperature(reference: Outputs) -> tuple[Array, Array]:
    """The rows of known classes that fit a temperature, and the others. No unit is on both sides."""
    known = np.flatnonzero(reference._require("labels") >= 0)
    codes = unit_codes(reference)
    share = min(TEMPERATURE_SHARE, TEMPERATURE_ROWS / max(len(known), 1))
    # The reference begins with one row of each unit.
    fitting = np.isin(codes[known], codes[known[: int(share * len(np.unique(codes[known])))]])
    return known[fitting], known[~fitting]


def _from_priors(setting: Setting) -> Fit[ClassifierRule]:
    """Weighted conformal sets with the candidate class's weight at infinity (Podkopaev, Ramdas 2021)."""
    evidence = setting.evidence
    assert evidence.priors is not None
    reference = evidence.baseline.reference
    labels = evidence.baseline.labels
    calibrator = evidence.baseline.calibrator
    factor = float(calibrator.factors_[0])
    ratios = np.maximum(evidence.priors.weights, 1e-9)
    biases = _shrunk(calibrator.biases_, evidence.baseline.probs) + np.log(ratios)
    rule = ClassifierRule(calibrator.floor_, factor, biases, members=_members(setting), ranking=factor)
    probs = rule.probs(reference)
    known = labels >= 0
    weights = (evidence.weights * row_weights(reference) / row_weights(reference).mean())[known]
    unit_size = len(reference) / effective_rows(reference)
    least = -weighted_quantile(-chosen(probs, labels)[known], weights, setting.coverage, ratios * unit_size)
    predicted = rule.predictions(reference, probs)
    most = uncertainty_limit(
        rule.error_odds(reference, predicted), predicted != labels, reference, setting.max_risk, evidence.weights
    )
    rule = replace(rule, least=np.maximum(least, 0), uncertainty_limit=most)
    return Fit(rule, "priors", round(effective_rows(reference.take(known), evidence.weights[known])))


def _shrunk(biases: Array, probs: Array) -> Array:
    """James and Stein's shrinkage. With few rows a class the fitted biases are mostly noise, which costs accuracy."""
    noise = 1 / ((probs * (1 - probs)).sum(axis=0, dtype=np.float64) + PENALTY)
    return biases * max(0.0, 1 - (len(biases) - 1) / max(float(np.sum(biases**2 / noise)), 1e-12))


def _members(setting: Setting) -> int:
    sides = setting.evidence.baseline.reference, setting.evidence.subsample
    counts = {len(side._require("member_logits")) if has_members(side) else 0 for side in sides}
    return counts.pop() if len(counts) == 1 else 0


def _with_novel_rows(fit: Fit[ClassifierRule], setting: Setting) -> Fit[ClassifierRule]:
    """Familiar rows keep the reference's sets, and rows that may be of a new class are deferred sooner."""
    assert setting.novel_share is not None
    share = float(np.clip(setting.novel_share.high, 1e-3, 0.9))
    odds = FAMILIAR_SLOPE * setting.scores
    middle = np.argsort(odds)[len(odds) // 2]
    intercept = float(logit(matched(odds, 1 - share)[middle]) - odds[middle])
    rule = replace(fit.rule, familiar=(intercept, FAMILIAR_SLOPE), ranking=fit.rule.factor)
    return Fit(_deferring(rule, setting), "novelty", fit.rows)


def _softened(fit: Fit[ClassifierRule], setting: Setting) -> Fit[ClassifierRule]:
    """Lower the confidence to the estimated accuracy, then take the sets that these probabilities expect to cover."""
    assert setting.performance is not None
    subsample = setting.evidence.subsample
    accuracy = setting.performance
    rule = _matching(fit.rule, subsample, accuracy.value)
    wary = _matching(rule, subsample, accuracy.value - CAUTION * (accuracy.value - accuracy.low))
    grid, expected = _expected_coverage(rule, wary, subsample)
    # A shift that looks harmless is no reason for smaller sets than the reference needs.
    usual = _mean_size(fit.rule.probs(subsample), fit.rule.least)
    probs = rule.probs(subsample)
    least = grid[np.argmax(expected >= setting.coverage)]
    if _mean_size(probs, least) < usual:
        least = np.quantile(probs, 1 - usual / len(subsample.classes))
    return Fit(_deferring(replace(rule, least=float(least), ranking=rule.factor), setting), "softened", 0)


def _mean_size(probs: Array, least: Array | float) -> float:
    return float((probs >= least).sum() / len(probs))


def _matching(rule: ClassifierRule, rows: Outputs, accuracy: float) -> ClassifierRule:
    """The rule with a temperature, no lower than its own, at which the mean confidence is ``accuracy``."""

    def scaled(step: float) -> ClassifierRule:
        biases = None if rule.biases is None else rule.biases * math.exp(step)
        return replace(rule, factor=rule.factor * math.exp(step), biases=biases)

    def excess(step: float) -> float:
        probs = scaled(step).probs(rows)
        return float(chosen(probs, rule.predictions(rows, probs)).mean() - accuracy)

    if excess(0) <= 0:
        return rule
    lowest = math.log(SOFTEST)
    return scaled(lowest if excess(lowest) >= 0 else brentq(excess, lowest, 0, xtol=1e-3))


def _entries(rule: ClassifierRule, rows: Outputs) -> Array:
    """The threshold at which each class enters each row's set. The prediction is in from the start."""
    probs = rule.probs(rows)
    probs[np.arange(len(probs)), rule.predictions(rows, probs)] = 1
    return probs


def _share_in(grid: Array, entries: Array, mass: Array) -> Array:
    """The share of the mass that is in the sets at each threshold of a falling grid that ends in 0."""
    where = np.searchsorted(-grid, -entries.ravel())
    return np.bincount(where, mass.ravel(), len(grid)).cumsum() / mass.sum()


def _expected_coverage(rule: ClassifierRule, belief: ClassifierRule, rows: Outputs) -> tuple[Array, Array]:
    """Falling thresholds, and the coverage of the rule's sets at each if ``belief`` gives the true probabilities."""
    entries = _entries(rule, rows)
    mass = belief.probs(rows)
    grid = np.quantile(entries, np.linspace(0, 1, GRID), weights=mass, method="inverted_cdf")
    grid = np.unique(np.append(grid, 0))[::-1]
    return grid, _share_in(grid, entries, mass)


def _deferring(rule: ClassifierRule, setting: Setting) -> ClassifierRule:
    """Accept the surest familiar rows while their expected errors, at the low end of the accuracy's range, allow."""
    assert setting.performance is not None
    subsample = setting.evidence.subsample
    error_odds = rule.error_odds(subsample, rule.predictions(subsample, rule.probs(subsample)), setting.scores)
    # Doubt about the share of novel rows is in ``familiar`` already, where it falls on the unfamiliar rows.
    accuracy = setting.performance.low if rule.familiar is None else setting.performance.value
    wrong = np.maximum(matched(error_odds, 1 - accuracy), expit(error_odds))
    familiar = ~(setting.scores > setting.novelty_cut())
    return replace(rule, uncertainty_limit=expected_uncertainty_limit(error_odds, wrong, familiar, setting.max_risk))


def _outcomes(rule: ClassifierRule, setting: Setting) -> tuple[Array, Array, Array]:
    """For each row of the sample: whether its set covers it, whether it is right, and its log-odds of error."""
    assert setting.sample is not None
    rows = setting.sample.outputs
    labels = rows._require("labels")
    probs = rule.probs(rows)
    predicted = rule.predictions(rows, probs)
    return (
        chosen(rule.sets(probs, predicted), labels),
        predicted == labels,
        rule.error_odds(rows, predicted, setting.novelty.score(rows)),
    )


def _refuted(rule: ClassifierRule, setting: Setting) -> bool:
    assert setting.sample is not None
    weights = setting.sample.weights
    known = setting.sample.outputs._require("labels") >= 0
    covered, right, error_odds = _outcomes(rule, setting)
    accepted = error_odds <= rule.uncertainty_limit
    return (
        setting.sample.contradicts
        or falls_short(covered[known], weights[known], setting.coverage)
        or falls_short(right[accepted], weights[accepted], 1 - setting.max_risk)
    )


def _from_sample(fit: Fit[ClassifierRule], setting: Setting) -> Fit[ClassifierRule]:
    """Coverage is read from the weighted labels, and pooled with what the softened probabilities expect."""
    assert setting.sample is not None and setting.performance is not None
    sample = setting.sample
    subsample = setting.evidence.subsample
    known = sample.outputs._require("labels") >= 0
    if not known.any():
        return Fit(replace(fit.rule, least=0.0, uncertainty_limit=-math.inf), "sample", 0)
    rows = sample.outputs.take(known)
    weights = sample.weights[known]
    labels = rows._require("labels")
    rule = fit.rule
    size = effective_size(weights)
    if fit.remedy != "softened":
        rule = _matching(rule, subsample, np.average(_outcomes(rule, setting)[1][known], weights=weights))
    grid, expected = _expected_coverage(rule, rule, subsample)
    seen = _share_in(grid, chosen(_entries(rule, rows), labels), weights)
    believed = replace(rule, least=float(grid[np.argmax(expected >= setting.coverage)]))
    refuted = falls_short(_outcomes(believed, setting)[0][known], weights, setting.coverage)
    trust = 0.0 if refuted else PRIOR_LABELS / (PRIOR_LABELS + size)
    level = setting.coverage + MARGIN * math.sqrt(setting.coverage * (1 - setting.coverage) / size)
    least = grid[np.argmax(trust * expected + (1 - trust) * seen >= min(level, 1 - 1e-9))]
    rule = _deferring(replace(rule, least=float(least), ranking=rule.factor), setting)
    return Fit(_borne_out(rule, setting), "sample", round(size))


def _borne_out(rule: ClassifierRule, setting: Setting) -> ClassifierRule:
    """Tighten the deferral until the sample's own accepted rows are within the bound."""
    assert setting.sample is not None
    _, right, error_odds = _outcomes(rule, setting)
    return replace(
        rule,
        uncertainty_limit=tightened_to_sample(
            rule.uncertainty_limit, error_odds, ~right, setting.sample.weights, setting.max_risk
        ),
    )
