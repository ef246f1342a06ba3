"""Move each class's centre to where the target's rows lie."""

import numpy as np
from scipy.sparse import csr_array

from deadreckon._base.errors import InputError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.covariance import principal_axes
from deadreckon._numerics.neighbours import most_similar
from deadreckon._numerics.softmax import softmax
from deadreckon.adaptation._adapter import Adapter
from deadreckon.adaptation._linear import Linear
from deadreckon.calibration import BiasCorrectedTemperature
from deadreckon.estimation import MOST_AXES, NEIGHBOURS, SHRINKAGE, balanced
from deadreckon.outputs import Outputs
from deadreckon.shift import corrected

FIRMNESS = 0.5
"""Half of a change in the predicted class shares is put down to the model's bias, and half is believed."""
MODEL_VOTE = 1 / 3
ROUNDS = 10
FLOOR = 1e-6


@saveable("adaptation.prototypes")
class PrototypeRefinement(Adapter):
    """Fit Gaussians of one covariance to the target's own points by EM, anchored to the model's probabilities.

    The probabilities are calibrated and pulled half-way to the reference's class shares. Two runs smooth them over
    the graph of nearest rows, one before EM and one in every round, and their mean gives the final centres. The
    model keeps a third of the vote. Target rows that have a label are held to it.

    It assumes that classes form clusters. It can split a class that fills most of the target. The method is ours.

    >>> x = np.random.default_rng(0).normal(size=(400, 2)) + np.repeat([[-3, 0], [3, 0]], 200, axis=0)
    >>> reference = dr.Outputs(logits=6 * x[:, 0], embeddings=x, labels=np.repeat([0, 1], 200))
    >>> target = dr.Outputs(logits=6 * (x[:, 0] + 2), embeddings=x + [2, 0])
    >>> adapted = PrototypeRefinement().fit(reference, target).apply(target)
    >>> bool((adapted.predictions == reference.labels).mean() > (target.predictions == reference.labels).mean())
    True
    """

    def _study(self, reference: Outputs) -> None:
        self.calibrator_ = BiasCorrectedTemperature().fit(reference)

    def _fit(self, reference: Outputs, target: Outputs) -> None:
        if len(target) < 2:
            raise InputError(target._about("prototype refinement needs many target rows, and there is one."))
        classes, own = len(self.classes_), self.calibrator_.predict(target).astype(np.float64) + 1e-12
        priors = np.maximum(np.bincount(reference._require("labels"), minlength=classes), 0.5) / len(reference)
        start = balanced(own, priors / priors.sum(), len(reference), FIRMNESS)
        self.weights_ = np.exp(np.log(start / own).mean(axis=0))
        self.weights_ /= self.weights_.max()
        self.centre_ = self.space_.points(target).mean(axis=0)
        points = self._points(target)
        axes = principal_axes(points, MOST_AXES) if points.shape[1] > MOST_AXES else np.eye(points.shape[1])
        mixture = _Mixture(points @ axes.astype(points.dtype), priors, target.labels)
        graph, start = neighbour_graph(points, classes), mixture.held(start)
        anchor = once = mixture.held(_spread(graph, start, 0.9))
        always = start
        for _ in range(ROUNDS):
            once = mixture.step(once, anchor)
            always = mixture.held(_spread(graph, mixture.step(always, start), 0.8))
        self.head_ = mixture.head((once + always) / 2).after(axes)

    def _points(self, outputs: Outputs) -> Array:
        return unit_rows(self.space_.points(outputs) - self.centre_)

    def _probs(self, outputs: Outputs) -> Array:
        own = self.calibrator_.predict(outputs)
        anchor = np.log(corrected(own + 1e-12, self.weights_) + FLOOR)
        return (1 - MODEL_VOTE) * softmax(self.head_.logits(self._points(outputs)) + anchor) + MODEL_VOTE * own


class _Mixture:
    def __init__(self, points: Array, priors: Array, labels: Array | None) -> None:
        self.points, self.priors = points.astype(np.float64), priors
        self.scatter = self.points.T @ self.points
        self.labels = np.full(len(points), -1) if labels is None else labels

    def head(self, probs: Array) -> Linear:
        """The anchor already holds the reference's priors, so the offsets hold only their change."""
        mass = probs.sum(axis=0) + FLOOR
        means = probs.T @ self.points / mass[:, None]
        within = (self.scatter - (means.T * mass) @ means) / len(probs)
        level = max(SHRINKAGE * np.trace(within) / len(within), FLOOR)
        slopes = np.linalg.solve((1 - SHRINKAGE) * within + level * np.eye(len(within)), means.T)
        return Linear(slopes, np.log(mass / len(probs) / self.priors) - np.einsum("kd,dk->k", means, slopes) / 2)

    def step(self, probs: Array, anchor: Array) -> Array:
        return self.held(softmax(self.head(probs).logits(self.points) + np.log(anchor + FLOOR)))

    def held(self, probs: Array) -> Array:
        rows = np.flatnonzero(self.labels >= 0)
        probs = np.where(probs < 1e-12, 0, probs)  # Products of tiny numbers turn subnormal, which is slow.
        probs[rows] = 0
        probs[rows, self.labels[rows]] = 1
        return probs


def neighbour_graph(points: Array, classes: int) -> csr_array:
    """Links between unit rows and their nearest, each row summing to one. Small classes get fewer links."""
    rows = len(points)
    near = most_similar(points, points, int(np.clip(rows / classes / 6, 1, NEIGHBOURS)), skip_self=True)[0]
    graph = csr_array((np.ones(near.size), (np.repeat(np.arange(rows), near.shape[1]), near.ravel())), (rows, rows))
    graph = graph + graph.T
    return csr_array(graph / graph.sum(axis=1)[:, None])


def _spread(graph: csr_array, probs: Array, share: float) -> Array:
    spread, own = probs, (1 - share) * probs
    for _ in range(20):
        spread = share * (graph @ spread) + own
    return spread
