"""Weighted means of weights. They work between fine-tunings of one model, or after ``rebasin``."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from deadreckon._base.errors import InputError, OptionError, check_fraction
from deadreckon.nn._ensemble import stored
from deadreckon.nn.tensors import as_batches, check_alike, evaluating, tensors
from deadreckon.nn.weights._statistics import refresh_batch_norm, renormalise


@torch.no_grad()
def blend(models: Sequence[nn.Module], shares: Sequence[float]) -> nn.Module:
    check_alike(list(models))
    merged = copy.deepcopy(models[0])
    sources = [tensors(model) for model in models]
    for name, tensor in stored(merged).items():
        if tensor.is_floating_point():
            tensor.copy_(torch.stack([s * own[name].double() for s, own in zip(shares, sources, strict=True)]).sum(0))
    return merged


def soup(models: Sequence[nn.Module], *, inputs: Iterable[Any] | None = None) -> nn.Module:
    """The mean of models fine-tuned from the same weights (Wortsman et al. 2022).

    ``inputs`` are batches of training inputs, on which batch-norm statistics are measured again. Without them the
    statistics are averaged too, which is rougher.
    """
    merged = blend(models, [1 / len(models) for _ in models])
    if inputs is not None:
        refresh_batch_norm(merged, as_batches(inputs))
    return merged


def greedy_soup(
    models: Sequence[nn.Module], score: Callable[[nn.Module], float], *, inputs: Iterable[Any] | None = None
) -> nn.Module:
    """A soup that starts with the best model, and takes each next best only if that raises its score.

    ``score`` gives a model's quality on validation data, higher being better. The result's ``ingredients_`` are
    positions in ``models``. Its score is at least the best model's, and so is optimistic (Wortsman et al. 2022).
    """
    check_alike(list(models))
    batches = None if inputs is None else as_batches(inputs)
    scores = [judged(score, model) for model in models]
    first, *rest = sorted(range(len(models)), key=lambda at: -scores[at])
    kept = [first]
    best = copy.deepcopy(models[first])
    top = scores[first]
    for at in rest:
        trial = soup([models[i] for i in (*kept, at)], inputs=batches)
        if (value := judged(score, trial)) > top:
            kept = [*kept, at]
            best = trial
            top = value
    best.ingredients_ = tuple(kept)  # type: ignore[assignment]
    return best


def judged(function: Callable[[nn.Module], float], model: nn.Module) -> float:
    with evaluating(model):
        value = float(function(model))
    if math.isnan(value):
        raise InputError("The function that judges a model returned NaN. Check the model's weights and the data.")
    return value


def interpolate(a: nn.Module, b: nn.Module, *, t: float = 0.5, inputs: Iterable[Any] | None = None) -> nn.Module:
    """The model with weights (1 - t) a + t b. From a zero-shot model to its fine-tuning, this is WiSE-FT.

    Averaging shrinks activations. Given batches of training ``inputs``, each hidden unit is set back to the mean and
    spread that lie between its two parents' (REPAIR, Jordan et al. 2023); with batch norm, the statistics are
    measured again instead.
    """
    if not 0 <= t <= 1:
        raise OptionError(f"t must lie from 0 to 1, not {t}.")
    merged = blend([a, b], [1 - t, t])
    if inputs is not None:
        batches = as_batches(inputs)
        if not refresh_batch_norm(merged, batches):
            renormalise(merged, a, b, t, batches)
    return merged


def ema(model: nn.Module, *, decay: float = 0.999) -> AveragedModel:
    """A moving average of a model in training. Call its ``update_parameters(model)`` after each optimiser step.

    It starts as a plain mean, so the first weights fade quickly (Tarvainen and Valpola 2017). Batch-norm statistics are
    averaged too. The averaged model itself is ``.module``.
    """
    return AveragedModel(model, avg_fn=partial(_moved, check_fraction("decay", decay)), use_buffers=True)


def _moved(decay: float, average: Tensor, latest: Tensor, count: Tensor | int) -> Tensor:
    return average.lerp(latest, max(1 - decay, 1 / (int(count) + 1))) if average.is_floating_point() else latest
