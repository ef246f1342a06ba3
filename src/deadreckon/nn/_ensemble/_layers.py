"""Layers with a shared weight and a few private tensors. Each is written for one member, and ``Ensemble`` maps it.

The attributes' names are part of the saved format.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from deadreckon.nn.tensors import CONVOLUTIONS

MASK_PERIOD = 8191
"""A prime, so that a mask which repeats does not line up with any layer's shape."""


def is_transposed(layer: nn.Module) -> bool:
    """GPT-2's linear layer, which stores its weight as (inputs, outputs)."""
    return type(layer).__name__ == "Conv1D" and hasattr(layer, "nf")


def is_adaptable(layer: nn.Module) -> bool:
    """Whether the layer is a linear map and no more. A subclass with its own forward pass may be anything."""
    plain = type(layer).forward in [kind.forward for kind in (nn.Linear, *CONVOLUTIONS)]
    return plain or is_transposed(layer)


class Adapted(nn.Module):
    """A linear layer or convolution, changed for each member."""

    def __init__(self, base: Any) -> None:
        super().__init__()
        self.base = base
        self.out_features, self.in_features = self.shared.shape[:2]

    @property
    def shared(self) -> Tensor:
        """The shared weight, as (outputs, inputs, ...)."""
        return self.base.weight.T if is_transposed(self.base) else self.base.weight

    @property
    def weight(self) -> Tensor:
        """The member's whole weight, also for parents that read it instead of calling the layer."""
        raise NotImplementedError

    @property
    def bias(self) -> Tensor | None:
        return self.base.bias

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return F.linear(x, weight, bias) if weight.ndim == 2 else self.base._conv_forward(x, weight, bias)

    def per_channel(self, values: Tensor) -> Tensor:
        return values.reshape(-1, *[1] * (self.shared.ndim - 2))

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x, self.weight, self.bias)


class LowRank(Adapted):
    """W x + B A x, with B starting at zero."""

    def __init__(self, base: nn.Module, members: int, rank: int, gain: float) -> None:
        super().__init__(base)
        draws = [nn.init.xavier_uniform_(torch.empty(rank, self.shared[0].numel()), gain) for _ in range(members)]
        self.lora_A = nn.Parameter(torch.stack(draws).to(self.shared))
        self.lora_B = nn.Parameter(self.shared.new_zeros(members, self.out_features, rank))

    @property
    def weight(self) -> Tensor:
        return self.shared + (self.lora_B @ self.lora_A).reshape(self.shared.shape)

    def forward(self, x: Tensor) -> Tensor:
        if self.shared.ndim > 2:
            return super().forward(x)
        return self.base(x) + F.linear(F.linear(x, self.lora_A), self.lora_B)


class Singular(Adapted):
    """U diag(max(s, 0)) V' with frozen singular vectors. The singular values and the bias are private."""

    def __init__(self, base: Any, members: int, noise: float) -> None:
        super().__init__(base)
        weight = self.shared.detach()
        left, values, right = torch.linalg.svd(weight.flatten(1).double(), full_matrices=False)
        self.shape = weight.shape
        self.left = nn.Parameter(left.to(weight).contiguous(), requires_grad=False)
        self.right = nn.Parameter(right.to(weight).contiguous(), requires_grad=False)
        self.values = nn.Parameter((values * (1 + noise * torch.randn(members, len(values)))).to(weight))
        self.offset = None
        if base.bias is not None:
            self.offset = nn.Parameter((base.bias.detach() + noise * torch.randn(members, len(weight))).to(weight))
        base.weight = base.bias = None

    @property
    def weight(self) -> Tensor:
        return ((self.left * self.values.relu()) @ self.right).reshape(self.shape)

    @property
    def bias(self) -> Tensor | None:
        return self.offset


class RankOne(Adapted):
    """s * W (r * x) + b, with private r, s and b. A factor starts as random signs, or as ones."""

    def __init__(self, base: Any, members: int, random_inputs: bool, random_outputs: bool) -> None:
        super().__init__(base)
        self.groups = getattr(base, "groups", 1)
        self.inputs = self._factor((members, self.in_features * self.groups), random_inputs)
        self.outputs = self._factor((members, self.out_features), random_outputs)
        self.offset = None if base.bias is None else nn.Parameter(base.bias.detach().repeat(members, 1))
        base.bias = None

    def _factor(self, shape: tuple[int, int], random: bool) -> nn.Parameter:
        return nn.Parameter((2 * torch.randint(2, shape) - 1 if random else torch.ones(shape)).to(self.shared))

    @property
    def weight(self) -> Tensor:
        inputs = self.inputs.reshape(self.groups, -1).repeat_interleave(self.out_features // self.groups, 0)
        return self.shared * (self.outputs[:, None] * inputs)[(..., *[None] * (self.shared.ndim - 2))]

    @property
    def bias(self) -> Tensor | None:
        return self.offset

    def forward(self, x: Tensor) -> Tensor:
        y = self.linear(x * self.per_channel(self.inputs), self.shared) * self.per_channel(self.outputs)
        return y if self.offset is None else y + self.per_channel(self.offset)


class WeightOf(nn.Module):
    """Hands an adapted weight to ``nn.MultiheadAttention``, which holds its projections as bare tensors."""

    def __init__(self, layer: Adapted) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, _: Tensor) -> Tensor:
        return self.layer.weight


class MemberDropout(nn.Module):
    """Dropout that stays on. Outside training each member keeps one mask, so batching never changes a result."""

    keep: Tensor

    def __init__(self, p: float, members: int, whole_channels: bool = False, batch_axis: int = 0) -> None:
        super().__init__()
        self.p = p
        self.whole_channels = whole_channels
        self.batch_axis = batch_axis
        self.register_buffer("keep", torch.rand(members, MASK_PERIOD) >= p)

    def forward(self, x: Tensor) -> Tensor:
        return self._masked(x.transpose(0, self.batch_axis)).transpose(0, self.batch_axis)

    def _masked(self, x: Tensor) -> Tensor:
        shape = torch.Size([x.shape[1], *[1] * (x.ndim - 2)]) if self.whole_channels else x.shape[1:]
        if self.training:
            return x * (torch.rand(len(x), *shape, device=x.device) >= self.p) / (1 - self.p)
        return x * self.keep[torch.arange(shape.numel(), device=x.device) % MASK_PERIOD].reshape(shape) / (1 - self.p)
