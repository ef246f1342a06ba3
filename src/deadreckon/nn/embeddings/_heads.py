"""Last layers that turn any encoder's features into a distribution."""

import math

from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional

from deadreckon._base.errors import OptionError
from deadreckon.nn.embeddings._vmf import VonMisesFisher

LOG_RANGE = 20.0
"""Log-variances and log-concentrations are held within this, where float32 losses stay finite."""


class VonMisesFisherHead(nn.Module):
    """Features (..., in_features) to a ``VonMisesFisher`` whose concentration starts near ``concentration``.

    ``head.loc`` and ``head.spread`` share no weights, so either can be frozen while the other trains.
    """

    def __init__(self, in_features: int, dimensions: int, *, concentration: float = 20.0, hidden: int = 64) -> None:
        super().__init__()
        self.loc = nn.Linear(in_features, dimensions)
        self.spread = _log_scale(in_features, hidden, 1, concentration, "concentration")

    def forward(self, features: Tensor) -> VonMisesFisher:
        log_concentration = self.spread(features).squeeze(-1).float().clamp(-LOG_RANGE, LOG_RANGE)
        loc = self.loc(features)
        return VonMisesFisher(loc.float() if loc.element_size() < 4 else loc, log_concentration.exp())


class GaussianHead(nn.Module):
    """Features (..., in_features) to a diagonal ``torch.distributions.Normal``.

    PCME and PCME++ expect means of unit length; set ``unit=False`` for the other losses. The variances start with a
    sum near ``variance``, since large ones would drown the distance between any two means.
    """

    def __init__(
        self, in_features: int, dimensions: int, *, unit: bool = True, variance: float = 0.1, hidden: int = 64
    ) -> None:
        super().__init__()
        self.unit = unit
        self.loc = nn.Linear(in_features, dimensions)
        self.spread = _log_scale(in_features, hidden, dimensions, variance / dimensions, "variance")

    def forward(self, features: Tensor) -> Normal:
        loc = self.loc(features)
        loc = loc.float() if loc.element_size() < 4 else loc
        log_variance = self.spread(features).to(loc.dtype).clamp(-LOG_RANGE, LOG_RANGE)
        return Normal(functional.normalize(loc, dim=-1) if self.unit else loc, (log_variance / 2).exp())


def _log_scale(inputs: int, hidden: int, outputs: int, start: float, name: str) -> nn.Sequential:
    if not 0 < start < math.inf:
        raise OptionError(f"{name} must be positive and finite.")
    last = nn.Linear(hidden, outputs)
    nn.init.constant_(last.bias, math.log(start))
    return nn.Sequential(nn.Linear(inputs, hidden), nn.LeakyReLU(), last)
