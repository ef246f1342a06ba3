"""Training for rare classes, and for rare values of a numeric target."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from deadreckon._base.errors import InputError


def _smoothing(bins: int, window: int, sigma: float) -> Tensor:
    """(bins, bins) weights of a Gaussian window. Each row sums to 1, so that the end bins are not favoured."""
    gaps = (torch.arange(bins)[:, None] - torch.arange(bins)).abs()
    return F.normalize(torch.exp(-((gaps / sigma) ** 2) / 2) * (gaps <= window // 2), p=1, dim=1)


def lds_weights(bins: Tensor, *, window: int = 5, sigma: float = 2.0) -> Tensor:
    """A weight for each training row, of mean 1, from the bin of its target. Yang, Zha, Chen, Wang, Katabi 2021.

    It is the inverse of the smoothed root of the bins' counts. Get ``bins`` from ``torch.bucketize``.
    """
    roots = bins.bincount().sqrt()
    weights = 1 / (_smoothing(len(roots), window, sigma).to(roots) @ roots)[bins]
    return weights / weights.mean()


class FeatureSmoothing(nn.Module):
    """FDS: moves training features from their bin's moments to those smoothed over nearby bins. Yang et al. 2021.

    Call ``update`` after each epoch. Until then, and whenever it is not training, it is the identity.
    """

    moments: Tensor
    seen: Tensor
    smoothing: Tensor

    def __init__(self, bins: int, width: int, *, window: int = 5, sigma: float = 2.0, momentum: float = 0.9) -> None:
        super().__init__()
        self.momentum = momentum
        self.register_buffer("moments", torch.zeros(2, bins, width))
        self.register_buffer("seen", torch.zeros(bins, dtype=torch.bool))
        self.register_buffer("smoothing", _smoothing(bins, window, sigma))

    @torch.no_grad()
    def update(self, features: Tensor, bins: Tensor) -> None:
        """Take in the features of a whole epoch's rows, as they were before this layer."""
        for at in (bins.bincount() > 1).nonzero()[:, 0]:
            own = features[bins == at]
            moments = torch.stack([own.mean(0), own.var(0)]).to(self.moments)
            self.moments[:, at] = moments.lerp(self.moments[:, at], self.momentum if self.seen[at] else 0.0)
            self.seen[at] = True

    def forward(self, features: Tensor, bins: Tensor | None = None) -> Tensor:
        if not self.training or bins is None:
            return features
        mean, variance = self.moments[:, bins]
        smooth_mean, smooth_variance = (F.normalize(self.smoothing * self.seen, p=1, dim=1) @ self.moments)[:, bins]
        ratio = torch.where(variance > 0, smooth_variance / variance, 1.0).clamp(0.1, 10)
        return torch.where(self.seen[bins, None], (features - mean) * ratio.sqrt() + smooth_mean, features)


def balanced_logit_variation(logits: Tensor, counts: Tensor, *, sigma: float = 4.0) -> Tensor:
    """Training logits plus noise that is larger for rarer classes, along dimension 1. Wang et al. 2023."""
    if counts.shape != logits.shape[1:2] or counts.min() <= 0:
        raise InputError(f"counts must hold the training rows, at least one, of each of {logits.shape[1]} classes.")
    rarity = (counts.sum() / counts).log().to(logits).reshape(-1, *[1] * (logits.ndim - 2))
    return logits + rarity / rarity.max() * (sigma * torch.randn_like(logits)).abs().clamp(max=1)
