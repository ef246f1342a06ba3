"""Estimators that ask whether the predictions follow the shape of the target's own embeddings.

A shift that breaks a classifier often leaves the classes apart in its embeddings. Both methods are ours. They
assume that classes form clusters and that their shares moved little, and they fall back on raw features.
"""

from abc import abstractmethod

import numpy as np
from scipy.sparse import csr_array

from deadreckon._base.errors import InputError
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.covariance import principal_axes
from deadreckon._numerics.neighbours import most_similar
from deadreckon._numerics.softmax import softmax
from deadreckon.estimation._consulted import EstimatorResults
from deadreckon.estimation._estimator import Estimator, Scaled, chosen
from deadreckon.estimation._transport import balanced
from deadreckon.outputs import Space

FEWEST_ROWS = 50
MOST_AXES = 256
SHRINKAGE = 0.3
NEIGHBOURS = 10
SPREAD = 0.9


class _Structure(Estimator):
    """The reference's accuracy, times the ratio of the target's agreement to the reference's."""

    def _fit(self, reference: Scaled) -> None:
        self.space_, self.priors_, self.rows_ = Space().fit(reference.outputs), reference.priors, len(reference.outputs)
        if self.space_.field == "scores":
            raise InputError("it needs embeddings or features.")
        self.agreement_ = self._agreement(self._opinion(reference), reference.outputs.predictions)

    def _estimate(self, target: Scaled) -> float:
        return self._scaled(self._opinion(target), target.outputs.predictions)

    def _answer(self, results: EstimatorResults) -> float:
        results.opinions.append(self._opinion(results.near))
        return self._scaled(results.opinions[-1], results.evidence.near.predictions)

    def _scaled(self, opinion: Array, predictions: Array) -> float:
        return min(1.0, self.accuracy_ * self._agreement(opinion, predictions) / max(self.agreement_, 1e-6))

    def _opinion(self, side: Scaled) -> Array:
        """(n, k) class probabilities according to the rows' own structure."""
        if len(side.outputs) < (needed := max(FEWEST_ROWS, 3 * len(self.priors_))):
            raise InputError(f"it needs {needed} rows on each side.")
        points = self.space_.points(side.outputs)
        points = unit_rows(points - points.mean(axis=0)).astype(np.float32)
        return self._refined(points, balanced(side.probs, self.priors_, self.rows_).astype(np.float32))

    @abstractmethod
    def _refined(self, points: Array, probs: Array) -> Array: ...

    @abstractmethod
    def _agreement(self, opinion: Array, predictions: Array) -> float: ...


class ClusterAgreement(_Structure):
    """Agreement with a mixture of Gaussians of one covariance, started from the predictions and fitted by EM."""

    _name, _title = "clusters", "Cluster agreement"
    _slow_with_many_classes = True

    def _refined(self, points: Array, probs: Array) -> Array:
        if points.shape[1] > MOST_AXES:
            points = points @ principal_axes(points, MOST_AXES)
        scatter, identity = (points.T @ points).astype(np.float64), np.eye(points.shape[1])
        for _ in range(10):
            probs[probs < 1e-12] = 0  # Products of tiny numbers turn subnormal, which is slow.
            mass = probs.sum(axis=0, dtype=np.float64) + 1e-6
            means = probs.T @ points / mass[:, None]
            within = (scatter - (means.T * mass) @ means) / len(points)
            within = (1 - SHRINKAGE) * within + max(SHRINKAGE * np.trace(within) / len(within), 1e-6) * identity
            slopes = np.linalg.solve(within, means.T)
            offsets = np.where(mass > 1e-3, -np.einsum("kd,dk->k", means, slopes) / 2, -1e9)
            probs = softmax(points @ slopes.astype(np.float32) + offsets.astype(np.float32))
        return probs

    def _agreement(self, opinion: Array, predictions: Array) -> float:
        return float(np.mean(opinion.argmax(axis=1) == predictions))


class NeighbourAgreement(_Structure):
    """The predicted class's probability after spreading over the graph of ten nearest rows (Zhou et al. 2003)."""

    _name, _title = "neighbours", "Neighbour agreement"

    def _refined(self, points: Array, probs: Array) -> Array:
        rows, near = len(points), most_similar(points, points, NEIGHBOURS, skip_self=True)[0]
        links = np.repeat(np.arange(rows), NEIGHBOURS), near.ravel()
        graph = csr_array((np.ones(near.size, np.float32), links), shape=(rows, rows))
        graph = graph + graph.T
        graph = csr_array(graph * (SPREAD / graph.sum(axis=1))[:, None])
        spread, own = probs, (1 - SPREAD) * probs
        for _ in range(20):
            spread = graph @ spread
            spread += own
        return spread

    def _agreement(self, opinion: Array, predictions: Array) -> float:
        return float(chosen(opinion, predictions).mean())
