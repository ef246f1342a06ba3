"""Losses on sampled distances between Gaussians: hedged instance embeddings and PCME."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional

from deadreckon._numerics.arrays import Seed
from deadreckon.nn.embeddings._pairs import check_samples, pair_labels, prior_kl, squared_distances


class _SampledMatch(nn.Module):
    """Two points match with probability sigmoid(shift - scale * distance). Give both to the optimiser."""

    def __init__(self, start: float, samples: int, prior: float, rng: Seed) -> None:
        super().__init__()
        self.log_scale = nn.Parameter(torch.tensor(math.log(start)))
        self.shift = nn.Parameter(torch.tensor(start))
        self.samples = check_samples(samples)
        self.prior = prior
        self._rng = np.random.default_rng(rng)

    def match_probability(self, first: Normal, second: Normal) -> Tensor:
        """(n, m) chances that two inputs match, to retrieve by."""
        return self._all_pairs(first, second).sigmoid().mean((1, 3))

    def uncertainty(self, posterior: Normal) -> Tensor:
        """The chance that an input fails to match itself, from two independent sets of draws."""
        return 1 - self._logits(self._draw(posterior), self._draw(posterior)).sigmoid().mean((1, 2))

    def _draw(self, posterior: Normal) -> Tensor:
        rows, dimensions = posterior.loc.shape
        noise = torch.as_tensor(self._rng.standard_normal((rows, self.samples, dimensions))).to(posterior.loc)
        return posterior.loc[:, None] + posterior.scale[:, None] * noise

    def _logits(self, a: Tensor, b: Tensor) -> Tensor:
        return self.shift - self.log_scale.exp() * (squared_distances(a, b) + 1e-6).sqrt()

    def _all_pairs(self, first: Normal, second: Normal) -> Tensor:
        logits = self._logits(self._draw(first).flatten(0, 1), self._draw(second).flatten(0, 1))
        return logits.view(len(first.loc), self.samples, len(second.loc), self.samples)


class HedgedLoss(_SampledMatch):
    """Hedged instance embeddings with one Gaussian an input (Oh et al. 2019), over all pairs of two batches.

    The cross-entropy is averaged over draws outside the logarithm. ``match`` is (n, m), by default the identity.
    """

    def __init__(self, *, samples: int = 8, prior: float = 1e-4, rng: Seed = 0) -> None:
        super().__init__(1.0, samples, prior, rng)

    def forward(self, first: Normal, second: Normal, match: Tensor | None = None) -> Tensor:
        labels = pair_labels(first, second, match)
        logits = self._all_pairs(first, second)
        fit = functional.binary_cross_entropy_with_logits(logits, labels[:, None, :, None].expand_as(logits))
        return fit + self.prior * (prior_kl(first).sum(1).mean() + prior_kl(second).sum(1).mean())


class PCME(_SampledMatch):
    """Probabilistic cross-modal embeddings (Chun et al. 2021), without the optional uniformity term.

    The match probability is averaged over draws inside the logarithm. As in the authors' code the logit is doubled,
    and the loss is a sum over all pairs in both directions. ``match`` is (n, m), by default the identity.
    """

    def __init__(self, *, samples: int = 7, prior: float = 1e-5, rng: Seed = 0) -> None:
        super().__init__(15.0, samples, prior, rng)

    def forward(self, first: Normal, second: Normal, match: Tensor | None = None) -> Tensor:
        labels = pair_labels(first, second, match)
        logits = self._all_pairs(first, second)
        yes, no = (functional.logsigmoid(side).logsumexp((1, 3)) for side in (logits, -logits))
        fit = 2 * math.log(self.samples) - labels * yes - (1 - labels) * no
        return 2 * fit.sum() + self.prior * (prior_kl(first).sum() + prior_kl(second).sum())

    def _logits(self, a: Tensor, b: Tensor) -> Tensor:
        return 2 * super()._logits(a, b)
