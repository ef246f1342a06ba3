"""Group-robust sample reweighting."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from deadreckon._base.errors import OptionError, TooFewError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.head import with_constant
from deadreckon._numerics.softmax import softmax
from deadreckon.adaptation._adapter import Adapter, teaching_rows
from deadreckon.adaptation._linear import Linear, fit_softmax, folds, group_codes, merit
from deadreckon.outputs import Outputs


@saveable("adaptation.gsr")
class GSR(Adapter):
    """Fit a head on the reference, reweighting its rows by their influence on the target's worst groups.

    A group is a class with one value of each ``groups`` column, which only the target's labelled rows need. Half of
    those rows steer the weights, and the other half pick the best of ``rounds``. Points are scaled to unit mean
    variance, so that ``penalty`` has one meaning. It trades average accuracy for the worst group's.
    Qiao, Wu, Wang, Koh, Low 2025.

    >>> x = np.random.default_rng(0).normal(size=(80, 2))
    >>> rows = dr.Outputs(logits=x[:, 0], embeddings=x, labels=x[:, 0] > 0, groups=x[:, 1] > 0)
    >>> GSR(rounds=3).fit(rows, rows).weights_.shape
    (80,)
    """

    needs_labels = True

    def __init__(self, *, rounds: int = 100, penalty: float = 0.1, temperature: float = 0.1) -> None:
        if rounds < 1 or not penalty > 0 or not temperature > 0:
            raise OptionError("rounds must be at least 1, and penalty and temperature above 0.")
        self.rounds = rounds
        self.penalty = penalty
        self.temperature = temperature

    def _fit(self, reference: Outputs, target: Outputs) -> None:
        target = teaching_rows(target)
        points = self.space_.points(reference).astype(np.float64)
        if len(target) < 2:
            raise TooFewError(target._about("GSR needs at least two labelled rows."))
        centre = points.mean(axis=0)
        scale = float(np.sqrt(points.var(axis=0).mean())) or 1.0
        design, shifted = (with_constant((x - centre) / scale) for x in (points, self.space_.points(target)))
        labels = reference._require("labels")
        truth = target._require("labels")
        groups = group_codes(target._require("groups", "GSR"), truth)
        steer, judge = folds(groups, 2)
        steered, judged = (np.unique(groups[half], return_inverse=True)[1] for half in (steer, judge))
        sizes = np.bincount(steered)
        weights = np.full(len(labels), 1 / len(labels))
        risks = np.zeros(len(sizes))
        theta = None
        best = (-1.0, 0.0)
        for turn in range(self.rounds):
            theta = fit_softmax(design, labels, len(self.classes_), weights, self.penalty, start=theta)
            if (found := merit(shifted[judge] @ theta, truth[judge], judged)) > best:
                best = found
                self.weights_ = weights
                self.head_ = Linear(theta[:-1] / scale, theta[-1] - centre @ theta[:-1] / scale)
            risks += np.bincount(steered, (shifted[steer] @ theta).argmax(axis=1) != truth[steer]) / sizes
            care = (softmax(risks / self.temperature) / sizes)[steered]
            wanted = shifted[steer].T @ (care[:, None] * _errors(shifted[steer], truth[steer], theta))
            step = influence(design, labels, weights, theta, self.penalty, wanted) / len(labels)
            weights = np.maximum(weights + 0.1 ** (turn // 30) * step / max(1.0, float(np.linalg.norm(step))), 0)
            if not weights.any():
                break
            weights /= weights.sum()

    def _probs(self, outputs: Outputs) -> Array:
        return self.head_.probs(self.space_.points(outputs))


def influence(design: Array, labels: Array, weights: Array, theta: Array, penalty: float, gradient: Array) -> Array:
    """How fast a loss with this ``gradient`` at ``theta`` falls as each row's weight rises."""
    probs = softmax(design @ theta)

    def curvature(flat: Array) -> Array:
        moved = probs * (design @ flat.reshape(theta.shape))
        moved -= probs * moved.sum(axis=1, keepdims=True)
        return (design.T @ (weights[:, None] * moved)).ravel() + 2 * penalty * flat

    solved = cg(LinearOperator((theta.size, theta.size), curvature, dtype=np.float64), gradient.ravel())[0]
    return (design @ solved.reshape(theta.shape) * _errors(design, labels, theta)).sum(axis=1)


def _errors(design: Array, labels: Array, theta: Array) -> Array:
    errors = softmax(design @ theta)
    errors[np.arange(len(labels)), labels] -= 1
    return errors
