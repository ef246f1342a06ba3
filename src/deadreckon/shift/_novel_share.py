"""Novel rows, found with the help of the target itself: rows of a new class tend to resemble each other."""

import numpy as np

from deadreckon._base.results import Interval
from deadreckon._numerics.logistic import fit_logistic
from deadreckon.novelty import excess_share
from deadreckon.shift._baseline import Evidence
from deadreckon.shift._domain import domain_design

FOLDS = 4


def learned_share(evidence: Evidence) -> Interval | None:
    """The excess share under a cross-fitted classifier of target against reweighted reference rows."""
    detector, novelty = evidence.detector, evidence.novelty
    if evidence.points is None or detector is None or novelty is None:
        return None
    points = np.concatenate([evidence.points[0][detector.rows_], evidence.points[1]])
    scores, known = np.concatenate([detector.scores_, novelty]), evidence.weights[detector.rows_]
    # The factor spares the novelty score most of the penalty that the other columns bear.
    design = np.column_stack([3 * np.clip(scores / scores.std(), -6, 6), domain_design(points - points.mean(axis=0))])
    new, odds = np.arange(len(points)) >= len(known), np.empty(len(points))
    weights = np.concatenate([known / known.sum(), np.full(len(novelty), 1 / len(novelty))]) * len(points) / 2
    for held in (np.arange(len(points)) % FOLDS == fold for fold in range(FOLDS)):
        odds[held] = design[held] @ fit_logistic(design[~held], new[~held], penalty=30, weights=weights[~held])
    return excess_share(odds[~new], known, odds[new])
