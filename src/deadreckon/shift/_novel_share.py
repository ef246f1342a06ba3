"""Novel rows, found with the help of the target itself: rows of a new class tend to resemble each other."""

import numpy as np

from deadreckon._base.results import Interval
from deadreckon.novelty import excess_share
from deadreckon.sampling import folds
from deadreckon.shift._baseline import Evidence
from deadreckon.shift._domain import DomainDesign, fit_sides

FOLDS = 4


def learned_share(evidence: Evidence) -> Interval | None:
    """The excess share under a cross-fitted classifier of target against reweighted reference rows."""
    detector = evidence.detector
    novelty = evidence.novelty
    if evidence.points is None or detector is None or novelty is None:
        return None
    points = np.concatenate([evidence.points[0][detector.rows_], evidence.points[1]])
    scores = np.concatenate([detector.scores_, novelty])
    known = evidence.weights[detector.rows_]
    design = DomainDesign(points, scores).of(points, scores)
    new = np.arange(len(points)) >= len(known)
    odds = np.empty(len(points))
    for held in folds(len(points), FOLDS):
        odds[held] = design[held] @ fit_sides(design[~held], new[~held], known[~held[~new]])
    return excess_share(odds[~new], known, odds[new])
