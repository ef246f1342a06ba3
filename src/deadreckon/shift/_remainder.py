"""A test of whether a new mix of the same classes explains the target.

Take some summaries of a row, and subtract the linear function of its class probabilities that makes their mean
zero within every reference class. Under any label shift their mean on the target is then zero too, whatever the
priors. This is the over-identification test of Sargan and Hansen, so the error of the estimated priors is allowed for.
"""

import numpy as np
from scipy.special import fdtrc

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.covariance import class_means, principal_axes
from deadreckon._numerics.quantile import effective_size
from deadreckon._numerics.ranks import mid_ranks
from deadreckon._numerics.softmax import log_odds
from deadreckon.shift._baseline import Evidence
from deadreckon.shift._marginal import ShiftTest

AXES = 12


class Remainder:
    """The test on some evidence: on all of its rows, or on the familiar half."""

    FEWEST_ROWS = 10

    def __init__(self, evidence: Evidence) -> None:
        baseline = evidence.baseline
        self.evidence = evidence
        assert evidence.probs is not None and evidence.priors is not None
        self.labels = baseline.subsample._require("labels")
        self.priors = evidence.priors.target
        sides = baseline.subsample, evidence.subsample
        self.probs = np.concatenate([baseline.probs[: len(sides[0])], evidence.probs[: len(sides[1])]])
        odds = np.concatenate([log_odds(o._as_logits(baseline.calibrator.floor_), o.predictions) for o in sides])
        points = None if evidence.points is None else np.concatenate(evidence.points)
        self.values = summaries(odds.round(4), points, self.probs)

    def of_all(self) -> ShiftTest:
        return self._test(np.arange(len(self.labels)), np.arange(len(self.evidence.subsample)))

    def of_familiar(self) -> ShiftTest | None:
        """On rows no more novel than the median reference row, which new classes hardly touch."""
        detector = self.evidence.detector
        novelty = self.evidence.novelty
        assert detector is not None and novelty is not None
        weights = self.evidence.weights[detector.rows_]
        median = np.quantile(detector.scores_, 0.5, weights=weights, method="inverted_cdf")
        before = detector.rows_[detector.scores_ <= median]
        after = np.flatnonzero(novelty <= median)
        return self._test(before, after) if min(len(before), len(after)) >= 2 * self.FEWEST_ROWS else None

    def _test(self, before: Array, after: Array) -> ShiftTest:
        before = before[self.labels[before] >= 0]
        if len(before) < 2:
            return ShiftTest(1.0, 0.0)
        rows = np.concatenate([before, len(self.labels) + after])
        return remainder_test(self.values[rows], self.probs[rows], self.labels[before], self.priors)


def summaries(odds: Array, points: Array | None, probs: Array) -> Array:
    """Bounded summaries of pooled rows: their confidence and, given points, what the probabilities leave of those."""
    level = centred_ranks(odds)
    columns = [level, level**2, level**3]
    if points is not None:
        left = points - points.mean(axis=0)
        gram = (probs.T @ probs).astype(np.float64)
        ridge = 1e-4 * np.trace(gram) / len(gram) * np.eye(len(gram))
        left -= probs @ np.linalg.solve(gram + ridge, probs.T @ left).astype(probs.dtype)
        main = left @ principal_axes(left, AXES)
        main = main[:, main.std(axis=0) > 1e-3 * main.std(axis=0).max()]
        far = centred_ranks(np.linalg.norm(left, axis=1))
        columns += [far, far**3, centred_ranks(np.linalg.norm(points, axis=1).round(3))]
        columns += list(np.clip(main / main.std(axis=0), -3, 3).T)
    return np.column_stack(columns)


def remainder_test(values: Array, probs: Array, labels: Array, priors: Array) -> ShiftTest:
    """``values`` and ``probs`` hold the labelled reference rows and then the target's.

    The effect is the distance of the target's mean from what label shift allows, in standard deviations, less what
    sampling alone would give.
    """
    n = len(labels)
    classes = probs.shape[1]
    counts = np.bincount(labels, minlength=classes)
    values = values - values[:n].mean(axis=0)
    mixing = class_means(probs[:n].astype(np.float64), labels, classes)[counts > 0]
    wanted = class_means(values[:n], labels, classes)[counts > 0]
    gram = mixing @ mixing.T
    left = values - probs @ (mixing.T @ np.linalg.solve(gram + 1e-9 * np.eye(len(gram)), wanted)).astype(probs.dtype)
    before = left[:n]
    after = left[n:]
    gap = after.mean(axis=0)
    weights = priors[labels] / counts[labels]
    spread = (after - gap).T @ (after - gap) / max(len(after) - 1, 1)
    noise = (before.T * (weights**2 * counts[labels] / np.maximum(counts[labels] - 1, 1))) @ before
    # A class with under two rows shows no spread of its own, so it borrows the target's.
    noise += spread * (1 / len(after) + np.square(priors[counts < 2]).sum())
    sizes, axes = np.linalg.eigh(noise)
    kept = sizes > max(1e-8 * sizes.max(), 1e-16)
    freedom = int(kept.sum())
    rows = 1 / (1 / len(after) + 1 / effective_size(weights))
    if not freedom:
        return ShiftTest(1.0, 0.0)
    statistic = float((np.square(gap @ axes[:, kept]) / sizes[kept]).sum())
    # Hotelling's correction for a covariance that is itself estimated.
    usable = max(min(len(after), effective_size(weights)) - 1, freedom)
    p_value = fdtrc(freedom, usable - freedom + 1, statistic * (usable - freedom + 1) / (freedom * usable))
    return ShiftTest(float(p_value), float(np.sqrt(max(statistic - freedom, 0) / rows)))


def centred_ranks(values: Array) -> Array:
    """Mid-ranks, scaled to lie between -1 and 1."""
    return (2 * mid_ranks(values) - 1) / len(values) - 1
