"""Linear layers with rounded weights and activations, one class for each method."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

THRESHOLDS = 100
SEARCH_ROWS = 128
"""Calibration rows, and outputs, on which each threshold is judged."""
RESQ_SHARE = 1 / 8
RESQ_BITS = 8


@dataclass(frozen=True)
class Bits:
    weights: int
    activations: int | None


def rounded(values: Tensor, bits: int | None) -> Tensor:
    """Symmetric rounding to the nearest level, with one scale for each row. Gradients pass through."""
    if bits is None:
        return values
    top = 2 ** (bits - 1) - 1
    scale = values.detach().abs().amax(-1, keepdim=True).clamp(min=1e-12) / top
    nearest = (values.detach() / scale).round().clamp(-top, top) * scale
    return nearest + (values - values.detach())


def random_rotation(width: int) -> Tensor:
    basis, triangle = torch.linalg.qr(torch.randn(width, width, dtype=torch.float64))
    return basis * triangle.diagonal().sign()


class Nearest(nn.Module):
    """One scale for each output channel of the weights, and one for each token."""

    weight: Tensor
    bias: Tensor | None

    def __init__(self, layer: nn.Linear, bits: Bits, inputs: Tensor | None) -> None:
        super().__init__()
        self.bits = bits
        self.register_buffer("bias", None if layer.bias is None else layer.bias.detach().clone())
        self.register_buffer("weight", self._prepare(layer.weight.detach(), inputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return functional.linear(self._activations(inputs), self.weight, self.bias)

    def _prepare(self, weight: Tensor, inputs: Tensor | None) -> Tensor:
        return rounded(weight, self.bits.weights)

    def _activations(self, inputs: Tensor) -> Tensor:
        return rounded(inputs, self.bits.activations)


class OutlierSuppression(Nearest):
    """Outlier Suppression+, with one scale for each token.

    This variant shifts and scales each linear layer's own input instead of folding that into the norm before it. The
    values are the same and the residual path needs no repair, but queries and keys are judged apart. No shift at all
    is a candidate too.
    """

    shift: Tensor
    scale: Tensor

    def _prepare(self, weight: Tensor, inputs: Tensor | None) -> Tensor:
        assert inputs is not None
        rows = inputs[torch.randperm(len(inputs))[:SEARCH_ROWS]]
        outputs = weight[:SEARCH_ROWS]
        lowest, highest = inputs.aminmax(dim=0)
        # An activation function's outputs are mostly zero, and a shift would make them all large.
        candidates = []
        for shift in ((highest + lowest) / 2, torch.zeros_like(lowest)):
            ranges = torch.maximum(highest - shift, shift - lowest)
            widest = max(float(ranges.max()), 1e-12)
            thresholds = torch.linspace(widest, min(1.0, widest / THRESHOLDS), THRESHOLDS).tolist()
            candidates += [(shift, (ranges / threshold).clamp(min=1)) for threshold in thresholds]

        def error(candidate: tuple[Tensor, Tensor]) -> float:
            shift, scale = candidate
            result = (
                rounded((rows - shift) / scale, self.bits.activations) @ rounded(outputs * scale, self.bits.weights).T
            )
            return float((result - (rows - shift) @ outputs.T).square().sum())

        shift, scale = min(candidates, key=error)
        self.register_buffer("shift", shift)
        self.register_buffer("scale", scale)
        self.bias = weight @ shift + (0 if self.bias is None else self.bias)
        return rounded(weight * scale, self.bits.weights)

    def _activations(self, inputs: Tensor) -> Tensor:
        return rounded((inputs - self.shift) / self.scale, self.bits.activations)


class RotatedSmooth(Nearest):
    """Rotated Runtime Smooth, with a random rotation and a scale for every channel. Rows depend on their batch."""

    basis: Tensor

    def _prepare(self, weight: Tensor, inputs: Tensor | None) -> Tensor:
        self.register_buffer("basis", random_rotation(weight.shape[1]).to(weight))
        return rounded(weight @ self.basis, self.bits.weights)

    def _activations(self, inputs: Tensor) -> Tensor:
        turned = inputs @ self.basis
        scale = turned.detach().abs().reshape(-1, turned.shape[-1]).amax(0).clamp(min=1e-12)
        return rounded(turned / scale, self.bits.activations) * scale


class ResQ(Nearest):
    """The activations' strongest eighth of directions keeps 8 bits, so 4 bits become 4.5 on average."""

    basis: Tensor

    def _prepare(self, weight: Tensor, inputs: Tensor | None) -> Tensor:
        assert inputs is not None
        axes = torch.linalg.eigh(inputs.double().T @ inputs.double()).eigenvectors.flip(1)
        self.precise = max(1, round(RESQ_SHARE * len(axes)))
        parts = axes[:, : self.precise], axes[:, self.precise :]
        turned = [part @ random_rotation(part.shape[1]).to(part) for part in parts]
        self.register_buffer("basis", torch.cat(turned, dim=1).to(weight))
        return self._by_part(weight @ self.basis, self.bits.weights)

    def _activations(self, inputs: Tensor) -> Tensor:
        return self._by_part(inputs @ self.basis, self.bits.activations)

    def _by_part(self, values: Tensor, bits: int | None) -> Tensor:
        if bits is None or self.precise == values.shape[-1]:
            return rounded(values, bits)
        strong = values[..., : self.precise]
        rest = values[..., self.precise :]
        return torch.cat([rounded(strong, max(bits, RESQ_BITS)), rounded(rest, bits)], dim=-1)
