"""The loss along a path between two networks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from deadreckon._base.errors import OptionError
from deadreckon._numerics.arrays import Array
from deadreckon.nn.tensors import as_batches
from deadreckon.nn.weights._averages import interpolate, judged


@dataclass(frozen=True)
class Barrier:
    """A loss curve. Plot ``losses`` against ``positions``."""

    positions: Array
    losses: Array
    height: float
    """The most by which the loss exceeds the straight line between its two ends."""


def barrier(
    a: nn.Module,
    b: nn.Module,
    loss: Callable[[nn.Module], float],
    *,
    points: int = 11,
    inputs: Iterable[Any] | None = None,
) -> Barrier:
    """The ``loss`` of the models on the straight line from a to b (Frankle et al. 2020).

    With ``inputs``, each model between the ends is re-normalised as ``interpolate`` does.
    """
    if points < 3:
        raise OptionError(f"points must be at least 3, not {points}.")
    batches = None if inputs is None else as_batches(inputs)
    positions = np.linspace(0, 1, points)
    between = [judged(loss, interpolate(a, b, t=float(t), inputs=batches)) for t in positions[1:-1]]
    losses = np.array([judged(loss, a), *between, judged(loss, b)])
    return Barrier(positions, losses, float((losses - np.linspace(losses[0], losses[-1], points)).max()))
