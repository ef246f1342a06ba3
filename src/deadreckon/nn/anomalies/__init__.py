"""Learned anomaly scores. Those for tables go in ``dr.novelty.Detector(method=...)``, which gives their p-values."""

from deadreckon.nn.anomalies._cut_paste import CutPaste
from deadreckon.nn.anomalies._flow import SplineFlow
from deadreckon.nn.anomalies._patches import PatchNeighbours
from deadreckon.nn.anomalies._reconstruction import ProbabilisticReconstruction
from deadreckon.nn.anomalies._slad import SLAD

__all__ = ["SLAD", "CutPaste", "PatchNeighbours", "ProbabilisticReconstruction", "SplineFlow"]
