"""Tune a quantised model's norm layers until each block's output has the statistics that it had."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from deadreckon._base import progress
from deadreckon._base.errors import OptionError, TooFewError, UnsupportedError, listing
from deadreckon.nn.quantisation._quantise import tokens_of
from deadreckon.nn.tensors import as_batches, evaluating, run

RATES = (1e-5, 1e-4, 1e-3)


def tweak_norms(
    quantised: nn.Module,
    original: nn.Module,
    batches: Iterable[Any],
    *,
    blocks: Sequence[str],
    rates: Sequence[float] = RATES,
) -> nn.Module:
    """A copy of ``quantised`` whose norms' gains and biases are tuned, block by block, in one pass of Adam.

    The loss is the gap in each channel's mean and variance, and the rate rises with depth (Li et al. 2024). The last
    quarter of the batches chooses the rate, by the squared error of the model's output. No tuning is a candidate too.

    Args:
        batches: at least two batches of unlabelled inputs.
        blocks: the names of the model's blocks, in order.
    """
    batches = as_batches(batches)
    if len(batches) < 2:
        raise TooFewError("Norm tweaking needs at least two batches: some to tune on, and some to choose the rate.")
    if missing := [name for name in blocks if name not in dict(quantised.named_modules())]:
        raise OptionError(f"The model has no block {listing(missing)}.")
    if not any(_norm_parameters(quantised.get_submodule(name)) for name in blocks):
        raise UnsupportedError("Those blocks hold no norm layer with a gain or a bias.")
    held = max(1, len(batches) // 4)
    tuning = batches[:-held]
    judging = batches[-held:]
    with evaluating(original):
        goals = {name: [_moments(original, name, batch) for batch in tuning] for name in blocks}
        exact = [run(original, batch) for batch in judging]

    def error(model: nn.Module) -> float:
        with evaluating(model):
            return sum(float((run(model, b) - out).square().sum()) for b, out in zip(judging, exact, strict=True))

    best = copy.deepcopy(quantised)
    for rate in progress.track(rates, "Tweaking the norms"):
        best = min(best, _tuned(quantised, goals, tuning, rate), key=error)
    return best


def _tuned(quantised: nn.Module, goals: dict[str, list[Tensor]], batches: list[Any], rate: float) -> nn.Module:
    model = copy.deepcopy(quantised)
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    with evaluating(model), torch.enable_grad():
        for depth, (name, moments) in enumerate(goals.items()):
            model.requires_grad_(False)
            if not (parameters := [p.requires_grad_() for p in _norm_parameters(model.get_submodule(name))]):
                continue
            optimiser = torch.optim.Adam(parameters, rate * (1 + depth / len(goals)))
            for batch, goal in zip(batches, moments, strict=True):
                (_moments(model, name, batch) - goal).abs().sum(0).mean().backward()
                optimiser.step()
                optimiser.zero_grad()
    model.requires_grad_(False)
    for parameter in trainable:
        parameter.requires_grad_()
    return model


def _norm_parameters(block: nn.Module) -> list[nn.Parameter]:
    return [p for layer in block.modules() if "Norm" in type(layer).__name__ for p in layer.parameters(recurse=False)]


class _Reached(Exception):
    """Carries a block's output, so that the layers after it need not run."""


def _moments(model: nn.Module, block: str, batch: Any) -> Tensor:
    """(2, channels) means and variances of the block's output."""

    def stop(_: nn.Module, __: Any, output: Any) -> None:
        raise _Reached(output if isinstance(output, Tensor) else output[0])

    try:
        with model.get_submodule(block).register_forward_hook(stop):
            run(model, batch)
    except _Reached as reached:
        output = reached.args[0]
        tokens = tokens_of(output.movedim(1, -1) if output.ndim == 4 else output, batch)
        return torch.stack([tokens.mean(0), tokens.var(0, correction=0)])
    raise OptionError(f"The block {block!r} is never run.")
