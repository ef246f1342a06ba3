"""Text-to-concept: read any model's embeddings in the space of a text-aligned encoder."""

from typing import Any, Self

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score

from deadreckon._base.errors import TooFewError
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array, same_rows
from deadreckon.concepts._dictionary import as_points, spread_of, unit_rows


class TextToConcept(Fitted):
    """An affine map to an encoder such as CLIP or a sentence model, by ridge regression. Moayeri et al. 2023.

    ``r2_`` is measured on a fifth of the rows. What the model's embeddings have dropped cannot be named.
    """

    def fit(self, embeddings: Any, aligned: Any) -> Self:
        """Both are embeddings of the same rows. No label is needed."""
        own = as_points(embeddings)
        other = as_points(aligned)
        if same_rows(embeddings=own, aligned=other) < 10:
            raise TooFewError("Text-to-concept needs at least ten rows.")
        ridge = RidgeCV(spread_of(own) ** 2 * np.logspace(-6, 2, 9))
        out = np.arange(len(own)) % 5 == 0
        predicted = ridge.fit(own[~out], other[~out]).predict(own[out])
        self.r2_ = float(r2_score(other[out], predicted, multioutput="variance_weighted"))
        self.slopes_ = ridge.fit(own, other).coef_.T
        self.offsets_ = ridge.intercept_
        return self

    def scores(self, embeddings: Any, prompts: Any) -> Array:
        """Each row's cosine with one concept, the mean of its prompts' embeddings. Compare rows, not concepts."""
        mapped = as_points(embeddings, len(self.slopes_)) @ self.slopes_ + self.offsets_
        return unit_rows(mapped) @ unit_rows(unit_rows(as_points(prompts, len(self.offsets_))).mean(axis=0))

    def nearest(self, directions: Any, phrases: Any) -> Array:
        """For each direction, such as an atom, the position of the nearest of the phrases' (p, d) embeddings."""
        mapped = as_points(directions, len(self.slopes_)) @ self.slopes_
        return np.argmax(mapped @ unit_rows(as_points(phrases, len(self.offsets_))).T, axis=1)
