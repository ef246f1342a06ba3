"""Batch transforms that add mixed rows to the real ones. Train on ``cross_entropy(model(inputs), targets)``."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from deadreckon._base.errors import InputError, OptionError, import_extra
from deadreckon._numerics.arrays import Seed
from deadreckon.nn.tensors import seeded


class RegMixup:
    """The batch, followed by a copy mixed with a shuffle of itself in one Beta(alpha, alpha) share (Pinto et al. 2022).

    With ``cutmix=True`` images are mixed by pasting a patch. The loss is half the paper's sum of two terms.

    >>> import torch
    >>> inputs, targets = RegMixup(3)(torch.zeros(4, 8), torch.tensor([0, 1, 2, 0]))
    >>> inputs.shape, targets.shape
    (torch.Size([8, 8]), torch.Size([8, 3]))
    """

    def __init__(self, classes: int, *, alpha: float = 20.0, cutmix: bool = False, rng: Seed = 0) -> None:
        self.classes = classes
        self.alpha = _positive(alpha)
        self.cutmix = cutmix
        self._rng = np.random.default_rng(rng)

    def __call__(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        targets = _one_hot(inputs, labels, self.classes)
        if not self.cutmix:
            mixed, soft = _mix(inputs, targets, self.alpha, 1, self._rng)
        elif inputs.ndim != 4:
            raise InputError(f"CutMix needs (batch, channels, height, width) images, not {tuple(inputs.shape)}.")
        else:
            paste = import_extra("torchvision.transforms.v2", "torch").CutMix(
                alpha=self.alpha, num_classes=self.classes
            )
            with seeded(self._rng):
                mixed, soft = paste(inputs, labels)
        return torch.cat([inputs, mixed]), torch.cat([targets, soft])


class MixupMP:
    """The batch, followed by as many mixed rows, each with its own Beta(alpha, alpha) share (Wu and Williamson 2024).

    The mixed rows' targets sum to ``weight``, which is how much they count. Train each member of an ensemble with its
    own ``rng``; ``weight=0`` gives a deep ensemble.
    """

    def __init__(self, classes: int, *, weight: float = 1.0, alpha: float = 1.0, rng: Seed = 0) -> None:
        if weight < 0:
            raise OptionError(f"weight must not be negative, but is {weight}.")
        self.classes = classes
        self.weight = weight
        self.alpha = _positive(alpha)
        self._rng = np.random.default_rng(rng)

    def __call__(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        targets = _one_hot(inputs, labels, self.classes)
        mixed, soft = _mix(inputs, targets, self.alpha, len(inputs), self._rng)
        return torch.cat([inputs, mixed]), torch.cat([targets, self.weight * soft])


def _positive(alpha: float) -> float:
    if not alpha > 0:
        raise OptionError(f"alpha must be positive, not {alpha}.")
    return alpha


def _one_hot(inputs: Tensor, labels: Tensor, classes: int) -> Tensor:
    if not inputs.is_floating_point():
        raise InputError("Only floating-point inputs can be mixed. Convert images first, or mix text as embeddings.")
    if labels.shape != inputs.shape[:1] or labels.is_floating_point() or labels.min() < 0 or labels.max() >= classes:
        raise InputError(f"labels must be one class position from 0 to {classes - 1} for each of {len(inputs)} rows.")
    return F.one_hot(labels.long(), classes).to(inputs)


def _mix(inputs: Tensor, targets: Tensor, alpha: float, draws: int, rng: np.random.Generator) -> list[Tensor]:
    partner = rng.permutation(len(inputs)).tolist()
    shares = torch.as_tensor(rng.beta(alpha, alpha, draws)).to(inputs)
    return [torch.lerp(x[partner], x, shares.reshape(-1, *[1] * (x.ndim - 1))) for x in (inputs, targets)]
