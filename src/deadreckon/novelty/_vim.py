"""Virtual-logit matching."""

import numpy as np

from deadreckon._base.errors import TooFewError, UnsupportedError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.covariance import axes_of
from deadreckon._numerics.softmax import logsumexp
from deadreckon.novelty._score import Score
from deadreckon.outputs import Outputs


@saveable("novelty.vim")
class ViM(Score):
    """The embedding's length outside its main ``dimensions``, scaled to a logit, less the logits' log-sum-exp.

    The last layer's weights, which set the origin, are recovered from the logits by least squares. It needs raw
    logits and embeddings. Wang, Li, Feng, Zhang 2022.
    """

    def __init__(self, *, dimensions: int | None = None) -> None:
        self.dimensions = dimensions

    def _fit(self, reference: Outputs) -> None:
        points = reference._require("embeddings", "ViM").astype(np.float64)
        logits = reference._require("logits", "ViM")
        rows, width = points.shape
        main = self.dimensions or (1000 if width >= 2048 else 512 if width >= 768 else width // 2)
        if not 0 < main < min(rows, width):
            raise TooFewError(f"ViM needs more rows and embedding dimensions than dimensions={main}. Lower it.")
        centre = points.mean(axis=0)
        top = logits.max(axis=1).mean(dtype=np.float64)
        if top <= 0:
            raise UnsupportedError(reference._about("ViM needs raw logits, and these look like log-probabilities."))
        weights = np.linalg.lstsq(points - centre, logits - logits.mean(axis=0), rcond=1e-6)[0]
        self.origin_ = -(logits.mean(axis=0) - centre @ weights) @ np.linalg.pinv(weights, rcond=1e-6)
        points -= self.origin_
        self.rest_ = axes_of(points.T @ points / rows)[1][:, main:]
        self.scale_ = float(top / max(np.linalg.norm(points @ self.rest_, axis=1).mean(), 1e-12))

    def _score(self, outputs: Outputs) -> Array:
        residuals = (outputs._require("embeddings", "ViM") - self.origin_) @ self.rest_
        return self.scale_ * np.linalg.norm(residuals, axis=1) - logsumexp(outputs._require("logits", "ViM"))
