"""Training against a bias that a second, weaker network picks up."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from deadreckon._base.errors import TooFewError
from deadreckon._numerics.arrays import Seed


def hsic(first: Tensor, second: Tensor, *, bandwidth: float | None = None) -> Tensor:
    """The unbiased HSIC of two batches of features, for ReBias. Bahng et al. 2020.

    The biased network minimises its loss less this, and the main network its loss plus this, each with the other's
    features detached. The default bandwidth is each side's median distance.
    """
    if (rows := len(first)) < 4:
        raise TooFewError(f"HSIC needs four rows or more, not {rows}.")
    a = _kernel(first, bandwidth)
    b = _kernel(second, bandwidth)
    total = (a * b).sum() + a.sum() * b.sum() / ((rows - 1) * (rows - 2)) - 2 * a.sum(0) @ b.sum(0) / (rows - 2)
    return total / (rows * (rows - 3))


def _kernel(features: Tensor, bandwidth: float | None) -> Tensor:
    squares = torch.cdist(features.flatten(1), features.flatten(1)).square()
    others = ~torch.eye(len(features), dtype=torch.bool, device=features.device)
    width = squares.detach()[others].median().clamp(min=1e-12) if bandwidth is None else bandwidth**2
    return torch.exp(-squares / (2 * width)) * others


class SelecMix:
    """Mixes each row with a partner of its class and another bias, or of its bias and another class. Hwang et al. 2022.

    Train an auxiliary encoder on ``bias_loss`` with unmixed rows, and the classifier on what the call returns.
    """

    def __init__(self, *, temperature: float = 0.2, power: float = 0.7, rng: Seed = 0) -> None:
        self.temperature = temperature
        self.power = power
        self._rng = np.random.default_rng(rng)

    def __call__(self, inputs: Tensor, labels: Tensor, bias_features: Tensor) -> tuple[Tensor, Tensor]:
        """The mixed rows, and their partners' labels. A row with no possible partner stays as it is."""
        similarity = _cosines(bias_features.detach())
        same = labels[:, None] == labels
        if self._rng.random() < 0.5:
            preference = (-similarity).masked_fill(~same, -torch.inf)
        else:
            preference = similarity.masked_fill(same, -torch.inf)
        best, partners = preference.max(1)
        partners = torch.where(best.isfinite(), partners, torch.arange(len(labels), device=labels.device))
        shares = torch.as_tensor(self._rng.uniform(0, 0.5, len(labels))).to(inputs)
        return torch.lerp(inputs[partners], inputs, shares.reshape(-1, *[1] * (inputs.ndim - 1))), labels[partners]

    def bias_loss(self, bias_features: Tensor, labels: Tensor) -> Tensor:
        """The generalised supervised contrastive loss, which favours pairs that are alike already."""
        own = torch.eye(len(labels), dtype=torch.bool, device=labels.device)
        logs = (_cosines(bias_features) / self.temperature).masked_fill(own, -torch.inf).log_softmax(1)
        logs = logs.masked_fill(own, 0)
        same = (labels[:, None] == labels) & ~own
        terms = -self.power * (self.power * logs.detach()).exp() * logs * same
        return (terms.sum(1) / same.sum(1).clamp(min=1)).sum() / same.any(1).sum().clamp(min=1)


def _cosines(features: Tensor) -> Tensor:
    unit = F.normalize(features.flatten(1), dim=1)
    return unit @ unit.T
