"""How far a model agrees with a copy that was adapted to the inputs. It needs no labels and no source data."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from deadreckon._base import progress
from deadreckon._base.errors import InputError, OptionError, UnsupportedError
from deadreckon._numerics.arrays import Seed
from deadreckon.nn.adaptation._augment import augmented
from deadreckon.nn.adaptation._learners import descend, entropy
from deadreckon.nn.adaptation._online import check_logits, frozen_copy
from deadreckon.nn.adaptation._statistics import batch_norms
from deadreckon.nn.tensors import head_name, run, torch_seed

BATCH = 64
DROPOUT = 0.5
DROPOUT_SAMPLES = 10


@dataclass(frozen=True)
class SourceFreeAgreement:
    """Three shares of agreeing rows. They fall as a shift grows, but they are not the model's accuracy."""

    plain: float
    """Agreement with the adapted copy. It stays high, since the copy keeps many of the model's errors."""
    adversarial: float
    """Agreement when the copy's input is pushed the way that changes its answer most."""
    adaptive: float
    """The same with a longer push for rows on which the copy is unsure, or far from the model."""


def source_free_agreement(
    model: nn.Module, inputs: Tensor, *, epochs: int = 5, rate: float = 1e-3, radius: float = 1.0, rng: Seed = 0
) -> SourceFreeAgreement:
    """Adapt a copy of a classifier to the inputs, its head frozen, and count where the two agree.

    The copy learns to be confident, to use all classes evenly, and to answer a strongly changed view as it does a
    weakly changed one. So it assumes even classes; and with no epochs, ``plain`` is 1 whatever the truth. ``radius``
    is the length of the push on each input. Lee, Woo, Moon, Lee 2023; this variant has equal weights on the three
    losses, and its adaptive radius takes its uncertainty from dropout on the head's inputs.

    >>> model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Linear(8, 3))
    >>> source_free_agreement(model, torch.eye(4), epochs=0).plain
    1.0
    """
    if (
        not isinstance(inputs, Tensor)
        or not inputs.is_floating_point()
        or len(inputs) < 2
        or not inputs.isfinite().all()
    ):
        raise InputError("inputs must be one tensor of finite floats, with many rows.")
    if epochs < 0 or not radius >= 0 or not rate >= 0:
        raise OptionError("epochs, rate and radius must be 0 or more.")
    generator = torch.Generator().manual_seed(torch_seed(rng))
    with torch.inference_mode(False), torch.enable_grad():
        copy = frozen_copy(model)
        device = next(copy.parameters()).device
        batches = [batch.detach().to(device, copy=True) for batch in inputs.split(BATCH)]
        before = [check_logits(run(copy, batch)) for batch in batches]
        _train(copy, torch.cat(batches), epochs, rate, generator)
        spread = float(inputs.std())
        agreeing = []
        for x, original in zip(batches, before, strict=True):
            adapted = run(copy, x)
            direction = radius * _worst_direction(copy, x, generator)
            factors = spread * radius_factors(original, adapted, _with_dropout(copy, x, generator))
            pushed = (run(copy, x + push) for push in (direction, factors.view(-1, *[1] * (x.ndim - 1)) * direction))
            agreeing.append(torch.stack([adapted, *pushed]).argmax(dim=2) == original.argmax(dim=1))
    return SourceFreeAgreement(*torch.cat(agreeing, dim=1).double().mean(dim=1).tolist())


def radius_factors(original: Tensor, adapted: Tensor, sampled: Tensor) -> Tensor:
    """The log of the classes, times the Jensen-Shannon divergence, times the spread of the top class under dropout."""
    top = adapted.argmax(dim=1)
    uncertainty = sampled.softmax(dim=2)[:, torch.arange(len(top)), top].std(dim=0)
    middle = torch.logaddexp(original.log_softmax(dim=1), adapted.log_softmax(dim=1))
    divergence = (entropy(middle) - (entropy(original) + entropy(adapted)) / 2).clamp(min=0)
    return math.log(adapted.shape[1]) * divergence * uncertainty


def _with_dropout(model: nn.Module, x: Tensor, generator: torch.Generator) -> Tensor:
    """(samples, rows, classes) logits."""

    def drop(_: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
        kept = torch.rand(inputs[0].shape, generator=generator) >= DROPOUT
        return inputs[0] * kept.to(x) / (1 - DROPOUT)

    with model.get_submodule(head_name(model)).register_forward_pre_hook(drop):
        return torch.stack([run(model, x) for _ in range(DROPOUT_SAMPLES)])


def _train(model: nn.Module, inputs: Tensor, epochs: int, rate: float, generator: torch.Generator) -> None:
    model.requires_grad_().get_submodule(head_name(model)).requires_grad_(False)
    if not (free := [p for p in model.parameters() if p.requires_grad]):
        raise UnsupportedError("The model is only a head, so there is nothing to adapt. Use dr.audit.")
    optimiser = torch.optim.SGD(free, rate, momentum=0.9)
    for _ in progress.track(range(epochs), "Adapting a copy"):
        for rows in torch.randperm(len(inputs), generator=generator).tensor_split(max(1, len(inputs) // BATCH)):
            for layer in batch_norms(model):
                layer.train()
            weak, strong = run(model, torch.cat([augmented(inputs[rows], generator, size) for size in (0.2, 1)])).chunk(
                2
            )
            variety = entropy(weak.log_softmax(dim=1).logsumexp(dim=0))
            descend(optimiser, entropy(weak).mean() - variety + cross_entropy(strong, weak.argmax(dim=1)))
    model.eval().requires_grad_(False)


def _worst_direction(model: nn.Module, x: Tensor, generator: torch.Generator) -> Tensor:
    """One power step from a small random push, since the gradient is zero at no push."""

    def unit(values: Tensor) -> Tensor:
        return normalize(values.flatten(1), eps=1e-30).view_as(x)

    push = (1e-2 * unit(torch.randn(x.shape, generator=generator).to(x))).requires_grad_()
    loss = cross_entropy(run(model, x + push).double(), run(model, x).double().softmax(dim=1), reduction="sum")
    return unit(torch.autograd.grad(loss, push)[0].double()).to(x)
