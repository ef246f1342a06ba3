"""Layers and penalties on a network's features that need no domains."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from deadreckon._base.errors import InputError, UnsupportedError

EPSILON = 1e-5


class RationaleInvariance(nn.Module):
    """The distance of each row's terms in the logits from its class's running mean. Chen et al. 2023.

    Add about 0.01 times it to the loss. It stores classes x classes x width numbers.
    """

    bank: Tensor
    seen: Tensor

    def __init__(self, classes: int, width: int, *, momentum: float = 0.001) -> None:
        super().__init__()
        self.momentum = momentum
        self.register_buffer("bank", torch.zeros(classes, classes, width))
        self.register_buffer("seen", torch.zeros(classes, dtype=torch.bool))

    def forward(self, features: Tensor, head: nn.Linear, labels: Tensor) -> Tensor:
        rationales = features[:, None] * head.weight
        counts = labels.bincount(minlength=len(self.seen))
        if self.training:
            sums = torch.zeros_like(self.bank).index_add(0, labels, rationales.detach().to(self.bank))
            rates = torch.where(self.seen, self.momentum, 1.0) * (counts > 0)
            self.bank.lerp_(sums / counts.clamp(min=1)[:, None, None], rates[:, None, None].to(self.bank))
            self.seen |= counts > 0
        return ((rationales - self.bank[labels]).square().sum(2).mean(1) / counts[labels]).sum()


def moment_exchange(maps: Tensor, partners: Tensor) -> Tensor:
    """Give each row its partner's mean and deviation across channels, at every position. Li et al. 2021.

    Use it after the first block, in training only, with 0.9 of the row's own loss and 0.1 of its partner's label's.
    """
    if maps.ndim < 3 or maps.shape[1] < 2:
        raise InputError(f"Moment exchange needs maps with two channels or more, not {tuple(maps.shape)}.")
    mean = maps.mean(1, keepdim=True)
    deviation = (maps.var(1, keepdim=True) + EPSILON).sqrt()
    return (maps - mean) / deviation * deviation[partners] + mean[partners]


class FeaturePerturbation(nn.Module):
    """CCFP's layer: learned offsets to each channel's spatial mean and deviation. Li et al. 2023.

    Put it in the second of two networks. Its offsets alone ascend ``gram_distance`` from the first network's maps.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mean_offset = nn.Parameter(torch.zeros(channels, 1, 1))
        self.deviation_offset = nn.Parameter(torch.zeros(channels, 1, 1))

    def forward(self, maps: Tensor) -> Tensor:
        mean = maps.mean((2, 3), keepdim=True)
        deviation = (maps.var((2, 3), keepdim=True) + EPSILON).sqrt()
        return maps + (maps - mean) / deviation * self.deviation_offset + self.mean_offset


def gram_distance(first: Tensor, second: Tensor) -> Tensor:
    """The mean Frobenius distance between the Gram matrices of two batches of maps, for CCFP."""
    flat = first.flatten(2), second.flatten(2)
    grams = [maps @ maps.mT / maps[0].numel() for maps in flat]
    return torch.linalg.matrix_norm(grams[0] - grams[1]).mean()


def attention_entropy(attentions: Sequence[Tensor], mask: Tensor) -> Tensor:
    """Tokens' mean entropy of attention, summed over layers. Subtract about 0.01 times it. Attanasio et al. 2022.

    ``attentions`` are each layer's (batch, heads, tokens, tokens) probabilities, and ``mask`` is 1 for real tokens. As
    in the authors' code, the mean over heads passes through a second softmax, which that weight assumes.
    """
    if not attentions or any(layer is None for layer in attentions):
        raise UnsupportedError(
            'There are no attention weights. Use attn_implementation="eager" and output_attentions=True.'
        )
    real = mask.bool()
    pooled = torch.stack([layer.mean(1) for layer in attentions])
    logs = pooled.masked_fill(~real[:, None], -torch.inf).log_softmax(-1)
    entropies = -(logs.exp() * logs.masked_fill(~real[:, None], 0)).sum(-1)
    return ((entropies * real).sum(-1) / real.sum(-1)).sum(0).mean()
