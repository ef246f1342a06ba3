"""Accuracy from an ensemble's disagreement."""

import numpy as np

from deadreckon._base.errors import MissingError
from deadreckon.ensembles import has_members, members_of
from deadreckon.estimation._consulted import EstimatorResults
from deadreckon.estimation._estimator import Estimator, Scaled
from deadreckon.outputs import Outputs


class EnsembleAgreement(Estimator):
    """The reference's accuracy, less the fall in how often two members predict the same class.

    Jiang, Nagarajan, Baek, Kolter 2022 take agreement itself for a member's accuracy; this variant anchors it to
    the reference, since the ensemble is better than its members. Members that share their errors make it too high.
    """

    _name = "agreement"
    _title = "Ensemble agreement"
    _scores_only = True

    @classmethod
    def _consult(cls, results: EstimatorResults) -> float:
        if not (has_members(results.fitted.baseline.reference) and has_members(results.evidence.target)):
            raise MissingError("it needs an ensemble's member_logits.")
        return super()._consult(results)

    def _fit(self, reference: Scaled) -> None:
        self.agreement_ = _agreement(reference.outputs)

    def _estimate(self, target: Scaled) -> float:
        return self.accuracy_ - self.agreement_ + _agreement(target.outputs)


def _agreement(outputs: Outputs) -> float:
    votes = members_of(outputs, "Ensemble agreement").argmax(axis=2)
    return float(np.concatenate([(votes[:i] == votes[i]).mean(axis=1) for i in range(1, len(votes))]).mean())
