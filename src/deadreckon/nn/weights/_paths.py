"""Modules that train a whole path of networks: each call in training runs at a random point on it."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.func import functional_call

from deadreckon._base.errors import OptionError
from deadreckon._numerics.arrays import Seed
from deadreckon.nn.tensors import as_batches, check_alike, output_of
from deadreckon.nn.weights._averages import blend
from deadreckon.nn.weights._rebasin import rebasin
from deadreckon.nn.weights._statistics import refresh_batch_norm


class Curve(nn.Module):
    """A quadratic Bézier curve between two trained networks, whose bend learns to keep the loss low along it.

    Train it like a model, then take networks from it with ``at``. Outside training a call runs at the middle
    (Garipov et al. 2018).
    """

    def __init__(self, a: nn.Module, b: nn.Module, *, rng: Seed = 0) -> None:
        super().__init__()
        self.bend = blend([a, b], [0.5, 0.5])
        self.ends = _frozen([a, b])
        self._rng = np.random.default_rng(rng)
        self.train()

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        t = self._rng.random() if self.training else 0.5
        return _run_between([self.bend, *self.ends], _bezier(t), args, kwargs)

    def at(self, t: float, *, inputs: Iterable[Any] | None = None) -> nn.Module:
        """The network at t, from 0 to 1. A network with batch norm needs training ``inputs`` for its statistics."""
        if not 0 <= t <= 1:
            raise OptionError(f"t must lie from 0 to 1, not {t}.")
        network = blend([self.bend, *self.ends], _bezier(t))
        if inputs is not None:
            refresh_batch_norm(network, as_batches(inputs))
        return network.eval()


class Starlight(nn.Module):
    """Trains a star: a model joined to each of several trained sources by a straight line of low loss.

    Train it like a model, calling ``align`` before each epoch, and take the result from ``star``. A star tends to be
    joined to other solutions too, once they are re-based onto it (Sonthalia et al. 2024).
    """

    def __init__(self, model: nn.Module, sources: Sequence[nn.Module], *, rng: Seed = 0) -> None:
        super().__init__()
        check_alike(list(sources))
        check_alike([model, sources[0]])
        self.centre = copy.deepcopy(model)
        self.sources = _frozen(sources)
        self._rng = np.random.default_rng(rng)
        self.train()

    def align(self) -> None:
        """Reorder each source's units to match the star as it now is."""
        self.sources = nn.ModuleList(rebasin(source, onto=self.centre, rng=self._rng) for source in self.sources)

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        t, at = (self._rng.random(), int(self._rng.integers(len(self.sources)))) if self.training else (0.0, 0)
        return _run_between([self.centre, self.sources[at]], [1 - t, t], args, kwargs)

    def star(self, *, inputs: Iterable[Any] | None = None) -> nn.Module:
        """A copy of the star. A network with batch norm needs training ``inputs`` for its statistics."""
        network = copy.deepcopy(self.centre)
        if inputs is not None:
            refresh_batch_norm(network, as_batches(inputs))
        return network.eval()


def _bezier(t: float) -> list[float]:
    """The shares of the bend, the start and the end."""
    return [2 * t * (1 - t), (1 - t) ** 2, t**2]


def _frozen(models: Sequence[nn.Module]) -> nn.ModuleList:
    return nn.ModuleList(copy.deepcopy(model) for model in models).requires_grad_(False)


def _run_between(models: Sequence[nn.Module], shares: Sequence[float], args: Any, kwargs: Any) -> Tensor:
    held = [dict(model.named_parameters()) for model in models]
    mixed: dict[str, Any] = {k: sum(s * own[k] for s, own in zip(shares, held, strict=True)) for k in held[0]}
    return output_of(functional_call(models[0], mixed, args, kwargs))
