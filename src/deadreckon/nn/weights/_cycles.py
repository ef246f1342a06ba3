"""Fast Geometric Ensembling."""

import copy

from torch import nn
from torch.optim import Optimizer

from deadreckon._base.errors import OptionError


class FastGeometric:
    """A triangular learning rate that collects members from one trained model (Garipov et al. 2018).

    Go on training, and call ``step`` after each optimiser step. Over each ``cycle`` of steps, two to four epochs'
    worth, the rate falls from ``high`` to ``low`` and rises again. At each low a copy of the model joins
    ``snapshots``; pass those to ``dr.nn.ensemble``.
    """

    def __init__(
        self, model: nn.Module, optimiser: Optimizer, *, cycle: int, high: float = 0.05, low: float = 1e-4
    ) -> None:
        if cycle < 2 or cycle % 2 or not 0 <= low < high:
            raise OptionError("cycle must be an even number of steps, and the rates must obey 0 <= low < high.")
        self.model = model
        self.optimiser = optimiser
        self.cycle = cycle
        self.high = high
        self.low = low
        self.snapshots: list[nn.Module] = []
        self._steps = -1
        self.step()

    def step(self) -> None:
        self._steps += 1
        position = self._steps % self.cycle
        if 2 * position == self.cycle:
            self.snapshots.append(copy.deepcopy(self.model).eval())
        for group in self.optimiser.param_groups:
            group["lr"] = self.low + (self.high - self.low) * abs(1 - 2 * position / self.cycle)
