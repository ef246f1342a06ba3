"""Move each class's centre to where the target's rows lie."""

import numpy as np

from deadreckon._base.errors import InputError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.covariance import principal_axes
from deadreckon._numerics.softmax import softmax
from deadreckon._numerics.structure import FLOOR, MOST_AXES, Mixture, neighbour_graph, spread_labels
from deadreckon.adaptation._adapter import Adapter
from deadreckon.adaptation._linear import Linear
from deadreckon.calibration import BiasCorrectedTemperature
from deadreckon.estimation import balanced
from deadreckon.outputs import Outputs
from deadreckon.shift import corrected

FIRMNESS = 0.5
"""Half of a change in the predicted class shares is put down to the model's bias, and half is believed."""
MODEL_VOTE = 1 / 3
ROUNDS = 10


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
        mixture, labels = Mixture(points @ axes.astype(points.dtype), priors), target.labels
        graph, start = neighbour_graph(points, classes), _held(start, labels)
        anchor = once = _held(spread_labels(graph, start, 0.9), labels)
        always = start
        for _ in range(ROUNDS):
            once = _held(mixture.step(once, anchor), labels)
            always = _held(spread_labels(graph, _held(mixture.step(always, start), labels), 0.8), labels)
        self.head_ = Linear(*mixture.head((once + always) / 2)).after(axes)

    def _points(self, outputs: Outputs) -> Array:
        return unit_rows(self.space_.points(outputs) - self.centre_)

    def _probs(self, outputs: Outputs) -> Array:
        own = self.calibrator_.predict(outputs)
        anchor = np.log(corrected(own + 1e-12, self.weights_) + FLOOR)
        return (1 - MODEL_VOTE) * softmax(self.head_.logits(self._points(outputs)) + anchor) + MODEL_VOTE * own


def _held(probs: Array, labels: Array | None) -> Array:
    """With each labelled row sure of its label."""
    if labels is None:
        return probs
    return np.where(labels[:, None] >= 0, labels[:, None] == np.arange(probs.shape[1]), probs)
