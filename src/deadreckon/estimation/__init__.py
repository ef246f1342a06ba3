"""How good a model is on rows without labels.

``estimate`` diagnoses the shift and combines the estimators that suit it. Each estimator can also be used alone:
``fit(reference)``, then ``estimate(target)``. All score the model's own predictions, and none is a guarantee.
"""

from deadreckon.estimation._agreement import EnsembleAgreement
from deadreckon.estimation._answer_confidence import AnswerConfidence
from deadreckon.estimation._answer_confidence import signal_columns as signal_columns
from deadreckon.estimation._answer_confidence import signals_in as signals_in
from deadreckon.estimation._answers import AnswerEstimator as AnswerEstimator
from deadreckon.estimation._answers import Combination as Combination
from deadreckon.estimation._answers import SignalWorth as SignalWorth
from deadreckon.estimation._cbpe import CBPE, PAPE
from deadreckon.estimation._confidence import ATC, AverageConfidence, DifferenceOfConfidence
from deadreckon.estimation._default import TaskEstimator as TaskEstimator
from deadreckon.estimation._default import estimate
from deadreckon.estimation._default import estimator_for as estimator_for
from deadreckon.estimation._estimator import ESTIMATORS as ESTIMATORS
from deadreckon.estimation._estimator import chosen as chosen
from deadreckon.estimation._events import rare_class as rare_class
from deadreckon.estimation._expected import matched as matched
from deadreckon.estimation._loss import DirectLoss
from deadreckon.estimation._mano import MaNo
from deadreckon.estimation._method_error import only_decisions as only_decisions
from deadreckon.estimation._prior_corrected import PriorCorrected
from deadreckon.estimation._rehearsal import Rehearsal as Rehearsal
from deadreckon.estimation._rehearsal import Trial as Trial
from deadreckon.estimation._result import Estimate
from deadreckon.estimation._sets import ItemCalibration as ItemCalibration
from deadreckon.estimation._sets import SetEstimator as SetEstimator
from deadreckon.estimation._structure import ClusterAgreement, LinearAgreement, NearestAgreement, NeighbourAgreement
from deadreckon.estimation._transport import COT, COTT, SoftTransport
from deadreckon.estimation._transport import balanced as balanced
from deadreckon.estimation._transport import follows_scores as follows_scores
from deadreckon.estimation._unfamiliar import Familiarity as Familiarity

__all__ = [
    "ATC",
    "CBPE",
    "COT",
    "COTT",
    "PAPE",
    "AnswerConfidence",
    "AverageConfidence",
    "ClusterAgreement",
    "DifferenceOfConfidence",
    "DirectLoss",
    "EnsembleAgreement",
    "Estimate",
    "LinearAgreement",
    "MaNo",
    "NearestAgreement",
    "NeighbourAgreement",
    "PriorCorrected",
    "SoftTransport",
    "estimate",
]
