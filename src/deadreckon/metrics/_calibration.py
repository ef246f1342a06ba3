"""Calibration error: how far confidence lies from the share of rows that are right."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from deadreckon._base.errors import OptionError
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.binning import bin_of, equal_mass_edges, equal_width_edges
from deadreckon._numerics.quantile import LEVEL, binomial_lower, binomial_upper
from deadreckon.metrics._inputs import shares, vectors

GRID = 10_000


@dataclass(frozen=True)
class Reliability:
    """One entry a bin. An empty bin stays, with no rows and NaN figures."""

    rows: Array
    confidence: Array
    accuracy: Array
    low: Array
    high: Array


def reliability(confidence: Any, correct: Any, *, bins: int = 15, equal_mass: bool = False) -> Reliability:
    """Accuracy against mean confidence by bin, with 90% Clopper-Pearson intervals."""
    stated, right = _checked(confidence, correct)
    if bins < 1:
        raise OptionError(f"bins must be at least 1, not {bins}.")
    edges = equal_mass_edges(stated, bins) if equal_mass else equal_width_edges(bins)
    at = bin_of(stated, edges)
    rows, total, hits = (np.bincount(at, weights, len(edges) + 1) for weights in (None, stated, right))
    filled = np.where(rows > 0, rows, np.nan)
    tail = (1 - LEVEL) / 2
    return Reliability(
        rows, total / filled, hits / filled, binomial_lower(hits, rows, tail), binomial_upper(hits, rows, tail)
    )


def ece(confidence: Any, correct: Any, *, bins: int = 15, equal_mass: bool = False) -> float:
    """The mean gap between confidence and accuracy over bins. Sampling noise biases it upwards.

    >>> round(dr.metrics.ece([0.95, 1.0], [True, False], bins=10), 3)
    0.475
    """
    curve = reliability(confidence, correct, bins=bins, equal_mass=equal_mass)
    return float(np.nansum(curve.rows * np.abs(curve.confidence - curve.accuracy)) / curve.rows.sum())


def debiased_ece(confidence: Any, correct: Any, *, bins: int = 15) -> float:
    """The root-mean-square gap over equal-mass bins, less what noise explains (Kumar, Liang, Ma 2019)."""
    curve = reliability(confidence, correct, bins=bins, equal_mass=True)
    rows, stated, right = (values[curve.rows > 1] for values in (curve.rows, curve.confidence, curve.accuracy))
    squared = rows @ ((stated - right) ** 2 - right * (1 - right) / (rows - 1)) / curve.rows.sum()
    return math.sqrt(max(0.0, squared))


def smooth_ece(confidence: Any, correct: Any) -> float:
    """The gap after Gaussian smoothing, at the width that equals that gap (Błasiok, Nakkiran 2023). It has no bins."""
    stated, right = _checked(confidence, correct)
    cell = np.minimum((stated * GRID).astype(int), GRID - 1)
    upper = stated * GRID - cell
    residual = (stated - right) / len(stated)
    mass = np.bincount(cell, residual * (1 - upper), GRID + 1) + np.bincount(cell + 1, residual * upper, GRID + 1)
    # Reflection at 0 and 1 makes the signal even with period 2, so smoothing is a product of Fourier transforms.
    spectrum = np.fft.rfft(np.r_[2 * mass[0], mass[1:-1], 2 * mass[-1], mass[-2:0:-1]])
    frequencies = np.pi * np.arange(GRID + 1)

    def gap(width: float) -> float:
        return float(
            np.abs(np.fft.irfft(spectrum * np.exp(-np.minimum((frequencies * width) ** 2 / 2, 200)))).sum() / 2
        )

    low = 0.001
    high = 1.0
    for _ in range(14):
        middle = (low + high) / 2
        low, high = (middle, high) if gap(middle) > middle else (low, middle)
    return gap(high)


def _checked(confidence: Any, correct: Any) -> tuple[Array, Array]:
    stated, right = vectors(confidence=confidence, correct=correct)
    return shares(stated, "confidence"), shares(right, "correct")


def calibration_intervals(confidence: Array, correct: Array, level: float = LEVEL) -> dict[str, Interval]:
    """The three errors. Each lower end also allows for the gap that noise alone would show."""
    rows = len(correct)
    variance = max(np.mean((confidence - correct) ** 2), np.mean(confidence * (1 - confidence)))
    margin = float(ndtri((1 + level) / 2) * math.sqrt(variance / rows) + 1 / rows)
    curve = reliability(confidence, correct)
    noise = float(np.nansum(np.sqrt(2 / np.pi * curve.rows * curve.confidence * (1 - curve.confidence))) / rows)
    found = {f.__name__: f(confidence, correct) for f in (ece, debiased_ece, smooth_ece)}
    return {
        name: Interval(
            value,
            max(0.0, math.sqrt(max(0, value**2 - noise**2)) - margin),
            min(1.0, math.hypot(value, noise) + margin),
        )
        for name, value in found.items()
    }
