"""Gaussian embeddings as plain vectors, for any vector database (Zamani, Bendersky 2023; Chun 2024)."""

from typing import Any, Literal, Self

import numpy as np

from deadreckon._base.errors import InputError, MismatchError, OptionError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, row_name, unit_rows
from deadreckon.embeddings._inputs import matrix
from deadreckon.embeddings._stored import Stored

HEADROOM = 2.0


@saveable("embeddings.export")
class VectorExport(Stored):
    """Vectors whose order under a database's ``metric`` is that of a distance between diagonal Gaussians.

    ``distance`` is ``kl``, the divergence KL(query || item), or ``csd``, the expected squared distance between draws.
    Only the order within one query carries over, and the database must not normalise the vectors. ``fit`` centres on
    the gallery, which spares single precision, so export later items and queries with the same fitted object.

    >>> means, variances = [[0.0], [1.0]], [[0.01], [1.0]]
    >>> export = dr.embeddings.VectorExport(distance="kl").fit(means, variances)
    >>> int((export.queries([[0.0]], [[1.0]]) @ export.gallery(means, variances).T).argmax())
    1
    """

    def __init__(
        self, *, distance: Literal["kl", "csd"] = "kl", metric: Literal["inner_product", "euclidean"] = "inner_product"
    ) -> None:
        if distance not in ("kl", "csd"):
            raise OptionError(f"distance must be 'kl' or 'csd', not {distance!r}.")
        if metric not in ("inner_product", "euclidean"):
            raise OptionError(f"metric must be 'inner_product' or 'euclidean', not {metric!r}.")
        self.distance = distance
        self.metric = metric

    def fit(self, means: Any, variances: Any) -> Self:
        """Take the gallery's (n, d) means and variances."""
        self.centre_ = matrix(means, "means").mean(axis=0, dtype=np.float64)
        items = self._for_products(*self._checked(means, variances))
        self.offset_ = items.mean(axis=0)
        self.radius_ = HEADROOM * float(np.linalg.norm(items - self.offset_, axis=1).max()) or 1.0
        return self

    def gallery(self, means: Any, variances: Any) -> Array:
        """The vectors to store."""
        m, v = self._checked(means, variances)
        if (self.distance, self.metric) == ("csd", "euclidean"):
            return np.column_stack([m, np.sqrt(v.sum(axis=1))])
        items = self._for_products(m, v) - self.offset_
        if self.metric == "inner_product":
            return items
        # Lifted onto one sphere, the nearest item has the largest product (Bachrach et al. 2014).
        room = 1 - np.square(items / self.radius_).sum(axis=1)
        if (room < 0).any():
            raise InputError(
                f"{row_name(room.argmin())} is far outside the fitted gallery. Fit and export it all again."
            )
        return np.column_stack([items / self.radius_, np.sqrt(room)])

    def queries(self, means: Any, variances: Any) -> Array:
        """The vectors to search with."""
        m, v = self._checked(means, variances)
        ones = np.ones(len(m))
        zeros = np.zeros(len(m))
        if self.distance == "csd":
            return np.column_stack([m, zeros if self.metric == "euclidean" else ones])
        vectors = np.column_stack([ones, v + m * m, m])
        return vectors if self.metric == "inner_product" else np.column_stack([unit_rows(vectors), zeros])

    def _for_products(self, m: Array, v: Array) -> Array:
        if self.distance == "csd":
            return np.column_stack([2 * m, -(m * m + v).sum(axis=1)])
        return np.column_stack([-(np.log(v) + m * m / v).sum(axis=1), -1 / v, 2 * m / v])

    def _checked(self, means: Any, variances: Any) -> tuple[Array, Array]:
        m = matrix(means, "means", len(self.centre_))
        v = matrix(variances, "variances")
        if m.shape != v.shape:
            raise MismatchError(f"means and variances must have one shape, not {m.shape} and {v.shape}.")
        if (bad := (v <= 0).any(axis=1)).any():
            raise InputError(f"variances is not positive in {row_name(bad.argmax())}. Pass variances, not their logs.")
        return m - self.centre_, v.astype(np.float64)
