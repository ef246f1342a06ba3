"""Rows as points, for methods that measure distances."""

from typing import Self

import numpy as np

from deadreckon._base.errors import InputError, listing
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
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
        self.names = [name for name in reference.feature_names if all(name in o.feature_names for o in others)]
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
        self.mean = np.nansum(values, axis=0, dtype=np.float64) / count
        scale = np.sqrt(np.nansum((values - self.mean) ** 2, axis=0) / count)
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
        standard = np.clip(np.nan_to_num((values - self.mean) / self.scale), -FARTHEST, FARTHEST)
        parts = [np.delete(standard, list(self.levels), axis=1), np.isnan(values[:, self.gappy])]
        for at, codes in self.levels.items():
            hits = values[:, at, None] == codes
            parts += [hits, ~hits.any(axis=1, keepdims=True)]
        return np.hstack(parts, dtype=np.float32)

    def _rounded(self, values: Array) -> Array:
        return values.astype(np.float32, copy=False) if self.single_precision else values

    def _columns(self, outputs: Outputs) -> Array:
        features = self._rounded(outputs._require("features", "A method fitted on features"))
        if list(outputs.feature_names) == self.names:
            return features
        if missing := [name for name in self.names if name not in outputs.feature_names]:
            raise InputError(outputs._about(f"the features {listing(missing)} are missing. Add those columns."))
        return features[:, [outputs.feature_names.index(name) for name in self.names]]
