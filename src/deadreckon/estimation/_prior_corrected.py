"""Accuracy when only the mix of classes has changed."""

from typing import TYPE_CHECKING

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.calibration import BiasCorrectedTemperature
from deadreckon.estimation._estimator import Estimator, Scaled, chosen
from deadreckon.outputs import Outputs
from deadreckon.shift import PULL, likeliest_priors

if TYPE_CHECKING:
    from deadreckon.estimation._consulted import EstimatorResults


class PriorCorrected(Estimator):
    """The accuracy of the reference reweighted to the target's likeliest priors, plus the change in confidence.

    Confidence is that of the model's own prediction, under the new priors. It assumes label shift: under any
    other, errors that pile up in one class pass for a change of priors.
    """

    _name = "prior_corrected"
    _title = "Prior-corrected"

    @classmethod
    def _consult(cls, results: "EstimatorResults") -> float:
        """The diagnosis has already calibrated the scores and estimated the priors."""
        evidence = results.evidence
        baseline = results.fitted.baseline
        assert evidence.probs is not None and evidence.priors is not None
        weights = evidence.priors.weights
        return prior_corrected(baseline.reference, baseline.probs, evidence.target, evidence.probs, weights)

    def _fit(self, reference: Scaled) -> None:
        self.reference_ = reference.outputs
        self.scaling_ = BiasCorrectedTemperature().fit(reference.outputs)
        self.probs_ = self.scaling_.predict(reference.outputs)

    def _estimate(self, target: Scaled) -> float:
        probs = self.scaling_.predict(target.outputs)
        weights = likeliest_priors(self.probs_, probs, pull=PULL * probs.shape[1]).weights
        return prior_corrected(self.reference_, self.probs_, target.outputs, probs, weights)


def prior_corrected(reference: Outputs, before: Array, target: Outputs, after: Array, weights: Array) -> float:
    labels = reference._require("labels")
    surplus = (labels == reference.predictions) - corrected_confidence(before, reference.predictions, weights)
    confidence = corrected_confidence(after, target.predictions, weights).mean()
    return float(np.clip(confidence + np.average(surplus, weights=np.append(weights, 1)[labels]), 0, 1))


def corrected_confidence(probs: Array, predictions: Array, weights: Array) -> Array:
    return chosen(probs, predictions) * weights[predictions] / np.maximum(probs @ weights.astype(probs.dtype), 1e-30)
