"""LR-QR: a threshold that varies with the row, for covariate shift, with no estimate of the density ratio."""

from typing import Self

import numpy as np

from deadreckon._base.errors import OptionError, TooFewError, check_fraction
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.covariance import principal_axes
from deadreckon.outputs import Outputs, Schema, Space, align, drawn_rows, geometry_rows
from deadreckon.sampling import deal
from deadreckon.shift import known_rows

FOLDS = 3
FACTORS = (0.1, 0.3, 1.0, 3.0, 10.0)
LARGEST_SCALE = 20.0
SMOOTHING = 1e-3


class LRQR(Fitted):
    """Sets of the classes whose score, one less the probability, is within a linear function of the row.

    The function minimises the pinball loss on the reference, plus ``strength`` times its squared distance, up to
    scale, from the density ratio of target to reference. It is linear in the leading ``axes`` principal axes of the
    embeddings, features or log-probabilities. Coverage on the target is approximate: it needs covariate shift, with a
    ratio that such a function can express. By default the strength is the multiple of n^(-1/3) with the smallest
    held-out gradient in three folds. Joshi, Kiyani, Pappas, Dobriban, Hassani 2025.
    """

    def __init__(self, *, coverage: float = 0.9, strength: float | None = None, axes: int = 16, rng: Seed = 0) -> None:
        if axes < 1 or (strength is not None and not strength >= 0):
            raise OptionError("axes must be at least 1, and strength at least 0.")
        self.coverage = check_fraction("coverage", coverage)
        self.strength = strength
        self.axes = axes
        self.rng = rng

    def fit(self, reference: Outputs, target: Outputs) -> Self:
        reference = known_rows(reference)
        rng = np.random.default_rng(self.rng)
        target = align(target, reference)
        if min(len(reference), len(target)) < 2 * FOLDS:
            raise TooFewError(f"LR-QR needs at least {2 * FOLDS} rows in both the reference and the target.")
        reference, target = (side.take(drawn_rows(side, geometry_rows(side), rng)) for side in (reference, target))
        self.schema_ = Schema.of(reference)
        self.space_ = Space().fit(reference, target)
        points = self.space_.points(reference).astype(np.float64)
        self.centre_ = points.mean(axis=0)
        axes = principal_axes(points - self.centre_, self.axes)
        spread = ((points - self.centre_) @ axes).std(axis=0)
        self.axes_ = axes[:, spread > 1e-6 * spread.max()] / spread[spread > 1e-6 * spread.max()]
        source = self._design(reference)
        new = self._design(target)
        scores = 1 - reference.probs[np.arange(len(reference)), reference._require("labels")].astype(np.float64)
        self.strength_ = self._chosen(source, scores, new) if self.strength is None else self.strength
        self.coefficients_ = Objective(source, scores, new, self.coverage, self.strength_).minimum()
        return self

    def predict(self, outputs: Outputs) -> Array:
        """(n, k) flags."""
        outputs = align(outputs, self.schema_)
        return 1 - outputs.probs.astype(np.float64) <= (self._design(outputs) @ self.coefficients_)[:, None]

    def _design(self, outputs: Outputs) -> Array:
        return np.column_stack([(self.space_.points(outputs) - self.centre_) @ self.axes_, np.ones(len(outputs))])

    def _chosen(self, source: Array, scores: Array, new: Array) -> float:
        def part(fold: int, held: bool, strength: float) -> Objective:
            own, others = ((deal(len(side), FOLDS) == fold) == held for side in (source, new))
            return Objective(source[own], scores[own], new[others], self.coverage, strength)

        def held_out_gradient(strength: float) -> float:
            fits = (part(fold, False, strength).minimum() for fold in range(FOLDS))
            return sum(float(np.linalg.norm(part(fold, True, strength).at(fit)[1])) for fold, fit in enumerate(fits))

        return min((factor * len(scores) ** (-1 / 3) for factor in FACTORS), key=held_out_gradient)


class Objective:
    """The scale has a closed form, so it is profiled out. The pinball's kink is smoothed over a thousandth."""

    def __init__(self, source: Array, scores: Array, new: Array, coverage: float, strength: float) -> None:
        self.source = source
        self.scores = scores
        self.coverage = coverage
        self.strength = strength
        self.second = source.T @ source / len(source)
        self.mean = new.mean(axis=0)
        self.width = SMOOTHING * max(float(np.quantile(scores, coverage)), 1e-9)

    def at(self, coefficients: Array) -> tuple[float, Array]:
        gaps = self.scores - self.source @ coefficients
        rounded = np.hypot(gaps, self.width)
        loss = np.mean(rounded / 2 + (self.coverage - 0.5) * gaps)
        gradient = -self.source.T @ (gaps / rounded / 2 + self.coverage - 0.5) / len(gaps)
        square = coefficients @ self.second @ coefficients
        mean = self.mean @ coefficients
        scale = np.clip(mean / max(square, 1e-300), 0, LARGEST_SCALE)
        loss += self.strength * (scale**2 * square - 2 * scale * mean)
        return float(loss), gradient + 2 * self.strength * scale * (scale * self.second @ coefficients - self.mean)

    def minimum(self) -> Array:
        from scipy.optimize import minimize

        start = np.append(np.zeros(len(self.mean) - 1), np.quantile(self.scores, self.coverage))
        return minimize(self.at, start, jac=True, method="L-BFGS-B", options={"maxiter": 500, "ftol": 1e-12}).x
