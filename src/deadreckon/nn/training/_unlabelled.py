"""Training with unlabelled rows beside the labelled ones."""

import copy
import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class MeanTeacher(nn.Module):
    """A moving average of the student's weights, which the student learns to agree with. Tarvainen, Valpola 2017.

    Give ``teacher`` and the student their own augmentations of the same rows, call ``update`` after each step, and
    evaluate ``teacher``. It keeps its own batch-norm statistics, so run it in training mode while you train.
    """

    steps: Tensor

    def __init__(self, student: nn.Module, *, decay: float = 0.99, weight: float = 100.0, ramp: int = 1000) -> None:
        super().__init__()
        self.teacher = copy.deepcopy(student).requires_grad_(False)
        self.decay = decay
        self.weight = weight
        self.ramp = ramp
        self.register_buffer("steps", torch.tensor(0))

    def forward(self, student_logits: Tensor, teacher_logits: Tensor) -> Tensor:
        """The consistency loss, whose weight rises over ``ramp`` steps."""
        remaining = max(0.0, 1 - int(self.steps) / self.ramp) if self.ramp else 0.0
        gap = F.mse_loss(student_logits.softmax(1), teacher_logits.detach().softmax(1))
        return self.weight * math.exp(-5 * remaining**2) * gap

    @torch.no_grad()
    def update(self, student: nn.Module) -> None:
        self.steps += 1
        kept = min(1 - 1 / (int(self.steps) + 1), self.decay)
        for own, learned in zip(self.teacher.parameters(), student.parameters(), strict=True):
            own.lerp_(learned, 1 - kept)


class ShrinkMatch(nn.Module):
    """FixMatch's loss, and for unsure rows a loss among the classes that the top one clearly beats. Yang et al. 2023.

    ``auxiliary`` are the strong view's logits from a separate head. With two classes, unsure rows add nothing.
    """

    sure_share: Tensor

    def __init__(self, *, threshold: float = 0.95, momentum: float = 0.999) -> None:
        super().__init__()
        self.threshold = threshold
        self.momentum = momentum
        self.register_buffer("sure_share", torch.tensor(math.nan))

    def forward(self, weak: Tensor, strong: Tensor, auxiliary: Tensor) -> Tensor:
        probs = weak.detach().softmax(1)
        ranked, order = probs.sort(1, descending=True)
        top = ranked[:, :1]
        sure = ranked[:, 0] >= self.threshold
        if self.training:
            share = sure.to(self.sure_share).mean()
            self.sure_share = share if self.sure_share.isnan() else share.lerp(self.sure_share, self.momentum)
        kept = top / (top + ranked.flip(1).cumsum(1).flip(1)) >= self.threshold
        kept[:, 0] = True
        shrunk = -auxiliary.gather(1, order).masked_fill(~kept, -torch.inf).log_softmax(1)[:, 0]
        unsure = self.sure_share.nan_to_num() * top[:, 0] * shrunk
        return torch.where(sure, F.cross_entropy(strong, probs, reduction="none"), unsure).mean()


class SCONE(nn.Module):
    """Fine-tunes a classifier to call wild rows novel, while labelled rows stay familiar and right. Bai et al. 2023.

    Give its two parameters to the optimiser, and call ``update`` on the labelled rows after each epoch.
    ``starting_loss`` is the classifier's cross-entropy before this training, which may at most double.
    """

    multipliers: Tensor
    penalties: Tensor

    def __init__(self, starting_loss: float, *, margin: float = -10.0, false_alarms: float = 0.05) -> None:
        super().__init__()
        self.starting_loss = starting_loss
        self.margin = margin
        self.false_alarms = false_alarms
        self.slope = nn.Parameter(torch.tensor(-1.0))
        self.offset = nn.Parameter(torch.tensor(0.0))
        self.register_buffer("multipliers", torch.zeros(2))
        self.register_buffer("penalties", torch.ones(2))

    def forward(self, logits: Tensor, labels: Tensor, wild_logits: Tensor) -> Tensor:
        familiar = torch.sigmoid(-self.novelty(wild_logits - self.margin)).mean()
        shifted = (self.multipliers + self.penalties * self._violations(logits, labels)).relu()
        return familiar + ((shifted.square() - self.multipliers.square()) / (2 * self.penalties)).sum()

    def novelty(self, logits: Tensor) -> Tensor:
        """Positive for rows that it takes to be novel."""
        return self.slope * logits.logsumexp(1) + self.offset

    @torch.no_grad()
    def update(self, logits: Tensor, labels: Tensor) -> None:
        violations = self._violations(logits, labels)
        self.multipliers += torch.maximum(violations, -self.multipliers / self.penalties)
        self.penalties *= torch.where(violations > 0, 1.5, 1.0)

    def _violations(self, logits: Tensor, labels: Tensor) -> Tensor:
        alarms = torch.sigmoid(self.novelty(logits)).mean()
        return torch.stack([alarms - self.false_alarms, F.cross_entropy(logits, labels) - 2 * self.starting_loss])
