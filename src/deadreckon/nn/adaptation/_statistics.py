"""Other statistics for batch normalisation.

Each is a hook that rescales a layer's input so that the stored statistics then normalise it as the new ones would.
The layer itself stays, with any activation that a subclass has fused into it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from deadreckon.nn.tensors import BatchNorm

S = TypeVar("S", bound="Statistics")


class Statistics(ABC):
    def __init__(self, layer: Any) -> None:
        self.mean = layer.running_mean.clone()
        self.variance = layer.running_var.clone()

    def __call__(self, layer: Any, inputs: tuple[Tensor, ...]) -> Tensor:
        x = inputs[0].reshape(*inputs[0].shape[:2], -1)
        mean, variance = self.of(x)
        scale = ((layer.running_var + layer.eps) / (variance + layer.eps)).sqrt()
        return torch.addcmul((layer.running_mean - mean * scale)[..., None], x, scale[..., None]).view_as(inputs[0])

    @abstractmethod
    def of(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """For (batch, channels, positions), the mean and variance of each channel, or of each row's channels."""


def batch_norms(model: nn.Module) -> list[BatchNorm]:
    return [layer for layer in model.modules() if isinstance(layer, BatchNorm) and layer.running_mean is not None]


def install(model: nn.Module, make: Callable[[BatchNorm], S]) -> list[S]:
    hooks = [make(layer) for layer in batch_norms(model)]
    for layer, hook in zip(batch_norms(model), hooks, strict=True):
        layer.register_forward_pre_hook(hook)
    return hooks


def _moments(x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    mean = x.mean(dim=axes, keepdim=True)
    return mean.squeeze(axes), (x - mean).square().mean(dim=axes)


class Mixed(Statistics):
    """A share ``alpha`` of the stored mean and variance, and the rest from the batch."""

    def __init__(self, layer: BatchNorm, alpha: float) -> None:
        super().__init__(layer)
        self.alpha = alpha

    def of(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, variance = _moments(x, (0, 2))
        return mean.lerp(self.mean, self.alpha), variance.lerp(self.variance, self.alpha)


class Robust(Statistics):
    """RoTTA's moving average, which moves only while ``learning``."""

    learning = False

    def of(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if not self.learning:
            return self.mean, self.variance
        mean, variance = _moments(x, (0, 2))
        mean = self.mean.lerp(mean, 0.05)
        variance = self.variance.lerp(variance, 0.05)
        self.mean = mean.detach()
        self.variance = variance.detach()
        return mean, variance


class Unmixed(Statistics):
    """UnMix-TNS: each row refines the components that it resembles, and is normalised by their mixture."""

    def __init__(self, layer: BatchNorm, generator: torch.Generator, components: int = 16) -> None:
        super().__init__(layer)
        noise = torch.randn(components, len(self.mean), generator=generator).to(self.mean)
        self.means = self.mean + (0.5 * components / max(components - 1, 1) * self.variance).sqrt() * noise
        self.variances = 0.5 * self.variance.expand(components, -1)

    def of(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if x.shape[2] == 1:
            return self.mean, self.variance
        own_mean, own_variance = (moment[:, None] for moment in _moments(x, (2,)))
        shares = (normalize(own_mean[:, 0]) @ normalize(self.means).T / 0.07).softmax(dim=1)[..., None]
        means = self.means + shares * (own_mean - self.means)
        variances = self.variances + shares * (own_variance - self.variances)
        rate = 1 - 0.9 ** (len(x) / 64)
        self.means, self.variances = self.means.lerp(means.mean(0), rate), self.variances.lerp(variances.mean(0), rate)
        return means.mean(dim=1), variances.mean(dim=1) + means.var(dim=1, correction=0)
