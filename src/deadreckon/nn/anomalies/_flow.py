"""A neural spline flow as a density of normal rows."""

import copy
import math

import torch
from torch import Tensor

from deadreckon._base.errors import import_extra
from deadreckon._numerics.arrays import Seed
from deadreckon.nn.anomalies._learned import BATCH_ROWS, LearnedScore

CHECK_EVERY = 20


class SplineFlow(LearnedScore):
    """Minus the log density under zuko's autoregressive spline flow (Durkan, Bekasov, Murray, Papamakarios 2019).

    ``noise`` is added in training, since a column of few values has no density. The state that is best on a held-out
    fifth is kept. On raw images a flow can rate foreign data as likelier, so give it tables or reduced embeddings.
    """

    def __init__(self, *, transforms: int = 2, steps: int = 200, noise: float = 0.05, rng: Seed = 0) -> None:
        self.transforms = transforms
        self.steps = steps
        self.noise = noise
        self.rng = rng

    def _train(self, points: Tensor) -> None:
        flows = import_extra("zuko", "flows").flows
        self.flow_ = flows.NSF(points.shape[1], transforms=self.transforms, hidden_features=(64, 64))
        points = points[torch.randperm(len(points))]
        held_out, points = points.tensor_split([max(1, len(points) // 5)])
        held_out = held_out + self.noise * torch.randn_like(held_out)
        optimiser = torch.optim.Adam(self.flow_.parameters(), 3e-3)
        least = math.inf
        best = copy.deepcopy(self.flow_.state_dict())
        for step in range(1, self.steps + 1):
            batch = points[torch.randint(len(points), (BATCH_ROWS,))]
            optimiser.zero_grad()
            self._losses(batch + self.noise * torch.randn_like(batch)).mean().backward()
            optimiser.step()
            if step % CHECK_EVERY == 0 or step == self.steps:
                with torch.no_grad():
                    if (loss := float(self._losses(held_out).mean())) < least:
                        least = loss
                        best = copy.deepcopy(self.flow_.state_dict())
        self.flow_.load_state_dict(best)

    def _losses(self, points: Tensor) -> Tensor:
        return -self.flow_().log_prob(points)
