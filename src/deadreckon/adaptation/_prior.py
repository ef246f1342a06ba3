"""Correct for a new mix of classes."""

from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon.adaptation._adapter import Adapter
from deadreckon.calibration import BiasCorrectedTemperature
from deadreckon.outputs import Outputs
from deadreckon.shift import PULL, corrected, likeliest_priors


@saveable("adaptation.prior")
class PriorCorrection(Adapter):
    """Calibrate on the reference, estimate the target's class shares by EM, and reweight by ``weights_``.

    It assumes that each class looks as it did. Under any other shift it feeds the model's bias, and does harm.
    Saerens, Latinne, Decaestecker 2002; Alexandari, Kundaje, Shrikumar 2020.

    >>> reference = dr.Outputs(probs=[0.6] * 100 + [0.4] * 100, labels=[1, 1, 1, 0, 0] * 20 + [0, 0, 0, 1, 1] * 20)
    >>> target = dr.Outputs(probs=[0.6] * 580 + [0.4] * 420)
    >>> PriorCorrection().fit(reference, target).predict(dr.Outputs(probs=[0.4])).argmax(axis=1)
    array([1])
    """

    def _study(self, reference: Outputs) -> None:
        self.calibrator_ = BiasCorrectedTemperature().fit(reference)

    def _fit(self, reference: Outputs, target: Outputs) -> None:
        before = self.calibrator_.predict(reference)
        after = self.calibrator_.predict(target)
        self.weights_ = likeliest_priors(before, after, pull=PULL * len(self.classes_)).weights

    def _probs(self, outputs: Outputs) -> Array:
        return corrected(self.calibrator_.predict(outputs), self.weights_)
