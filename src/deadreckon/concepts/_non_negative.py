"""A dictionary with non-negative codes, by scikit-learn."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.decomposition import DictionaryLearning, sparse_encode
from sklearn.exceptions import ConvergenceWarning

from deadreckon._numerics.arrays import Array, Seed
from deadreckon.concepts._dictionary import Dictionary, as_points, spread_of


class NonNegativeDictionary(Dictionary):
    """Signed atoms and sparse non-negative codes, as in CoX-LMM. Parekh et al. 2024.

    Fit it to the rows of one class for that class's concepts. ``sparsity`` is in units of the rows' spread.
    """

    def __init__(self, atoms: int = 20, *, sparsity: float = 0.1, rng: Seed = 0) -> None:
        self.atoms = atoms
        self.sparsity = sparsity
        self._rng = rng

    def fit(self, embeddings: Any) -> Self:
        points = as_points(embeddings)
        self.scale_ = spread_of(points)
        learner = DictionaryLearning(
            self.atoms,
            alpha=self.sparsity,
            max_iter=30,
            tol=1e-3,
            fit_algorithm="cd",
            transform_algorithm="lasso_cd",
            positive_code=True,
            random_state=int(np.random.default_rng(self._rng).integers(2**31)),
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.atoms_ = learner.fit(points / self.scale_).components_
        self.centre_ = np.zeros(points.shape[1])
        return self

    def encode(self, embeddings: Any) -> Array:
        points = as_points(embeddings, len(self.centre_)) / self.scale_
        return self.scale_ * sparse_encode(
            points, self.atoms_, algorithm="lasso_cd", alpha=self.sparsity, positive=True
        )
