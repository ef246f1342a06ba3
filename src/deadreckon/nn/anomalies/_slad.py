"""Scale learning."""

import math

import torch
from torch import Tensor, nn

from deadreckon._numerics.arrays import Seed
from deadreckon.nn.anomalies._learned import LearnedScore, descend

GROUPS = 20
SUBSETS = 10
MOST_SIZES = 50
WIDTH = 128
MAGNIFICATION = 200
MOST_WEIGHTED_COLUMNS = 50


class SLAD(LearnedScore):
    """How badly a network ranks random subsets of a row's columns by their size (Xu et al. 2023).

    Each subset is mapped to 128 numbers by a fixed random matrix. The loss is the Jensen-Shannon divergence between the
    softmax of ten subsets' outputs and that of their scales. It needs several columns to mean anything.
    """

    def __init__(self, *, steps: int = 500, rng: Seed = 0) -> None:
        self.steps = steps
        self.rng = rng

    def _train(self, points: Tensor) -> None:
        columns = points.shape[1]
        sizes = (1 + torch.randperm(columns)[:MOST_SIZES]).tolist()
        matrices = {size: (2 * torch.rand(size, WIDTH) - 1) / math.sqrt(size) for size in sizes}
        weights = _column_weights(points)
        scales = torch.empty(GROUPS * SUBSETS)
        self.maps_ = torch.zeros(GROUPS * SUBSETS, columns, WIDTH)
        for at, size in enumerate(sizes[pick] for pick in torch.randint(len(sizes), (len(scales),))):
            subset = torch.randperm(columns)[:size]
            self.maps_[at, subset] = matrices[size]
            scales[at] = weights[subset].sum() * MAGNIFICATION / WIDTH
        self.maps_ = self.maps_.view(GROUPS, SUBSETS, columns, WIDTH)
        self.scales_ = scales.view(GROUPS, SUBSETS)
        self.network_ = nn.Sequential(nn.Linear(WIDTH, 100), nn.LeakyReLU(), nn.Linear(100, 1))
        # One group a step, as in a shuffled set of all pairs of a row and a group.
        descend(self.network_, lambda rows: self._loss(rows, int(torch.randint(GROUPS, ()))), points, self.steps, 1e-3)

    def _losses(self, points: Tensor) -> Tensor:
        return torch.stack([self._loss(points, group) for group in range(GROUPS)]).mean(dim=0)

    def _loss(self, points: Tensor, group: int) -> Tensor:
        return jensen_shannon(self.network_(points @ self.maps_[group])[..., 0].T, self.scales_[group])


def jensen_shannon(outputs: Tensor, scales: Tensor) -> Tensor:
    """Between the softmaxes over the last axis."""
    first, second = torch.broadcast_tensors(outputs.log_softmax(-1), scales.log_softmax(-1))
    middle = torch.logaddexp(first, second) - math.log(2)
    return (first.exp() * (first - middle) + second.exp() * (second - middle)).sum(-1) / 2


def _column_weights(points: Tensor) -> Tensor:
    """A column's mean absolute correlation with all, from 0 to 1. All are 1 if they are equal or many."""
    if not 1 < points.shape[1] < MOST_WEIGHTED_COLUMNS:
        return torch.ones(points.shape[1])
    weights = torch.corrcoef(points.T).nan_to_num().abs().mean(dim=1)
    span = weights.max() - weights.min()
    return (weights - weights.min()) / span if span > 1e-6 else torch.ones_like(weights)
