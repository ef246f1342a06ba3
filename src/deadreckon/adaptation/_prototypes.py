"""Move each class's centre to where the target's rows lie."""

import numpy as np

from deadreckon._base.errors import TooFewError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.covariance import principal_axes
from deadreckon._numerics.softmax import softmax
from deadreckon._numerics.structure import FLOOR, MOST_AXES, Mixture, SecondModels, neighbour_graph, spread_labels
from deadreckon.adaptation._adapter import Adapter
from deadreckon.adaptation._linear import Linear
from deadreckon.adaptation._settings import SETTINGS
from deadreckon.calibration import BiasCorrectedTemperature
from deadreckon.estimation import balanced
from deadreckon.outputs import Outputs
from deadreckon.shift import corrected


@saveable("adaptation.prototypes")
class PrototypeRefinement(Adapter):
    """Fit Gaussians of one covariance to the target's own points by EM, anchored to the model's probabilities.

    It starts from the mean of three opinions: the model's, calibrated and pulled half-way to the reference's class
    shares, and those of a linear discriminant and of the nearest reference rows, once the target has the reference's
    mean and spread. The model keeps a third of the final vote. Target rows that have a label are held to it.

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
            raise TooFewError(target._about("prototype refinement needs many target rows, and there is one."))
        own = self.calibrator_.predict(target).astype(np.float64) + 1e-12
        pulled = balanced(own, _priors(reference), len(reference), SETTINGS.firmness)
        self.weights_ = np.exp(np.log(pulled / own).mean(axis=0))
        self.weights_ /= self.weights_.max()
        self.centre_ = self.space_.points(target).mean(axis=0)
        linear = self._discriminant(reference, target).probs(self.space_.points(target))
        start = (pulled + linear + self._second_models(reference).nearest(self.space_.points(target))) / 3
        self.head_ = TargetStructure(self._points(target), reference, target.labels).head(start)

    def _second_models(self, reference: Outputs) -> SecondModels:
        return SecondModels(self.space_.points(reference), reference._require("labels"), len(self.classes_))

    def _discriminant(self, reference: Outputs, target: Outputs) -> Linear:
        return Linear(*self._second_models(reference).discriminant(self.space_.points(target)))

    def _points(self, outputs: Outputs) -> Array:
        return unit_rows(self.space_.points(outputs) - self.centre_)

    def _probs(self, outputs: Outputs) -> Array:
        own = self.calibrator_.predict(outputs)
        anchor = np.log(corrected(own + 1e-12, self.weights_) + FLOOR)
        return (1 - SETTINGS.model_vote) * softmax(
            self.head_.logits(self._points(outputs)) + anchor
        ) + SETTINGS.model_vote * own


class TargetStructure:
    """The clusters and the neighbours of a target's unit rows."""

    def __init__(self, points: Array, reference: Outputs, labels: Array | None) -> None:
        wide = points.shape[1] > MOST_AXES
        self.axes = principal_axes(points, MOST_AXES) if wide else np.eye(points.shape[1])
        self.mixture = Mixture(points @ self.axes.astype(points.dtype), _priors(reference))
        self.graph = neighbour_graph(points, len(reference.classes))
        self.labels = np.full((len(points), 1), -1) if labels is None else labels[:, None]

    def head(self, start: Array) -> Linear:
        """Two runs of EM smooth over the graph, one before EM and one in every round. Their mean gives the centres."""
        always = start = self._held(start)
        anchor = once = self._held(spread_labels(self.graph, start, 0.9))
        for _ in range(SETTINGS.rounds):
            once = self._held(self.mixture.step(once, anchor))
            always = self._held(spread_labels(self.graph, self._held(self.mixture.step(always, start)), 0.8))
        return Linear(*self.mixture.head((once + always) / 2)).after(self.axes)

    def _held(self, probs: Array) -> Array:
        """With each labelled row sure of its label."""
        return np.where(self.labels >= 0, self.labels == np.arange(probs.shape[1]), probs)


def _priors(reference: Outputs) -> Array:
    counts = np.maximum(np.bincount(reference._require("labels"), minlength=len(reference.classes)), 0.5)
    return counts / counts.sum()
