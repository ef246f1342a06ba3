"""New classes from a few rows each."""

import numpy as np

from deadreckon._base.errors import OptionError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.softmax import softmax
from deadreckon._numerics.summaries import filled_means
from deadreckon.adaptation._adapter import Adapter, named_labels
from deadreckon.outputs import UNKNOWN, Outputs


@saveable("adaptation.teen")
class TEEN(Adapter):
    """A cosine classifier on class means, with one more class for each target label that the model lacks.

    A mean of few rows is noisy, so it is moved a share ``lean`` of the way to the known classes' prototypes, which
    are weighted by softmax(``sharpness`` * cosine). Known classes keep the reference's means, so it assumes that
    they did not shift. Wang, Zhou, Zhang, Zhan, Ye 2023. In our variant, a class of under ten rows is filled up
    with the nearest unlabelled target rows, so that no row can be read from its mean.

    >>> reference = dr.Outputs(probs=[0.1, 0.9], embeddings=np.eye(3)[:2], labels=[0, 1], classes=["cat", "dog"])
    >>> fox = dr.Outputs(probs=[0.5], embeddings=[[0, 0, 1]], labels=["fox"], classes=["cat", "dog"])
    >>> TEEN().fit(reference, fox).classes_
    ('cat', 'dog', 'fox')
    """

    needs_labels = True
    _keeps_unlabelled = True

    def __init__(self, *, lean: float = 0.5, sharpness: float = 16.0) -> None:
        if not 0 <= lean < 1 or not sharpness > 0:
            raise OptionError("lean must be at least 0 and under 1, and sharpness above 0.")
        self.lean = lean
        self.sharpness = sharpness

    def _fit(self, reference: Outputs, target: Outputs) -> None:
        labels = reference._require("labels")
        classes = len(reference.classes)
        points = self.space_.points(target)
        spare = points[~target.labelled]
        known, known_shareable = filled_means(self.space_.points(reference), labels, classes, spare)
        strange = target._require("labels") == UNKNOWN
        names, codes = np.unique(named_labels(target)[strange], return_inverse=True)
        new, new_shareable = filled_means(points[strange], codes, len(names), spare)
        known = unit_rows(known)
        new = unit_rows(new)
        self._shareable = known_shareable and new_shareable
        if len(names):
            seen = known[np.unique(labels)]
            new = (1 - self.lean) * new + self.lean * unit_rows(softmax(self.sharpness * new @ seen.T) @ seen)
        self.prototypes_ = unit_rows(np.vstack([known, new]))
        self.classes_ = (*reference.classes, *names.tolist())

    def _probs(self, outputs: Outputs) -> Array:
        cosines = unit_rows(self.space_.points(outputs)) @ self.prototypes_.T
        return softmax(np.where(self.prototypes_.any(axis=1), self.sharpness * cosines, -1e9))
