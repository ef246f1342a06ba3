"""What the losses on pairs of diagonal Gaussians share."""

import torch
from torch import Tensor
from torch.distributions import Normal

from deadreckon._base.errors import InputError, MismatchError, OptionError


def check_samples(samples: int) -> int:
    if samples < 1:
        raise OptionError(f"samples must be at least 1, not {samples}.")
    return samples


def pair_labels(first: Normal, second: Normal, match: Tensor | None) -> Tensor:
    """The (n, m) labels of all pairs; by default row i matches row i alone."""
    a = first.loc
    b = second.loc
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[1]:
        raise InputError(f"Both sides must be (rows, dimensions), not {tuple(a.shape)} and {tuple(b.shape)}.")
    if match is None:
        if len(a) != len(b):
            raise MismatchError(f"The sides have {len(a)} and {len(b)} rows. Pass a matrix that says which match.")
        return torch.eye(len(a)).to(a)
    if match.shape != (len(a), len(b)):
        raise InputError(f"The labels must have shape {(len(a), len(b))}, one a pair, not {tuple(match.shape)}.")
    if not ((match >= 0) & (match <= 1)).all():
        raise InputError("match must lie between 0 and 1. Write 0 for a pair that does not match.")
    return match.to(a)


def prior_kl(posterior: Normal) -> Tensor:
    """The KL divergence to the standard normal, for each row and dimension."""
    return (posterior.loc**2 + posterior.variance - 1) / 2 - posterior.scale.log()


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    return ((a * a).sum(-1)[..., :, None] + (b * b).sum(-1)[..., None, :] - 2 * a @ b.mT).clamp(min=0)
