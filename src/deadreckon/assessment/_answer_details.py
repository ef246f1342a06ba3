"""What an audit of a language model shows beside its verdict."""

from dataclasses import dataclass

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.answers import Piece, marked, records_of
from deadreckon.assessment._assessor import FALSE_ALARMS, Assessment, Assessor
from deadreckon.estimation import AnswerEstimator, SignalWorth
from deadreckon.shift import Diagnosis

MOST_ANSWERS = 8
MOST_PROMPT = 400
MOST_ANSWER = 1_200


@dataclass(frozen=True)
class DoubtfulAnswer:
    row: int
    confidence: float
    prompt: str
    answer: tuple[Piece, ...]


@dataclass(frozen=True)
class AnswerDetails:
    signals: tuple[SignalWorth, ...]
    combined_auroc: float
    """Of the combination at finding the reference's wrong answers, in cross-validation."""
    prompts_changed: bool | None
    """Whether the words of the prompts differ from the reference's. None unless both sides have prompts."""
    likeliest_wrong: tuple[DoubtfulAnswer, ...]
    """Empty unless the rows were asked for."""
    _held_out: Array
    """The log-odds of the baseline's reference rows."""


def answer_details(assessor: Assessor, assessment: Assessment, show_rows: bool) -> AnswerDetails:
    estimator = assessor.estimator
    estimate = assessment.estimate
    assert isinstance(estimator, AnswerEstimator)
    combination = estimator.combination(None if estimate is None else estimate.diagnosis._evidence.target)
    doubtful = []
    if show_rows and estimate is not None:
        evidence = estimate.diagnosis._evidence
        worst = np.argsort(estimate._rows, kind="stable")[:MOST_ANSWERS]
        for at, record in zip(worst, records_of(evidence.target.take(worst)), strict=True):
            prompt = record.get("prompt", "")
            # In a long prompt or a chat, the question comes last.
            prompt = prompt if len(prompt) <= MOST_PROMPT else "…" + prompt[-MOST_PROMPT:]
            chance = float(estimate._rows[at])
            doubtful.append(DoubtfulAnswer(int(evidence.rows[at]), chance, prompt, marked(record, MOST_ANSWER)))
    changed = None if estimate is None else _prompts_changed(estimate.diagnosis)
    return AnswerDetails(tuple(combination.worth), combination.auroc, changed, tuple(doubtful), combination.held_out)


def _prompts_changed(diagnosis: Diagnosis) -> bool | None:
    """The embeddings are the prompts' hashed words, and these two tests see nothing else."""
    tests = [diagnosis.tests[name] for name in ("mmd", "domain") if name in diagnosis.tests]
    if diagnosis._evidence.field != "embeddings" or not tests:
        return None
    return bool(diagnosis.detected and min(test.p_value for test in tests) <= FALSE_ALARMS / 2 / len(tests))
