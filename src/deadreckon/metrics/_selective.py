"""Risk against coverage: what is gained by acting only on the most confident rows (Traub et al. 2024)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import LEVEL
from deadreckon.metrics._inputs import vectors
from deadreckon.metrics._intervals import share_interval


@dataclass(frozen=True)
class RiskCoverage:
    """One point for each distinct confidence, from the highest down. Tied rows enter together."""

    thresholds: Array
    coverage: Array
    """The share of rows at or above the threshold."""
    risk: Array
    """The mean loss of those rows."""


def risk_coverage(confidence: Any, losses: Any) -> RiskCoverage:
    """The risk-coverage curve. For a classifier a row's loss is whether it is wrong."""
    return _curve(*vectors(confidence=confidence, losses=losses))[0]


def aurc(confidence: Any, losses: Any) -> float:
    """The area under the risk-coverage curve, by trapezoids. Lower is better, and row order never matters."""
    return _aurc(risk_coverage(confidence, losses))


def augrc(confidence: Any, losses: Any) -> float:
    """The area under the curve of loss that is accepted, as a share of all rows. Lower is better.

    >>> dr.metrics.augrc([4, 3, 2, 1], [0, 0, 1, 1])
    0.125
    """
    return _augrc(risk_coverage(confidence, losses))


def _curve(confidence: Array, losses: Array) -> tuple[RiskCoverage, Array]:
    negated, point = np.unique(-confidence, return_inverse=True)
    counts = np.cumsum(np.bincount(point))
    return RiskCoverage(-negated, counts / len(losses), np.cumsum(np.bincount(point, losses)) / counts), point


def _aurc(curve: RiskCoverage) -> float:
    return float(np.trapezoid(np.r_[curve.risk[0], curve.risk], np.r_[0, curve.coverage]))


def _augrc(curve: RiskCoverage) -> float:
    return float(np.trapezoid(np.r_[0, curve.risk * curve.coverage], np.r_[0, curve.coverage]))


def area_intervals(confidence: Array, wrong: Array, level: float = LEVEL) -> dict[str, Interval]:
    """AURC and AUGRC for 0-1 loss, with intervals from each row's influence."""
    curve, point = _curve(confidence, wrong)
    rows = len(wrong)
    mass = np.diff(curve.coverage, prepend=0)

    def from_here_on(values: Array) -> Array:
        return np.cumsum(values[::-1])[::-1][point]

    step = mass / curve.coverage
    selective = curve.risk[point] + wrong * from_here_on(step) - from_here_on(step * curve.risk)
    generalised = (curve.risk * curve.coverage)[point] + wrong * from_here_on(mass)
    return {
        "aurc": share_interval(_aurc(curve), selective.var() / rows, rows, level),
        "augrc": share_interval(_augrc(curve), generalised.var() / rows, rows, level),
    }
