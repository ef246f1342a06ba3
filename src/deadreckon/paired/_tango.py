"""The score interval for a difference of paired shares."""

import math

from scipy.optimize import brentq
from scipy.special import ndtri

from deadreckon._base.results import Interval
from deadreckon._numerics.quantile import LEVEL


def tango_interval(broken: float, fixed: float, rows: float, level: float = LEVEL) -> Interval:
    """For ``(fixed - broken) / rows``. Unlike the normal interval, it keeps its width when few rows flip. Tango 1998.

    >>> round(tango_interval(12, 3, 600).low, 6)
    -0.027361
    """
    value = (fixed - broken) / rows
    reach = float(ndtri((1 + level) / 2))

    def lowest(broken: float, fixed: float) -> float:
        def excess(change: float) -> float:
            linear = -broken - fixed + (2 * rows - fixed + broken) * change
            root = math.sqrt(max(linear**2 + 8 * rows * broken * change * (1 - change), 0))
            variance = rows * ((root - linear) / (2 * rows) + change * (1 - change))
            return fixed - broken - rows * change - reach * math.sqrt(max(variance, 0))

        highest = (fixed - broken) / rows - 1e-12
        if highest <= -1:
            return -1.0
        return highest if excess(highest) >= 0 else float(brentq(excess, -1, highest))

    return Interval(value, lowest(broken, fixed), -lowest(fixed, broken))
