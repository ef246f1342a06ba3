"""A Gaussian naive Bayes head."""

import numpy as np

from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.summaries import filled_means
from deadreckon.adaptation._adapter import Adapter, teaching_rows
from deadreckon.adaptation._linear import Linear
from deadreckon.outputs import Outputs


@saveable("adaptation.naive_bayes")
class NaiveBayes(Adapter):
    """Class means, and one variance a dimension for all classes, from the target's labelled rows.

    It nears its best with labels in the logarithm of the dimensions, where logistic regression needs them in
    proportion (Zheng, Wu, Bao, Cao, Li, Zhu 2023). Correlated dimensions make it overconfident. One imagined row of
    the reference's variance keeps it finite. A class without a labelled row is never predicted. One with under ten
    is filled up with the nearest unlabelled rows, so that no row can be read from its mean.

    >>> rows = dr.Outputs(probs=[0.5] * 4, embeddings=[[0], [1], [4], [5]], labels=[0, 0, 1, 1])
    >>> NaiveBayes().fit(rows, rows).apply(rows).predictions
    array([0, 0, 1, 1])
    """

    needs_labels = True
    _keeps_unlabelled = True

    def _fit(self, reference: Outputs, target: Outputs) -> None:
        spare = self.space_.points(target)[~target.labelled]
        target = teaching_rows(target)
        classes = len(self.classes_)
        points = self.space_.points(target).astype(np.float64)
        labels = target._require("labels")
        means, self._shareable = filled_means(points, labels, classes, spare)
        counts = np.bincount(labels, minlength=classes)
        scatter = np.square(points - means[labels]).sum(axis=0) + self.space_.points(reference).var(axis=0)
        slopes = means.T * ((len(points) + 1) / np.maximum(scatter, 1e-9 * scatter.max() or 1.0))[:, None]
        offsets = np.log(np.maximum(counts, 1)) - np.einsum("kd,dk->k", means, slopes) / 2
        self.head_ = Linear(slopes, np.where(counts > 0, offsets, -1e30))

    def _probs(self, outputs: Outputs) -> Array:
        return self.head_.probs(self.space_.points(outputs))
