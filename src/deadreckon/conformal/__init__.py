"""Prediction sets, intervals and rules for deferring, each set on labelled rows. ``dr.Guard`` combines a few."""

from deadreckon.conformal._centroid import SoftmaxCentroid
from deadreckon.conformal._factuality import Factuality
from deadreckon.conformal._intervals import Band as Band
from deadreckon.conformal._intervals import Intervals
from deadreckon.conformal._lrqr import LRQR
from deadreckon.conformal._online import Online
from deadreckon.conformal._pac import LabelShiftPAC
from deadreckon.conformal._quantiles import QuantileRecalibration, probabilistic_calibration_error
from deadreckon.conformal._retasa import ReTaSA
from deadreckon.conformal._risk import RiskThreshold, control_risk
from deadreckon.conformal._risk import learn_then_test as learn_then_test
from deadreckon.conformal._risk import rows_to_certify as rows_to_certify
from deadreckon.conformal._sdm import SDM, SDMResult, sdm_activation
from deadreckon.conformal._sets import Sets
from deadreckon.conformal._threshold import cells_of as cells_of

__all__ = [
    "LRQR",
    "SDM",
    "Factuality",
    "Intervals",
    "LabelShiftPAC",
    "Online",
    "QuantileRecalibration",
    "ReTaSA",
    "RiskThreshold",
    "SDMResult",
    "Sets",
    "SoftmaxCentroid",
    "control_risk",
    "probabilistic_calibration_error",
    "sdm_activation",
]
