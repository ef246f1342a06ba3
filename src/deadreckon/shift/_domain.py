"""A classifier that tries to tell target rows from reference rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc, expit

from deadreckon._base.errors import TooFewError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.covariance import principal_axes
from deadreckon._numerics.logistic import fit_logistic
from deadreckon.outputs import Outputs
from deadreckon.sampling import one_per_unit
from deadreckon.shift._marginal import ShiftTest
from deadreckon.shift._points import drawn_points

AXES = 48
TYPICAL = 20
SIDES_PENALTY = 30.0


@dataclass(frozen=True)
class DomainTest(ShiftTest):
    accuracy: float
    """On held-out rows; one half is chance."""
    typical_rows: Array
    """Positions of the held-out target rows that look least like the reference, most typical of the shift first."""


def domain_test(reference: Outputs, target: Outputs, *, max_rows: int = 4_000, rng: Seed = 0) -> DomainTest:
    """Train on half of two equal samples, and test the accuracy on the other half against a coin, one-sided.

    The classifier is logistic, on the leading principal axes and their magnitudes, so that it sees changes of
    spread too. The effect is twice the accuracy less one. Rabanser, Günnemann, Lipton 2019.
    """
    reference = one_per_unit(reference)
    target = one_per_unit(target)
    size = min(len(reference), len(target), max_rows)
    if size < 4:
        raise TooFewError("The domain classifier needs four rows on each side.")
    pair = drawn_points(reference, target, size, np.random.default_rng(rng))
    points = pair.pooled()
    design = DomainDesign(points).of(points)
    is_target = np.arange(2 * size) >= size
    held = np.arange(2 * size) % size >= size // 2
    odds = design[held] @ fit_logistic(design[~held], is_target[~held])
    right = int(((odds > 0) == is_target[held]).sum())
    chances = expit(odds[is_target[held]])
    rows = pair.target_rows[size // 2 :]
    top = np.argsort(-odds[is_target[held]], kind="stable")[:TYPICAL]
    accuracy = right / len(odds)
    p_value = float(bdtrc(right - 1, len(odds), 0.5))
    return DomainTest(p_value, max(0.0, 2 * accuracy - 1), accuracy, rows[top[chances[top] > 0.8]])


@saveable("shift.domain_design")
class DomainDesign:
    """Standardised columns for a linear classifier of the two sides: the leading principal axes, their magnitudes and
    two lengths, ending in a constant. They are made without knowing the sides.
    """

    def __init__(self, points: Array, novelty: Array | None = None) -> None:
        self.centre = points.mean(axis=0)
        axes = principal_axes(points - self.centre, AXES)
        spread = ((points - self.centre) @ axes).std(axis=0)
        self.axes = axes[:, spread > 1e-4 * spread.max()]
        columns = self._columns(points)
        self.mean = columns.mean(axis=0)
        self.scale = np.maximum(columns.std(axis=0), 1e-12)
        self.unit = 1.0 if novelty is None else max(float(novelty.std()), 1e-6)

    def of(self, points: Array, novelty: Array | None = None) -> Array:
        columns = np.clip((self._columns(points) - self.mean) / self.scale, -6, 6)
        # The factor spares the novelty score most of the penalty that the other columns bear.
        first = [] if novelty is None else [3 * np.clip(novelty / self.unit, -6, 6)]
        return np.column_stack([*first, columns, np.ones(len(points))])

    def _columns(self, points: Array) -> Array:
        centred = points - self.centre
        main = centred @ self.axes
        lengths = np.linalg.norm(centred, axis=1), np.linalg.norm(main, axis=1)
        return np.column_stack([main, np.abs(main), *lengths]).astype(np.float64)


def fit_sides(design: Array, is_target: Array, reference_weights: Array) -> Array:
    """The coefficients that tell the target from the weighted reference, with both sides counting alike."""
    weights = np.full(len(design), 1 / is_target.sum())
    weights[~is_target] = reference_weights / reference_weights.sum()
    return fit_logistic(design, is_target, penalty=SIDES_PENALTY, weights=weights * len(design) / 2)
