"""The target's class priors. Every method assumes label shift: each class looks as it did, and only their mix moved."""

from dataclasses import dataclass

import numpy as np

from deadreckon._base.errors import MismatchError
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.covariance import class_means
from deadreckon.calibration import BiasCorrectedTemperature
from deadreckon.outputs import Outputs, align


@dataclass(frozen=True)
class Priors:
    reference: Array
    """(k,) class shares in the reference."""
    target: Array
    """(k,) estimated class shares in the target."""

    @property
    def weights(self) -> Array:
        """Target over reference shares; 1 for a class that the reference lacks."""
        return np.divide(self.target, self.reference, out=np.ones(len(self.target)), where=self.reference > 0)

    @property
    def distance(self) -> float:
        """Total variation: the share of rows that changed class."""
        return float(np.abs(self.target - self.reference).sum() / 2)


def bbse(reference: Outputs, target: Outputs) -> Priors:
    """Solve the reference's confusion matrix for the target's predicted classes. Lipton, Wang, Smola 2018.

    It needs no calibration, and is noisy when the model often confuses two classes.
    """
    reference, target, shares = _prepared(reference, target)
    joint = np.zeros((len(shares), len(shares)))
    np.add.at(joint, (reference.predictions, reference._require("labels")), 1 / len(reference))
    predicted = np.bincount(target.predictions, minlength=len(shares)) / len(target)
    return _from_weights(shares, _nearest_solution(joint, predicted))


def mlls(reference: Outputs, target: Outputs) -> Priors:
    """Maximum likelihood by EM, after bias-corrected temperature scaling.

    Saerens, Latinne, Decaestecker 2002; Alexandari, Kundaje, Shrikumar 2020.
    """
    calibrator = BiasCorrectedTemperature().fit(reference)
    reference, target, _ = _prepared(reference, target)
    return likeliest_priors(calibrator.predict(reference), calibrator.predict(target))


def elsa(reference: Outputs, target: Outputs) -> Priors:
    """Moment equations, reweighted for efficiency, with no calibration step. Tian, Zhang, Zhao 2023."""
    reference, target, shares = _prepared(reference, target)
    labels = reference._require("labels")
    source_share = len(reference) / (len(reference) + len(target))
    weights = np.ones(len(shares))
    sides = [o.probs.astype(np.float64) for o in (reference, target)]
    moments = [probs - shares for probs in sides]
    for _ in range(11):
        by_class = class_means(moments[0], labels, len(shares)).T * shares
        system = np.vstack([by_class, shares])
        wanted = np.append(moments[1].mean(axis=0), 1)
        previous = weights
        weights = np.maximum(_nearest_solution(system, wanted), 0)
        if np.abs(weights - previous).max() < 1e-6:
            break
        scale = weights**2 / source_share + weights / (1 - source_share)
        moments = [(probs - shares) / np.maximum(probs @ scale, 1e-3)[:, None] for probs in sides]
    return _from_weights(shares, weights)


def likeliest_priors(before: Array, after: Array, *, pull: float = 0.0) -> Priors:
    """EM on calibrated probabilities. ``pull`` adds that many imagined target rows with the reference's priors."""
    source = np.maximum(before.mean(axis=0, dtype=np.float64), 1e-12)

    def step(priors: Array) -> Array:
        weights = (priors / source).astype(after.dtype)
        counts = weights * ((1 / np.maximum(after @ weights, 1e-30)) @ after) + pull * source
        return counts / counts.sum(dtype=np.float64)

    def fit(priors: Array) -> float:
        likelihood = np.log(np.maximum(after @ (priors / source).astype(after.dtype), 1e-30)).sum(dtype=np.float64)
        return likelihood + pull * source @ np.log(np.maximum(priors, 1e-300))

    priors = source
    for _ in range(200):
        # SQUAREM (Varadhan, Roland 2008): plain EM crawls when the classifier is weak.
        once = step(priors)
        twice = step(once)
        first = once - priors
        second = twice - 2 * once + priors
        if np.abs(first).max() < 1e-6:
            break
        length = max(1.0, float(np.linalg.norm(first) / max(float(np.linalg.norm(second)), 1e-12)))
        leap = step(np.maximum(priors + 2 * length * first + length**2 * second, twice / 10))
        priors = leap if fit(leap) >= fit(twice) else twice
    return Priors(source / source.sum(), twice)


def corrected(probs: Array, weights: Array) -> Array:
    """Probabilities after each class's prior is multiplied by its weight."""
    scaled = probs * np.maximum(weights, 1e-9).astype(probs.dtype)
    scaled /= scaled.sum(axis=1, keepdims=True)
    return scaled


def known_rows(reference: Outputs) -> Outputs:
    """The labelled rows whose class the model has."""
    reference.take(slice(1))._as_logits()
    known = reference._labelled_rows("Estimating class priors")._require("labels") >= 0
    if not known.any():
        raise MismatchError(reference._about("no label is one of the model's classes. Check the class names."))
    return reference if len(reference) == known.sum() else reference.take(reference._require("labels") >= 0)


def _prepared(reference: Outputs, target: Outputs) -> tuple[Outputs, Outputs, Array]:
    reference = known_rows(reference)
    shares = np.bincount(reference._require("labels"), minlength=len(reference.classes)) / len(reference)
    return reference, align(target, reference), shares


def _nearest_solution(system: Array, wanted: Array) -> Array:
    """The least-squares weights; where they are not determined, those nearest to 1."""
    return 1 + np.linalg.lstsq(system, wanted - system.sum(axis=1), rcond=1e-9)[0]


def _from_weights(shares: Array, weights: Array) -> Priors:
    target = shares * np.maximum(weights, 0)
    return Priors(shares, target / target.sum() if target.sum() > 0 else shares)
