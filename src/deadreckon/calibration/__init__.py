"""Maps from a classifier's scores to probabilities that mean what they say.

A calibrator has ``fit(reference)`` and ``predict(outputs)``, which returns (n, k) probabilities. Those whose
``keeps_ranking`` is false can change which class of a row comes first.
"""

from deadreckon.calibration._calibrator import Calibrator
from deadreckon.calibration._choice import CrossValidated
from deadreckon.calibration._h import HCalibration
from deadreckon.calibration._label_thresholds import label_thresholds as label_thresholds
from deadreckon.calibration._one_against_rest import Isotonic, Platt
from deadreckon.calibration._one_against_rest import isotonic as isotonic
from deadreckon.calibration._scaling import PENALTY as PENALTY
from deadreckon.calibration._scaling import BiasCorrectedTemperature, Vector
from deadreckon.calibration._temperature import Temperature
from deadreckon.calibration._temperature import best_factor as best_factor

__all__ = [
    "BiasCorrectedTemperature",
    "Calibrator",
    "CrossValidated",
    "HCalibration",
    "Isotonic",
    "Platt",
    "Temperature",
    "Vector",
]
