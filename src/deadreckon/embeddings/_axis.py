"""Rank axes (Sonthalia, Uselis, Oh 2025)."""

from typing import Any, Self

import numpy as np

from deadreckon._base.errors import TooFewError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, as_floats, same_rows
from deadreckon.embeddings._inputs import matrix
from deadreckon.embeddings._stored import Stored


@saveable("embeddings.rank_axis")
class RankAxis(Stored):
    """The direction along which embeddings are ordered by an attribute, such as age or sharpness.

    Not every attribute has one: check the Spearman correlation of ``transform`` with it on held-out rows.

    >>> axis = dr.embeddings.RankAxis().fit_extremes(low=[[0, 1]], high=[[4, 1]])
    >>> axis.transform([[3, 7], [1, 9]])
    array([3., 1.])
    """

    def fit(self, embeddings: Any, values: Any) -> Self:
        """Regress the attribute on the embeddings. A ridge chosen by leave-one-out replaces the paper's early stop."""
        from sklearn.linear_model import RidgeCV

        x = matrix(embeddings, "embeddings").astype(float)
        y = as_floats(values, "values", ndim=(1,))
        same_rows(embeddings=x, values=y)
        if y.min() == y.max() or not np.ptp(x, axis=0).any():
            raise TooFewError("A rank axis needs rows that differ, in both their embeddings and their values.")
        return self._along(RidgeCV(x.var(axis=0).sum() * np.logspace(-4, 3, 15)).fit(x, y).coef_)

    def fit_extremes(self, low: Any, high: Any) -> Self:
        """Point from the mean of some lowest examples to that of some highest. One of each, or two prompts, may do."""
        start = matrix(low, "low").mean(axis=0, dtype=np.float64)
        return self._along(matrix(high, "high", len(start)).mean(axis=0, dtype=np.float64) - start)

    def transform(self, embeddings: Any) -> Array:
        """(n,) positions along the axis."""
        return matrix(embeddings, "embeddings", len(self.axis_)) @ self.axis_

    def _along(self, direction: Array) -> Self:
        if not direction.any():
            raise TooFewError("The low and the high examples have the same mean embedding, so they give no axis.")
        self.axis_ = direction / np.linalg.norm(direction)
        return self
