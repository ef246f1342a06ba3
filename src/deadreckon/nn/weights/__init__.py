"""Several networks' weights made into one, and the paths between them. The models you pass are never changed."""

from deadreckon.nn.weights._averages import ema, greedy_soup, interpolate, soup
from deadreckon.nn.weights._barrier import Barrier, barrier
from deadreckon.nn.weights._cycles import FastGeometric
from deadreckon.nn.weights._paths import Curve, Starlight
from deadreckon.nn.weights._rebasin import rebasin
from deadreckon.nn.weights._task_features import merge_tasks
from deadreckon.nn.weights._zip import zipit

__all__ = [
    "Barrier",
    "Curve",
    "FastGeometric",
    "Starlight",
    "barrier",
    "ema",
    "greedy_soup",
    "interpolate",
    "merge_tasks",
    "rebasin",
    "soup",
    "zipit",
]
