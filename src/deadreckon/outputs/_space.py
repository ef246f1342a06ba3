"""Rows as points, for methods that measure distances."""

from typing import Self

import numpy as np

from deadreckon._base.errors import MissingError, listing
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.blocks import row_blocks
from deadreckon._numerics.softmax import TINY, probability_floor
from deadreckon.outputs._outputs import Outputs
from deadreckon.outputs.tasks import task_of

MOST_LEVELS = 20
FARTHEST = 1e3


@saveable("space")
class Space:
    """Embeddings if all the given outputs have them, else their common features, else the model's output.

    Features are standardised. A category is one column for each of its commonest levels and one for the rest, and
    a gap is the mean with a column that marks it. Outputs must be aligned to the reference already.
    """

    single_precision = False
    """Whether the sides store their inputs in different widths. Rounding alone would then tell them apart."""

    def fit(self, reference: Outputs, *others: Outputs) -> Self:
        everyone = (reference, *others)
        inputs = [side.features if side.embeddings is None else side.embeddings for side in everyone]
        if len({values.dtype for values in inputs if values is not None}) > 1:
            self.single_precision = True
        shared = set(reference.feature_names).intersection(*(other.feature_names for other in others))
        self.names = [name for name in reference.feature_names if name in shared]
        if all(o.embeddings is not None for o in everyone):
            self.field = "embeddings"
        elif self.names:
            self.field = "features"
            self._fit_features(reference, others)
        else:
            self.field = "scores"
            one_class = reference._probs is not None and task_of(reference).has_classes
            self.floor = probability_floor(reference.probs) if one_class else TINY
        return self

    def points(self, outputs: Outputs) -> Array:
        if self.field == "embeddings":
            return self._rounded(outputs._require("embeddings", "A method fitted on embeddings"))
        if self.field == "features":
            return self._feature_points(outputs)
        return task_of(outputs).score_points(outputs, self.floor)

    def _fit_features(self, reference: Outputs, others: tuple[Outputs, ...]) -> None:
        values = self._columns(reference)
        gaps = np.isnan(values)
        count = np.maximum((~gaps).sum(axis=0), 1)
        self.mean = values.sum(axis=0, dtype=np.float64, where=~gaps) / count
        deviations = values - self.mean
        deviations[gaps] = 0
        scale = np.sqrt(np.einsum("ij,ij->j", deviations, deviations) / count)
        self.scale = np.where(scale > 1e-9 * np.abs(self.mean), scale, 1)
        other_values = [self._columns(other) for other in others]
        self.gappy = np.any([np.isnan(side).any(axis=0) for side in (values, *other_values)], axis=0)
        self.levels = {}
        for at, name in enumerate(self.names):
            if name in reference.categories:
                # Levels that were chosen on one side alone would be commoner there, which looks like a shift.
                pooled = np.concatenate([values[:, at], *(other[:, at] for other in other_values)])
                codes, counts = np.unique(pooled[~np.isnan(pooled)], return_counts=True)
                self.levels[at] = codes[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]

    def _feature_points(self, outputs: Outputs) -> Array:
        values = self._columns(outputs)
        numeric = np.delete(np.arange(len(self.names)), list(self.levels))
        gappy = np.flatnonzero(self.gappy)
        # Each category has a column for each of its levels, and then one for the rest.
        sizes = np.array([len(codes) + 1 for codes in self.levels.values()], np.int64)
        starts = len(numeric) + len(gappy) + np.cumsum(sizes) - sizes
        points = np.zeros((len(values), len(numeric) + len(gappy) + sizes.sum()), np.float32)
        mean = self.mean[numeric]
        scale = self.scale[numeric]
        for rows in row_blocks(*values.shape):
            standard = (values[rows].take(numeric, axis=1) - mean) / scale
            standard[np.isnan(standard)] = 0
            points[rows, : len(numeric)] = np.clip(standard, -FARTHEST, FARTHEST, out=standard)
        points[:, len(numeric) : len(numeric) + len(gappy)] = np.isnan(values[:, gappy])
        for start, (at, codes) in zip(starts, self.levels.items(), strict=True):
            hits = np.ones((len(values), len(codes) + 1), bool)
            np.equal(values[:, at, None], codes, out=hits[:, :-1])
            points[np.arange(len(values)), start + hits.argmax(axis=1)] = 1
        return points

    def _rounded(self, values: Array) -> Array:
        return values.astype(np.float32, copy=False) if self.single_precision else values

    def _columns(self, outputs: Outputs) -> Array:
        features = self._rounded(outputs._require("features", "A method fitted on features"))
        if list(outputs.feature_names) == self.names:
            return features
        if missing := [name for name in self.names if name not in outputs.feature_names]:
            raise MissingError(outputs._about(f"the features {listing(missing)} are missing. Add those columns."))
        return features[:, [outputs.feature_names.index(name) for name in self.names]]
