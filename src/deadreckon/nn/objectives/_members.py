"""Losses on an ensemble's (members, batch, ...) output."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from deadreckon._base.errors import InputError, OptionError, check_fraction
from deadreckon._numerics.arrays import Seed


def member_loss(outputs: Tensor, targets: Tensor, *, loss: Callable[[Tensor, Tensor], Tensor] | None = None) -> Tensor:
    """The mean of the members' losses. The loss of their mean would let them cover for each other instead.

    ``loss`` is the cross-entropy unless another is given.

    >>> import torch
    >>> round(member_loss(torch.zeros(4, 5, 2), torch.ones(5, dtype=int)).item(), 3)
    0.693
    """
    loss = F.cross_entropy if loss is None else loss
    _check(outputs, len(targets), least_axes=3 if loss is F.cross_entropy else 2)
    if loss is F.cross_entropy and outputs.shape[2] == 1:
        raise InputError("With one output a row, pass loss=mse_loss or loss=binary_cross_entropy_with_logits.")
    if outputs[0].numel() == targets.numel():  # (batch, 1) against (batch,) would compare every row with every other.
        targets = targets.reshape(outputs.shape[1:])
    return torch.stack([loss(member, targets) for member in outputs]).mean()


class SEDLoss:
    """Scalable Ensemble Diversification: two random members learn the labels, and to disagree on hard rows.

    It is meant for heads on a frozen backbone, and for finding novel rows by ``ensembles.diversity``. It costs
    likelihood on familiar data. The paper's ``strength`` is 0.5 for new classes and 5 for covariate shift; ``share`` is
    the weight of that term against the cross-entropy (Rubinstein et al. 2024).
    """

    def __init__(self, *, strength: float = 0.5, share: float = 0.5, rng: Seed = 0) -> None:
        if strength < 0:
            raise OptionError(f"strength must not be negative, but is {strength}.")
        self.strength = strength
        self.share = check_fraction("share", share)
        self._rng = np.random.default_rng(rng)

    def __call__(self, outputs: Tensor, labels: Tensor) -> Tensor:
        _check(outputs, len(labels))
        if len(outputs) < 2:
            raise OptionError("Diversification needs at least two members.")
        pair = outputs[self._rng.choice(len(outputs), 2, replace=False).tolist()]
        hardness = F.cross_entropy(pair.detach().mean(0), labels, reduction="none")
        weights = (
            hardness / hardness.mean().clamp(min=0.01) ** 2
        )  # Without the floor they explode as the loss vanishes.
        p, q = pair.softmax(-1)[:, torch.arange(len(labels)), pair[0].argmax(-1)]
        agreement = -torch.log(p * (1 - q) + q * (1 - p) + 1e-9)
        return (1 - self.share) * member_loss(pair, labels) + self.share * self.strength * (weights * agreement).mean()


def distillation_loss(student: Tensor, teachers: Tensor, *, temperature: float = 2.0) -> Tensor:
    """T² KL(the members' mean probabilities ‖ the student's), all at temperature T (Hinton et al. 2015).

    ``student`` is (batch, classes) logits and ``teachers`` (members, batch, classes). It needs no labels, and the
    student learns the ensemble's prediction only near the inputs that it is shown. It keeps no disagreement.
    """
    _check(teachers, len(student))
    if temperature <= 0 or student.shape != teachers.shape[1:]:
        raise InputError("The temperature must be positive, and the student's logits shaped like one member's.")
    mean = (teachers.detach() / temperature).log_softmax(-1).logsumexp(0) - math.log(len(teachers))
    return temperature**2 * (mean.exp() * (mean - (student / temperature).log_softmax(-1))).sum(-1).mean()


def _check(outputs: Tensor, rows: int, least_axes: int = 3) -> None:
    if outputs.ndim < least_axes or outputs.shape[1] != rows:
        raise InputError(f"An ensemble's output must be (members, {rows} rows, ...), not {tuple(outputs.shape)}.")
