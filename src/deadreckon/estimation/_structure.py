"""Estimators that ask whether second opinions, drawn from the embeddings or features, back the predictions.

They assume that classes form clusters, and they run low where the class shares moved far. The methods are ours.
"""

from abc import abstractmethod

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.estimation._consulted import EstimatorResults
from deadreckon.estimation._estimator import Estimator, Scaled, Threshold, chosen
from deadreckon.estimation._opinions import FittedOpinions, Opinions


class _Structure(Estimator):
    """The reference's accuracy, times the ratio of the target's mean support to the reference's."""

    @classmethod
    def _consult(cls, results: EstimatorResults) -> float:
        """All of them share one set of opinions."""
        cls._check_classes(results)
        opinions = results.opinions
        reference = opinions.models.on_reference
        return cls._accuracy(float(reference.side.right.mean()), cls._support(reference), cls._support(opinions))

    def _fit(self, reference: Scaled) -> None:
        self.models_ = FittedOpinions(reference)
        self.support_ = self._support(self.models_.on_reference)

    def _estimate(self, target: Scaled) -> float:
        return self._accuracy(self.accuracy_, self.support_, self._support(Opinions(self.models_, target)))

    @staticmethod
    def _accuracy(accuracy: float, before: Array, after: Array) -> float:
        return min(1.0, accuracy * float(after.mean()) / max(float(before.mean()), 1e-6))

    @staticmethod
    @abstractmethod
    def _support(opinions: Opinions) -> Array:
        """(n,) how far each row's prediction is backed, from 0 to 1."""


def _of_prediction(opinions: Opinions, *probs: Array) -> Array:
    return np.array([chosen(opinion, opinions.side.outputs.predictions) for opinion in probs])


class NeighbourAgreement(_Structure):
    """The predicted class's probability, after the model and two second models are averaged over nearby rows."""

    _name = "neighbours"
    _title = "Neighbour agreement"

    @staticmethod
    def _support(opinions: Opinions) -> Array:
        return _of_prediction(opinions, opinions.smoothed)[0]


class ClusterAgreement(_Structure):
    """The lesser of the model's confidence and the predicted class's probability in the target's own clusters."""

    _name = "clusters"
    _title = "Cluster agreement"
    _slow_with_many_classes = True

    @staticmethod
    def _support(opinions: Opinions) -> Array:
        return _of_prediction(opinions, opinions.clusters, opinions.side.probs).min(axis=0)


class NearestAgreement(_Structure):
    """The lesser of the predicted class's share of the nearest reference rows and its probability in the clusters."""

    _name = "nearest"
    _title = "Nearest-reference agreement"
    _slow_with_many_classes = True

    @staticmethod
    def _support(opinions: Opinions) -> Array:
        return _of_prediction(opinions, opinions.clusters, opinions.nearest).min(axis=0)


class LinearAgreement(_Structure):
    """ATC on the predicted class's mean probability under the linear discriminant and the clusters."""

    _name = "linear"
    _title = "Linear-model agreement"
    _slow_with_many_classes = True

    @staticmethod
    def _support(opinions: Opinions) -> Array:
        return _of_prediction(opinions, opinions.clusters, opinions.linear).mean(axis=0)

    @staticmethod
    def _accuracy(accuracy: float, before: Array, after: Array) -> float:
        return Threshold.passing(accuracy, before).share(after)
