"""Penalties that train a regressor's predicted distributions to be calibrated (Dheur and Ben Taieb 2023)."""

import math
from typing import Literal

import torch
from torch import Tensor

from deadreckon._base.errors import InputError, OptionError

LEVELS = 100
SHARPNESS = 100.0


def calibration_penalty(transforms: Tensor, *, kind: Literal["kde", "sort", "entropy"] = "kde") -> Tensor:
    """How far a batch's probability integral transforms are from uniform. Add a multiple of it to the log loss.

    Each transform is the predicted distribution function at the true value. ``kde`` is the calibration error of their
    smoothed distribution, ``sort`` compares them in order with even steps, and ``entropy`` is quantile regularisation
    (Utpala and Rai 2020). The last two sort exactly, where the paper relaxes the sort. Use batches of some hundreds.

    >>> float(calibration_penalty(torch.tensor([0.75, 0.25, 0.5]), kind="sort"))
    0.0
    """
    if transforms.ndim != 1 or len(transforms) < 2:
        raise InputError(f"Give one transform for each of several rows, not the shape {tuple(transforms.shape)}.")
    rows = len(transforms)
    ordered = transforms.sort().values
    if kind == "kde":
        levels = torch.arange(1, LEVELS + 1).to(transforms) / (LEVELS + 1)
        return (levels - torch.sigmoid(SHARPNESS * (levels[:, None] - transforms)).mean(dim=1)).abs().mean()
    if kind == "sort":
        return (ordered - torch.arange(1, rows + 1).to(transforms) / (rows + 1)).abs().mean()
    if kind == "entropy":
        gap = math.isqrt(rows)
        return -((rows + 1) / gap * (ordered[gap:] - ordered[:-gap]) + 1e-6).log().mean()
    raise OptionError(f"kind must be kde, sort or entropy, not {kind!r}.")
