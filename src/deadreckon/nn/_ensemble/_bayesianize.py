"""Training-Free Bayesianization of a trained LoRA."""

import copy
import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from deadreckon._base.errors import OptionError, UnsupportedError, check_fraction
from deadreckon._numerics.arrays import Seed
from deadreckon.nn._ensemble._module import Ensemble
from deadreckon.nn.tensors import as_batches, assign, evaluating, run, seeded

SIGMAS = (1e-5, 10.0)
BISECTIONS = 9


def bayesianize(
    model: nn.Module, anchors: Iterable[Any], *, members: int = 10, tolerance: float = 0.003, rng: Seed = 0
) -> Ensemble:
    """An ensemble of noisy copies of one trained LoRA classifier, with no further training (Shi et al. 2024).

    Each update B A gains Gaussian noise within the span of B. Its one scale, kept as ``sigma_``, is the largest at
    which the log loss on the model's own predictions changes by less than the share ``tolerance``.

    Args:
        model: ``ensemble(..., method="lora", members=1)`` after training, or a model with peft's LoRA layers.
        anchors: a few batches like the training data, as tensors, mappings or a loader. They need no labels.
    """
    check_fraction("tolerance", tolerance)
    if isinstance(model, Ensemble) and model.members > 1:
        raise OptionError("Bayesianization starts from one trained LoRA. Build it with members=1.")
    if members < 2:
        raise OptionError("Bayesianization needs at least two members.")
    batches = as_batches(anchors)
    network = model.member(0) if isinstance(model, Ensemble) else copy.deepcopy(model)
    with evaluating(network), seeded(rng):
        logits = torch.cat([run(network, batch) for batch in batches]).double()
        if logits.ndim < 2 or logits.shape[-1] < 2:
            raise UnsupportedError(
                "Bayesianization needs a logit for each of two classes or more, and the model gives one."
            )
        own = logits.log_softmax(-1).max(-1, keepdim=True)
        held = dict(network.named_parameters())
        noises = _noises(held, members)
        means = {name: held[name].detach().clone() for name in noises}
        recipe, batched = (model._recipe, model.batched) if isinstance(model, Ensemble) else ({}, True)
        result = Ensemble(network, noises, members, recipe, batched)

        def change(sigma: float) -> float:
            for name, noise in noises.items():
                assign(held[name], means[name] + sigma * noise)
            probs = torch.cat([run(result, batch) for batch in batches], dim=1).double().softmax(-1).mean(0)
            return abs(float(probs.gather(-1, own.indices).log().mean() / own.values.mean().clamp(max=-1e-12)) - 1)

        low, high = SIGMAS
        if change(high) < tolerance:
            raise UnsupportedError(
                "Noise in the LoRA layers leaves the output as it is. Unmerge and enable the adapter."
            )
        for _ in range(BISECTIONS):
            middle = math.sqrt(low * high)
            low, high = (middle, high) if change(middle) < tolerance else (low, middle)
        change(low)
    result.sigma_ = low  # type: ignore[assignment]
    return result.eval()


def _noises(held: dict[str, nn.Parameter], members: int) -> dict[str, Tensor]:
    """For each A, draws E' such that B E' = U E, where B = U diag(d) V' and E is standard normal."""
    noises = {}
    for name in (name for name in held if "lora_A" in name):
        down = held[name]
        up = held[name.replace("lora_A", "lora_B")].flatten(1).double()
        if up.any():
            _, values, right = torch.linalg.svd(up, full_matrices=False)
            draws = torch.randn(members, len(values), down[0].numel()).to(up)
            noises[name] = ((right.T / (values + 1e-6)) @ draws).reshape(members, *down.shape).to(down)
    if not noises:
        raise UnsupportedError(
            "The model has no trained LoRA layer. Train ensemble(model, method='lora', members=1) first."
        )
    return noises
