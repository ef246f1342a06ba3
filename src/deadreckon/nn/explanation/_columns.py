"""Which columns of a table are needed to predict its classes. Both methods describe the data, not a given model."""

import math
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from deadreckon._base.errors import MismatchError, OptionError, TooFewError
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array, Seed, as_array, as_floats, same_rows
from deadreckon.nn.tensors import seeded

WIDTH = 64
BATCH = 256
RATE = 5e-3


def _network(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, outputs)
    )


class _OnColumns(Fitted):
    def _begin(self, columns: Any, labels: Any) -> tuple[Tensor, Tensor]:
        table = as_floats(columns, "columns", ndim=(2,))
        names = as_array(labels, "labels")
        same_rows(columns=table, labels=names)
        self.classes_, codes = np.unique(names, return_inverse=True)
        if not 2 <= len(self.classes_) <= len(codes) / 10:
            raise TooFewError("labels must be of two classes or more, with ten rows a class on average.")
        self.mean_ = table.mean(axis=0)
        self.scale_ = np.where(table.std(axis=0) > 0, table.std(axis=0), 1)
        return self._standard(table), torch.as_tensor(codes)

    def _standard(self, columns: Any) -> Tensor:
        table = as_floats(columns, "columns", ndim=(2,))
        if table.shape[1] != len(self.mean_):
            raise MismatchError(f"There are {table.shape[1]} columns, but the fit had {len(self.mean_)}.")
        return torch.as_tensor((table - self.mean_) / self.scale_, dtype=torch.float32)


class DIME(_OnColumns):
    """Asks for one column at a time, by its expected information for this row. Gadgil, Covert, Lee 2024.

    The choice is greedy, so it misses columns that help only together. ``costs`` has one positive number a column.
    """

    def __init__(self, budget: int, *, costs: Any = None, steps: int = 1000, rng: Seed = 0) -> None:
        self.budget = budget
        self.costs = costs
        self.steps = steps
        self._rng = rng

    def fit(self, columns: Any, labels: Any) -> Self:
        table, codes = self._begin(columns, labels)
        width = table.shape[1]
        self.costs_ = (
            torch.ones(width) if self.costs is None else torch.tensor(as_floats(self.costs, "costs", ndim=(1,)))
        )
        if not 1 <= self.budget <= width or self.costs_.shape != (width,) or self.costs_.min() <= 0:
            raise OptionError(f"Give a budget from 1 to {width} columns, and a positive cost for each of them.")
        with seeded(self._rng), torch.enable_grad():
            self.predictor_ = _network(2 * width, len(self.classes_))
            self.valuer_ = _network(2 * width, width)
            optimiser = torch.optim.Adam([*self.predictor_.parameters(), *self.valuer_.parameters()], RATE)
            for step in range(2 * self.steps):
                rows = torch.randint(len(table), (BATCH,))
                if step < self.steps:
                    known = torch.rand(BATCH, width) < torch.rand(BATCH, 1)
                    loss = F.cross_entropy(self._look(table[rows], known)[0], codes[rows])
                else:
                    loss = self._episode_loss(table[rows], codes[rows], 0.2 ** (2 * (step / self.steps - 1)))
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
        return self

    @torch.no_grad()
    def information(self, columns: Any, known: Any) -> Array:
        """For each row, what each further column would say about the class, in nats, given the ``known`` mask."""
        table = self._standard(columns)
        mask = torch.as_tensor(known, dtype=torch.bool).expand_as(table)
        return (self._look(table, mask)[1] * ~mask).numpy()

    @torch.no_grad()
    def acquire(self, columns: Any) -> tuple[Array, Array]:
        """Each row's (n, budget) columns in the order that it asks for them, and its class probabilities from those."""
        table = self._standard(columns)
        asked = []
        known = torch.zeros_like(table, dtype=torch.bool)
        for _ in range(self.budget):
            asked.append((self._look(table, known)[1] / self.costs_).masked_fill(known, -1).argmax(1, keepdim=True))
            known = known.scatter(1, asked[-1], True)
        return torch.cat(asked, 1).numpy(), self._look(table, known)[0].softmax(1).numpy()

    def _look(self, table: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        seen = torch.cat([table * known, known], 1)
        logits = self.predictor_(seen)
        return logits, self.valuer_(seen).sigmoid() * torch.special.entr(logits.detach().softmax(1)).sum(
            1, keepdim=True
        )

    def _episode_loss(self, table: Tensor, codes: Tensor, exploration: float) -> Tensor:
        known = torch.zeros_like(table, dtype=torch.bool)
        logits, values = self._look(table, known)
        before = F.cross_entropy(logits, codes, reduction="none")
        total = before.mean()
        for _ in range(self.budget):
            explores = torch.rand(len(table), 1) < exploration
            merit = torch.where(explores, torch.rand_like(table), values.detach() / self.costs_)
            asked = merit.masked_fill(known, -1).argmax(1, keepdim=True)
            expected = values.gather(1, asked)[:, 0]
            known = known.scatter(1, asked, True)
            logits, values = self._look(table, known)
            after = F.cross_entropy(logits, codes, reduction="none")
            total = total + after.mean() + F.mse_loss(expected, (before - after).detach())
            before = after
        return total / self.budget


class MINERVA(_OnColumns):
    """One set of columns for all rows, that keeps their mutual information with the class. Muvunza et al. 2025.

    It finds columns that help only together. ``selected_`` are their positions, and ``information_`` is a lower bound
    in nats, on a fifth of the rows. Of two copies of a column, either may survive. The bound's average over shuffled
    labels is taken exactly, from the classes' shares.
    """

    def __init__(self, *, sparsity: float = 0.05, steps: int = 400, rng: Seed = 0) -> None:
        self.sparsity = sparsity
        self.steps = steps
        self._rng = rng

    def fit(self, columns: Any, labels: Any) -> Self:
        table, codes = self._begin(columns, labels)
        log_shares = (codes.bincount() / len(codes)).log()
        width = table.shape[1]
        with seeded(self._rng), torch.enable_grad():
            critic = _network(width, len(self.classes_))
            weights = torch.ones(width, requires_grad=True)
            held_out, fitted = torch.randperm(len(table)).tensor_split([len(table) // 5])

            def bound(rows: Tensor) -> Tensor:
                scores = critic(table[rows] * weights)
                shuffled = (scores + log_shares).logsumexp((0, 1)) - math.log(len(rows))
                return scores.gather(1, codes[rows, None]).mean() - shuffled

            optimiser = torch.optim.AdamW(critic.parameters(), RATE, weight_decay=0.3)
            selector = torch.optim.Adam([weights], 4 * RATE)
            for step in range(2 * self.steps):
                drift = (weights.norm() - math.sqrt(width)) ** 2
                loss = (
                    self.sparsity * weights.sum() / weights.norm()
                    + drift
                    - bound(fitted[torch.randint(len(fitted), (BATCH,))])
                )
                optimiser.zero_grad()
                selector.zero_grad()
                loss.backward()
                optimiser.step()
                if step >= self.steps // 2:
                    selector.step()
                    weights.data.clamp_(min=0)
            weights.data *= weights > 0.1 * weights.max()
            self.information_ = bound(held_out).item()
        self.weights_ = weights.detach().numpy()
        self.selected_ = np.flatnonzero(self.weights_)
        return self
