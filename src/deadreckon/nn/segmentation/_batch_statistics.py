"""Source-free adaptation of a segmentation network through its batch norms."""

import copy
import itertools
import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from deadreckon._base.errors import UnsupportedError
from deadreckon._base.notes import warn
from deadreckon.nn.tensors import BatchNorm, as_batches, evaluating, run, swap

LARGEST_SHRINKING = 0.5


class _Blended(nn.Module):
    """A batch norm that mixes its stored statistics with the batch's."""

    def __init__(self, layer: BatchNorm) -> None:
        super().__init__()
        assert layer.running_mean is not None and layer.running_var is not None
        self.layer = layer
        self.stored = (layer.running_mean.clone(), layer.running_var.clone())
        self.first = [parameter.detach().clone() for parameter in layer.parameters()]
        self.stored_share = 1.0
        self.seen: list[tuple[Tensor, Tensor]] = []

    def forward(self, inputs: Tensor) -> Tensor:
        variance, mean = torch.var_mean(inputs, [0, *range(2, inputs.ndim)], correction=0)
        self.seen.append((mean.detach(), variance.detach()))
        mean, variance = (self.blend(own, stored) for own, stored in zip((mean, variance), self.stored, strict=True))
        shape = (-1, *[1] * (inputs.ndim - 2))
        outputs = (inputs - mean.view(shape)) * (variance.view(shape) + self.layer.eps).rsqrt()
        return outputs * self.layer.weight.view(shape) + self.layer.bias.view(shape) if self.layer.affine else outputs

    def blend(self, own: Tensor, stored: Tensor) -> Tensor:
        return (1 - self.stored_share) * own + self.stored_share * stored

    def transferability(self) -> Tensor:
        """For each channel, near 1 if the latest batch's mean over its deviation is as the stored one."""
        old, new = (mean / (variance + self.layer.eps).sqrt() for mean, variance in (self.stored, self.seen[-1]))
        return 1 / (1 + (old - new).abs())

    def moved(self) -> Tensor:
        changes = ((now - first).abs() for now, first in zip(self.layer.parameters(), self.first, strict=True))
        return sum(changes, torch.zeros_like(self.stored[0]))

    def settled(self, batches: int) -> BatchNorm:
        """The layer, with the blend of the last pass over the batches as its statistics."""
        if self.seen:
            means, variances = (torch.stack(part) for part in zip(*self.seen[-batches:], strict=True))
            self.layer.running_mean = self.blend(means.mean(dim=0), self.stored[0])
            self.layer.running_var = self.blend(variances.mean(dim=0) + means.var(dim=0, correction=0), self.stored[1])
        return self.layer


def adapt_batch_statistics(
    model: nn.Module, images: Iterable[Any], *, steps: int = 20, decay: float = 0.25, rate: float = 1e-4
) -> nn.Module:
    """A copy of the model, adapted to unlabelled images (Liu, Xing, Yang, El Fakhri, Woo 2021).

    At step t the batch norms use their stored statistics with the weight exp(-``decay`` t), and the batch's for the
    rest. Their gains and biases lower the pixels' entropy, and are held near their first values, most firmly in the
    channels that changed least. In this variant no other weight moves, and the result keeps fixed statistics. Entropy
    shrinks small objects, so it warns if the predicted foreground halves. The model returns (n, classes, h, w) logits.
    """
    batches = as_batches(images)
    adapted = copy.deepcopy(model).eval().requires_grad_(False)
    layers = [layer for layer in adapted.modules() if isinstance(layer, BatchNorm) and layer.track_running_stats]
    if not (parameters := [parameter.requires_grad_() for layer in layers for parameter in layer.parameters()]):
        raise UnsupportedError(
            "The model has no batch norm with stored statistics and gains, so there is nothing to adapt."
        )
    blended = [_Blended(layer) for layer in layers]
    for layer in blended:
        adapted = swap(adapted, layer.layer, layer)
    optimiser = torch.optim.Adam(parameters, rate)
    for step, batch in zip(range(1, steps + 1), itertools.cycle(batches)):
        for layer in blended:
            layer.stored_share = math.exp(-decay * step)
        log_probs = _class_logits(run(adapted, batch)).log_softmax(dim=1)
        used = [layer for layer in blended if layer.seen]
        alike = torch.cat([layer.transferability() for layer in used])
        held = ((1 + alike / alike.mean()) * torch.cat([layer.moved() for layer in used])).sum()
        optimiser.zero_grad()
        (held - (log_probs.exp() * log_probs).sum(dim=1).mean()).backward()
        optimiser.step()
    for layer in blended:
        adapted = swap(adapted, layer, layer.settled(len(batches)))
    before, after = (_foreground(network, batches) for network in (model, adapted))
    if after < LARGEST_SHRINKING * before:
        warn(f"The predicted foreground shrank from {before:.2%} to {after:.2%} of the pixels. Check a few masks.")
    return adapted


def _class_logits(logits: Tensor) -> Tensor:
    logits = logits[:, None] if logits.ndim == 3 else logits
    return torch.cat([torch.zeros_like(logits), logits], dim=1) if logits.shape[1] == 1 else logits


def _foreground(model: nn.Module, batches: list[Any]) -> float:
    with evaluating(model):
        shares = [(_class_logits(run(model, batch)).argmax(dim=1) > 0).float().mean() for batch in batches]
    return float(torch.stack(shares).mean())
