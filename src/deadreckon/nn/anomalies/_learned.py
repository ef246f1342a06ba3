"""What the learned scores of tables share."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from deadreckon._numerics.arrays import Array, Seed
from deadreckon.nn.tensors import seeded
from deadreckon.novelty import RobustScaling, Score
from deadreckon.outputs import Outputs

BATCH_ROWS = 128
SCORED_ROWS = 1024


class LearnedScore(Score):
    """It learns on the axes along which the normal rows vary. A step along any other adds its square."""

    rng: Seed

    @abstractmethod
    def _train(self, points: Tensor) -> None: ...

    @abstractmethod
    def _losses(self, points: Tensor) -> Tensor:
        """(n,) scores."""

    def _fit(self, reference: Outputs) -> None:
        self.scaling_ = RobustScaling(reference, self)
        points = self.scaling_.points(reference)
        self.centre_ = points.mean(axis=0)
        self.varying_ = np.ptp(points, axis=0) > 0
        self.varying_[0] |= not self.varying_.any()
        self.unit_ = float(points[:, self.varying_].std(axis=0).mean()) or 1.0
        with seeded(self.rng):
            self._train(self._points(reference)[0])

    def _score(self, outputs: Outputs) -> Array:
        points, elsewhere = self._points(outputs)
        with torch.no_grad():
            return torch.cat([self._losses(part) for part in points.split(SCORED_ROWS)]).double().numpy() + elsewhere

    def _points(self, outputs: Outputs) -> tuple[Tensor, Array]:
        points = (self.scaling_.points(outputs) - self.centre_) / self.unit_
        elsewhere = np.square(points[:, ~self.varying_]).sum(axis=1)
        return torch.as_tensor(points[:, self.varying_], dtype=torch.float32), elsewhere


def descend(module: nn.Module, loss: Callable[[Tensor], Tensor], points: Tensor, steps: int, rate: float) -> None:
    """Adam on random batches."""
    optimiser = torch.optim.Adam(module.parameters(), rate)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(points[torch.randint(len(points), (BATCH_ROWS,))]).mean().backward()
        optimiser.step()
