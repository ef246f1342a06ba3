"""Gradient-boosted trees on a model's inputs, for the estimators that train a second model."""

from typing import Any, Self

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.covariance import principal_axes
from deadreckon.outputs import Outputs, Space


class Inputs:
    """Embeddings or features, cut to their leading principal axes if they have more than ``most`` columns."""

    def fit(self, reference: Outputs, most: int) -> Self:
        self.space = Space().fit(reference)
        points = self.space.points(reference)
        self.axes = principal_axes(points - points.mean(axis=0), most) if points.shape[1] > most else None
        return self

    def of(self, outputs: Outputs) -> Array:
        points = self.space.points(outputs)
        return (points if self.axes is None else points @ self.axes).astype(np.float32)


def boosted(x: Array, y: Array, *, weights: Array | None = None, leaves: int = 8, loss: str = "squared_error") -> Any:
    """A small fitted model: a classifier if ``y`` is boolean. Nothing in it is random below 200,000 rows."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    options = {"max_iter": 40, "max_leaf_nodes": leaves, "max_bins": 63, "early_stopping": False, "random_state": 0}
    if y.dtype == bool:
        model = HistGradientBoostingClassifier(learning_rate=0.2, **options)
    else:
        model = HistGradientBoostingRegressor(loss=loss, **options)
    with threadpool_limits(1, "openmp"):  # On so little work, threads only wait for each other.
        return model.fit(x, y, sample_weight=weights)
