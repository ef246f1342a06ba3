"""A language model's guard: answer or abstain by the chance of being right, and drop unsupported sentences."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon.answers import records_of, sentence_scores
from deadreckon.conformal import Factuality
from deadreckon.estimation import AnswerConfidence, Combination, matched, signals_in
from deadreckon.outputs import Outputs, task_of
from deadreckon.workflows.guard._rules import Fit
from deadreckon.workflows.guard._setting import NOVEL, Setting, falls_short
from deadreckon.workflows.guard._thresholds import (
    effective_rows,
    expected_uncertainty_limit,
    tightened_to_sample,
    uncertainty_limit,
)

INSPECTED_ROWS = 500
CAUTION = 0.5
"""How far from the estimated accuracy towards the low end of its range the threshold is set."""


@saveable("guard.answers")
@dataclass(frozen=True)
class AnswerRule:
    model: AnswerConfidence
    uncertainty_limit: float
    """The largest log-odds of being wrong at which an answer is accepted."""
    factuality: Factuality | None
    offset: float = 0.0
    """Added to the log-odds of the stated confidence, so that its mean is the share right in a graded sample."""

    @property
    def can_accept(self) -> bool:
        return self.uncertainty_limit > -math.inf

    def decide(self, outputs: Outputs, novelty: Array) -> tuple[dict[str, Any], Array]:
        odds = self.model.log_odds(outputs)
        fields = {"predictions": task_of(outputs).write_predictions(outputs), "confidence": expit(odds + self.offset)}
        if self.factuality is not None:
            fields["supported"] = np.array(self.factuality.predict(outputs), object)
        return fields, (-odds <= self.uncertainty_limit) & ~self.model.lacking(outputs)


def fit_answers(setting: Setting) -> Fit[AnswerRule]:
    """The threshold is set on held-out chances, since the same rows fit the combination."""
    reference = setting.evidence.baseline.reference
    target = setting.evidence.target
    shared = signals_in(target)
    combination = Combination(reference, tuple(name for name in signals_in(reference) if name in shared))
    wrong = reference._require("labels") == 0
    # Without a signal, held-out chances differ only by fold, and all rows must stand or fall together.
    odds = combination.held_out if combination.model.names_ else combination.model.log_odds(reference)
    limit = uncertainty_limit(-odds, wrong, reference, setting.max_risk)
    rule = AnswerRule(combination.model, limit, _factuality(reference, target, setting.coverage))
    fit = Fit(rule, "cross_validated", round(effective_rows(reference)))
    if setting.kind not in (None, "none"):
        fit = Fit(_tightened(rule, setting), "tightened", fit.rows)
    if setting.sample is not None and (fit.remedy == "tightened" or _refuted(rule, setting)):
        # Prompts on a new topic are all novel to the reference, but these have now been graded.
        vouched = float(np.nan_to_num(np.quantile(setting.scores, 1 - NOVEL), nan=-math.inf))
        fit = Fit(_from_sample(rule, setting), "sample", fit.rows, vouched)
    return fit


def _factuality(reference: Outputs, target: Outputs, coverage: float) -> Factuality | None:
    """Only where both sides' sentences can be scored, and most answers have several."""
    for side in (reference, target):
        counts = [len(sentence_scores(record) or ()) for record in records_of(side.take(slice(INSPECTED_ROWS)))]
        if np.median(counts) < 2:
            return None
    return Factuality(coverage=coverage).fit(reference)


def _tightened(rule: AnswerRule, setting: Setting) -> AnswerRule:
    """The accepted rows' expected errors must pass at a cautious accuracy. A shift never loosens the rule."""
    assert setting.performance is not None
    error_odds = -rule.model.log_odds(setting.evidence.target)
    accuracy = setting.performance.value - CAUTION * (setting.performance.value - setting.performance.low)
    wrong = np.maximum(matched(error_odds, 1 - accuracy), expit(error_odds))
    limit = expected_uncertainty_limit(error_odds, wrong, np.ones(len(error_odds)), setting.max_risk)
    return replace(rule, uncertainty_limit=min(rule.uncertainty_limit, limit))


def _refuted(rule: AnswerRule, setting: Setting) -> bool:
    assert setting.sample is not None
    rows = setting.sample.outputs
    weights = setting.sample.weights
    accepted = -rule.model.log_odds(rows) <= rule.uncertainty_limit
    right = rows._require("labels")[accepted]
    return setting.sample.contradicts or falls_short(right, weights[accepted], 1 - setting.max_risk)


def _from_sample(rule: AnswerRule, setting: Setting) -> AnswerRule:
    assert setting.sample is not None and setting.performance is not None
    rule = _tightened(rule, setting)
    rows = setting.sample.outputs
    wrong = rows._require("labels") == 0
    limit = tightened_to_sample(
        rule.uncertainty_limit, -rule.model.log_odds(rows), wrong, setting.sample.weights, setting.max_risk
    )
    odds = rule.model.log_odds(setting.evidence.target)
    middle = np.argsort(odds)[len(odds) // 2]
    offset = logit(matched(odds, setting.performance.value)[middle]) - odds[middle]
    return replace(rule, uncertainty_limit=limit, offset=float(offset))
