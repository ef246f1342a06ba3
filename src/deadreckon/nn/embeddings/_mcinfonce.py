"""MCInfoNCE (Kirchhof, Kasneci, Oh 2023)."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from deadreckon._base.errors import InputError, TooFewError
from deadreckon._numerics.arrays import Seed
from deadreckon.nn.embeddings._pairs import check_samples
from deadreckon.nn.embeddings._vmf import VonMisesFisher


class MCInfoNCE(nn.Module):
    """InfoNCE on draws from von Mises-Fisher posteriors, averaged over the draws inside the logarithm.

    ``scale`` is the fixed concentration of a positive's latent around its anchor's. The learned concentrations are
    calibrated only if it is right, the modes are spread evenly over the sphere, and negatives and ``samples`` are many.
    The negatives are summed, as in the paper; ``balanced=True`` averages them, as the authors' code does.

    Call it with (b,) anchors and positives, and negatives that are (b, m), or (m,) and shared by all anchors. Without
    negatives, each anchor takes the other rows' positives.
    """

    def __init__(self, *, scale: float = 16.0, samples: int = 128, balanced: bool = False, rng: Seed = 0) -> None:
        super().__init__()
        self.scale = scale
        self.samples = check_samples(samples)
        self.balanced = balanced
        self._rng = np.random.default_rng(rng)

    def forward(
        self, anchors: VonMisesFisher, positives: VonMisesFisher, negatives: VonMisesFisher | None = None
    ) -> Tensor:
        if anchors.loc.ndim != 2 or anchors.loc.shape != positives.loc.shape:
            shapes = f"{tuple(anchors.loc.shape)} and {tuple(positives.loc.shape)}"
            raise InputError(f"anchors and positives must both be (rows, dimensions), not {shapes}.")
        z = self.scale * self._draw(anchors)
        partner = self._draw(positives)
        positive = (z * partner).sum(-1)
        if negatives is None:
            if (count := z.shape[1] - 1) < 1:
                raise TooFewError("A batch of one row has no negatives. Pass some, or drop the last batch.")
            own = torch.eye(count + 1, dtype=torch.bool, device=z.device)
            against = (z @ partner.mT).masked_fill(own, -math.inf)
        else:
            others = self._draw(negatives)
            count = negatives.batch_shape[-1]
            against = z @ others.mT if others.ndim == 3 else (z[:, :, None] * others).sum(-1)
        negative = against.logsumexp(-1) - (math.log(count) if self.balanced else 0)
        log_probs = positive - torch.logaddexp(positive, negative)
        return (math.log(self.samples) - log_probs.logsumexp(0)).mean()

    def _draw(self, posterior: VonMisesFisher) -> Tensor:
        return posterior.rsample((self.samples,), rng=self._rng)
