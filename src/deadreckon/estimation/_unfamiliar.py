"""Estimators that count unfamiliar rows as errors. They read the diagnosis, so only the default estimate uses them."""

from typing import TYPE_CHECKING

import numpy as np

from deadreckon.estimation._estimator import Consulted, Threshold

if TYPE_CHECKING:
    from deadreckon.estimation._consulted import EstimatorResults


class Familiarity(Consulted):
    """The share of rows under the novelty threshold that gives the reference its accuracy."""

    _name = "familiarity"
    _title = "Thresholded novelty"

    @classmethod
    def _consult(cls, results: "EstimatorResults") -> float:
        evidence = results.evidence
        assert evidence.detector is not None and evidence.novelty is not None
        accuracy = float(results.fitted.reference.right.mean())
        return Threshold.passing(accuracy, -evidence.detector.scores_).share(-evidence.novelty)


class NovelAsErrors(Consulted):
    """The reweighted reference's accuracy on the familiar rows, and none on the others."""

    _name = "novel_as_errors"
    _title = "Novel rows as errors"
    _always_shown = False

    @classmethod
    def _consult(cls, results: "EstimatorResults") -> float:
        assert results.diagnosis.novel_share is not None
        familiar = np.average(results.fitted.reference.right, weights=results.evidence.weights)
        return float(familiar * (1 - results.diagnosis.novel_share.value))
