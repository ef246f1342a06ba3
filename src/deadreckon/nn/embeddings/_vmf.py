"""The von Mises-Fisher distribution, with Wood's sampler made differentiable (Davidson et al. 2018)."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution

from deadreckon._base.errors import InputError
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.nn.embeddings._bessel import scaled_bessel


class VonMisesFisher(Distribution):
    """A distribution on the unit sphere, with density proportional to ``exp(concentration * loc . z)``.

    ``loc`` is (..., d) and is scaled to unit length; ``concentration`` is (...) and at least 0. An infinite
    concentration can be sampled, and gives ``loc``.

    >>> import torch
    >>> posterior = dr.nn.embeddings.VonMisesFisher(torch.tensor([0.0, 0.0, 1.0]), 20.0)
    >>> round(float(posterior.mean[2]), 4)
    0.95
    """

    has_rsample = True
    arg_constraints: dict = {}  # noqa: RUF012

    def __init__(self, loc: Tensor, concentration: Tensor | float) -> None:
        kappa = torch.as_tensor(concentration, dtype=loc.dtype, device=loc.device)
        if loc.ndim < 1 or loc.shape[-1] < 2:
            raise InputError(f"loc needs at least 2 dimensions on its last axis, but has shape {tuple(loc.shape)}.")
        if kappa.ndim and kappa.shape != loc.shape[:-1]:
            raise InputError(f"concentration must have shape {tuple(loc.shape[:-1])}, not {tuple(kappa.shape)}.")
        length = loc.norm(dim=-1, keepdim=True)
        if not ((kappa >= 0).all() & (length > 0).all() & length.isfinite().all()):
            raise InputError("concentration must be at least 0, and each loc finite and not zero. Look for NaN.")
        self.loc = loc / length
        self.concentration = kappa.expand(loc.shape[:-1])
        super().__init__(loc.shape[:-1], loc.shape[-1:], validate_args=False)

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def mean(self) -> Tensor:
        return self._normaliser()[1].to(self.loc.dtype)[..., None] * self.loc

    @property
    def log_normaliser(self) -> Tensor:
        """The logarithm of the constant in front of the density."""
        return self._normaliser()[0].to(self.loc.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        return (self._normaliser()[0] + self.concentration.double() * (self.loc * value).sum(-1)).to(self.loc.dtype)

    def entropy(self) -> Tensor:
        log_normaliser, length = self._normaliser()
        return (-log_normaliser - self.concentration * length).to(self.loc.dtype)

    def rsample(self, sample_shape: Sequence[int] = (), *, rng: Seed = None) -> Tensor:
        """Draws that carry gradients. Without ``rng`` they follow ``torch.manual_seed``, like other distributions.

        As in the paper, the gradient ignores the rejection step, so that of the concentration is a few percent low.
        Three dimensions need no rejection, and there it is exact.
        """
        generator = np.random.default_rng(int(torch.randint(2**62, ())) if rng is None else rng)
        shape = (*sample_shape, *self.batch_shape)
        m = self.event_shape[0] - 1
        loc = self.loc.to(torch.promote_types(self.loc.dtype, torch.float32))
        kappa = self.concentration.to(loc.dtype).clamp(max=1e18)
        cosine, sine = _by_inversion(kappa, shape, generator) if m == 2 else _by_rejection(kappa, shape, m, generator)
        around = torch.as_tensor(generator.standard_normal((*shape, m))).to(loc)
        around = around / around.norm(dim=-1, keepdim=True)
        return _reflect(torch.cat([cosine[..., None], sine[..., None] * around], -1), loc).to(self.loc.dtype)

    def _normaliser(self) -> tuple[Tensor, Tensor]:
        half = self.event_shape[0] / 2
        log_bessel, mean_length = scaled_bessel(half - 1, self.concentration)
        return -half * math.log(2 * math.pi) - log_bessel, mean_length


def _by_inversion(kappa: Tensor, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """The cosine and sine of the angle to the mode in three dimensions, where its quantiles have a closed form."""
    wide = kappa.double().clamp(min=1e-6)
    uniform = torch.as_tensor(rng.random(shape), device=kappa.device)
    drop = (-torch.log1p(uniform * torch.expm1(-2 * wide)) / wide).clamp(1e-30, 2 - 1e-15)
    return (1 - drop).to(kappa), (drop * (2 - drop)).sqrt().to(kappa)


def _by_rejection(kappa: Tensor, shape: tuple[int, ...], m: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    b = m / (2 * kappa + torch.sqrt(4 * kappa**2 + m**2))
    accepted = _accepted_proposals(np.broadcast_to(b.detach().cpu().double().numpy(), shape), m, rng)
    e, rest = (torch.as_tensor(values).to(kappa) for values in (accepted, 1 - accepted))
    return (rest - b * e) / (rest + b * e), 2 * b.sqrt() * (e * rest).sqrt() / (rest + b * e)


def _accepted_proposals(b: Array, m: int, rng: np.random.Generator) -> Array:
    """Wood's rejection step, with its test rearranged so that nothing cancels at a high concentration."""
    flat = b.ravel()
    accepted = np.empty(b.size)
    waiting = np.arange(b.size)
    while len(waiting):
        e = rng.beta(m / 2, m / 2, len(waiting))
        own = flat[waiting]
        t = (1 + own) / (2 * (1 - (1 - own) * e))
        kept = m * (np.log(t) - t + 1) >= -rng.standard_exponential(len(waiting))
        accepted[waiting[kept]] = e[kept]
        waiting = waiting[~kept]
    return accepted.reshape(b.shape)


def _reflect(points: Tensor, loc: Tensor) -> Tensor:
    """An orthogonal map that takes the first axis to ``loc``. The sign keeps the mirror's normal away from zero."""
    sign = torch.where(loc[..., :1] >= 0, 1.0, -1.0)
    normal = torch.cat([loc[..., :1] + sign, loc[..., 1:]], -1)
    return sign * ((points * normal).sum(-1, keepdim=True) * (normal / normal[..., :1].abs()) - points)
