"""Probabilistic reconstruction error, with mean-shift scoring."""

import torch
from torch import Tensor, nn

from deadreckon._numerics.arrays import Seed
from deadreckon._numerics.neighbours import nearest
from deadreckon.nn.anomalies._learned import LearnedScore, descend

LEAST_VARIANCE = 1e-3


class ProbabilisticReconstruction(LearnedScore):
    """An autoencoder's squared error over its own variance, plus the variance's logarithm (Tan et al. 2023).

    The reconstruction is compared with the row after ``shifts`` steps of mean shift: each replaces it by the mean of
    itself and its ``k`` nearest normal rows. An anomaly that the network reproduces then still scores high, but one
    that it maps among the normal rows no longer does. That cost more than it gained on tables, so it is off by default.
    """

    def __init__(self, *, k: int = 10, shifts: int = 0, steps: int = 1000, rng: Seed = 0) -> None:
        self.k = k
        self.shifts = shifts
        self.steps = steps
        self.rng = rng

    def _train(self, points: Tensor) -> None:
        columns = points.shape[1]
        code = max(1, points.shape[1] // 2)
        self.bank_ = points
        self.network_ = nn.Sequential(
            *(nn.Linear(columns, 64), nn.ReLU(), nn.Linear(64, code)),
            *(nn.Linear(code, 64), nn.ReLU(), nn.Linear(64, 2 * columns)),
        )
        descend(self.network_, lambda rows: self._error(rows, rows), points, self.steps, 1e-3)

    def _losses(self, points: Tensor) -> Tensor:
        return self._error(points, mean_shifted(points, self.bank_, self.k, self.shifts))

    def _error(self, points: Tensor, wanted: Tensor) -> Tensor:
        means, raw = self.network_(points).chunk(2, dim=1)
        variances = nn.functional.softplus(raw) + LEAST_VARIANCE
        return ((wanted - means) ** 2 / variances + variances.log()).sum(dim=1)


def mean_shifted(points: Tensor, bank: Tensor, k: int, shifts: int) -> Tensor:
    for _ in range(shifts):
        found = torch.as_tensor(nearest(points.numpy(), bank.numpy(), k)[0])
        points = (points + bank[found].sum(dim=1)) / (found.shape[1] + 1)
    return points
