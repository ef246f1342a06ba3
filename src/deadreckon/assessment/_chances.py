"""What a classifier's estimate believes about every row of the target."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit

from deadreckon._numerics.arrays import Array
from deadreckon.calibration import isotonic
from deadreckon.estimation import matched
from deadreckon.metrics import confidence_odds
from deadreckon.outputs import Outputs, task_of

if TYPE_CHECKING:
    from deadreckon.assessment._assessor import Assessment


def chance_right(assessment: "Assessment") -> Array:
    """(n,) the chance that each decision is right. Rows that the estimate skipped go by their score."""
    estimate = assessment.estimate
    target = assessment.target
    assert estimate is not None and target is not None
    seen = estimate.diagnosis._evidence.rows[: len(estimate._rows)]
    right = np.full(len(target), estimate._rows.mean())
    flagged = np.zeros(len(target), bool)
    if assessment.objective.keeps_decisions:
        flagged = target.predictions == assessment.objective.position(target)
    if len(seen) < len(target) and task_of(target).has_classes:
        odds = confidence_odds(target)
        for side in (flagged, ~flagged):
            if (known := side[seen]).any():
                right[side] = np.interp(odds[side], *isotonic(odds[seen[known]], estimate._rows[known]))
    right[seen] = estimate._rows
    if assessment.sample is not None and flagged.any() and "precision" in assessment.sample.values:
        odds = logit(np.clip(right[flagged], 1e-6, 1 - 1e-6))
        right[flagged] = matched(odds, assessment.sample.values["precision"].value)
    return right


def class_chances(rows: Outputs, right: Array) -> Array:
    """(n, k) chances of each true class: the other classes share the rest as their scores do."""
    at = np.arange(len(rows)), rows.predictions
    chances = rows.probs + rows.probs.dtype.type(1e-20)
    chances[at] = 0
    chances *= ((1 - right) / chances.sum(axis=1))[:, None].astype(chances.dtype)
    chances[at] = right
    return chances
