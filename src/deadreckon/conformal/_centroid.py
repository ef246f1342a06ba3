"""The softmax-centroid threshold."""

from typing import Self

import numpy as np

from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.blocks import map_rows
from deadreckon._numerics.covariance import class_means
from deadreckon.outputs import Outputs, Schema, align


class SoftmaxCentroid(Fitted):
    """Accepts a row whose probabilities lie nearer to its predicted class's centroid than any known error's did.

    A centroid is the mean over the class's right predictions. There is no guarantee: one confident error shuts a
    class, and a class without errors, whose entry in ``thresholds_`` is infinite, accepts everything. A class without
    right predictions accepts nothing. Sikar et al. 2024.
    """

    def fit(self, reference: Outputs) -> Self:
        reference = reference._labelled_rows("The centroid threshold")
        probs = reference.probs
        predicted = reference.predictions
        k = len(reference.classes)
        right = predicted == reference._require("labels")
        self.schema_ = Schema.of(reference)
        self.centroids_ = class_means(probs[right], predicted[right], k)
        self.thresholds_ = np.where(np.bincount(predicted[right], minlength=k) > 0, np.inf, 0)
        np.minimum.at(self.thresholds_, predicted[~right], self.distances(reference)[~right])
        return self

    def distances(self, outputs: Outputs) -> Array:
        outputs = align(outputs, self.schema_)
        return map_rows(
            lambda p, at: np.linalg.norm(p - self.centroids_[at], axis=1), outputs.probs, outputs.predictions
        )

    def accepts(self, outputs: Outputs) -> Array:
        return self.distances(outputs) < self.thresholds_[align(outputs, self.schema_).predictions]
