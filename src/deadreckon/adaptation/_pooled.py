"""Let a few labels weigh several opinions on each row, and correct what they still get wrong."""

import numpy as np
from scipy.optimize import minimize

from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.softmax import log_softmax, softmax
from deadreckon._numerics.structure import FLOOR
from deadreckon.adaptation._adapter import Adapter, teaching_rows
from deadreckon.adaptation._linear import Linear
from deadreckon.adaptation._prototypes import PrototypeRefinement, TargetStructure
from deadreckon.adaptation._settings import SETTINGS
from deadreckon.outputs import Outputs


@saveable("adaptation.pooled")
class PooledOpinions(Adapter):
    """A log-linear pool of the model, a linear discriminant of the reference and prototype refinement.

    The labels fit the pool's weights and class offsets, and a ridge regression then spreads their remaining errors to
    similar rows. The target's clusters refine the result, and a second regression corrects that. Every fit is
    penalised towards what is believed without labels, so about 30 are enough. The method is ours.
    """

    needs_labels = True

    def _begin(self, reference: Outputs, target: Outputs) -> Outputs:
        reference = super()._begin(reference, target)
        self.refined_ = PrototypeRefinement().fit(reference, target._evolve(labels=None, _outside=None))
        self.linear_ = self.refined_._discriminant(reference, target)
        return reference

    def _learn(self, reference: Outputs, target: Outputs) -> "PooledOpinions":
        """The unlabelled rows are needed too."""
        teaching_rows(target._labelled_rows(type(self).__name__))
        self._fit(reference, target)
        return self

    def _fit(self, reference: Outputs, target: Outputs) -> None:
        labels = target._require("labels")
        points = self.refined_._points(target)
        known = labels >= 0
        opinions = self._opinions(target)
        truth = labels[known, None] == np.arange(len(self.classes_))
        self.weights_, self.offsets_ = _pool(opinions[:, known], truth)
        pooled = self._pooled(opinions)
        self.first_ = _ridge(points[known], truth - pooled[known])
        pooled = _corrected(pooled, self.first_, points)
        self.head_ = TargetStructure(points, reference, labels).head(pooled)
        self.second_ = _ridge(points[known], truth - self._clustered(pooled, points)[known])

    def _probs(self, outputs: Outputs) -> Array:
        points = self.refined_._points(outputs)
        pooled = _corrected(self._pooled(self._opinions(outputs)), self.first_, points)
        return _corrected(self._clustered(pooled, points), self.second_, points)

    def _opinions(self, outputs: Outputs) -> Array:
        """(3, n, k) log-probabilities, floored so that no one opinion can rule a class out."""
        own = self.refined_.calibrator_.predict(outputs)
        linear = self.linear_.probs(self.refined_.space_.points(outputs))
        return np.log(np.stack([own, linear, self.refined_._probs(outputs)]) + SETTINGS.smoothing / len(self.classes_))

    def _pooled(self, opinions: Array) -> Array:
        return softmax(np.tensordot(self.weights_, opinions, 1) + self.offsets_)

    def _clustered(self, pooled: Array, points: Array) -> Array:
        return (pooled + softmax(self.head_.logits(points) + np.log(pooled + FLOOR))) / 2


def _pool(opinions: Array, truth: Array) -> tuple[Array, Array]:
    count = len(opinions)
    classes = truth.shape[1]
    start = np.concatenate([SETTINGS.pool_weights, np.zeros(classes)])
    penalties = np.repeat([SETTINGS.weight_penalty, SETTINGS.offset_penalty], [count, classes])

    def objective(theta: Array) -> tuple[float, Array]:
        logs = log_softmax(np.tensordot(theta[:count], opinions, 1) + theta[count:])
        errors = np.exp(logs) - truth
        moved = theta - start
        gradient = np.concatenate([(opinions * errors).sum(axis=(1, 2)), errors.sum(axis=0)])
        return -logs[truth].sum() + penalties @ moved**2, gradient + 2 * penalties * moved

    theta = minimize(objective, start, jac=True, method="L-BFGS-B").x
    return theta[:count], theta[count:]


def _ridge(points: Array, residuals: Array) -> Linear:
    """On unit rows, with a constant column of a half."""
    design = np.column_stack([points, np.full(len(points), 0.5)]).astype(np.float64)
    left, sizes, right = np.linalg.svd(design, full_matrices=False)
    theta = right.T * (sizes / (sizes**2 + SETTINGS.residual_penalty)) @ (left.T @ residuals)
    return Linear(theta[:-1], 0.5 * theta[-1])


def _corrected(probs: Array, correction: Linear, points: Array) -> Array:
    probs = np.maximum(probs + correction.logits(points), 1e-3 / probs.shape[1])
    return probs / probs.sum(axis=1, keepdims=True)
