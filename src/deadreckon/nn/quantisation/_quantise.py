"""A copy of a model with rounded weights and activations."""

import copy
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from deadreckon._base import progress
from deadreckon._base.errors import MissingError, OptionError, UnsupportedError, listing
from deadreckon._numerics.arrays import Seed
from deadreckon.nn.quantisation._layers import Bits, Nearest, OutlierSuppression, ResQ, RotatedSmooth, rounded
from deadreckon.nn.tensors import CONVOLUTIONS, as_batches, evaluating, head_name, run, seeded, swap

LAYERS = {"nearest": Nearest, "outlier_suppression": OutlierSuppression, "rotation": RotatedSmooth, "resq": ResQ}
CALIBRATED = ("outlier_suppression", "resq")


def quantise(
    model: nn.Module,
    batches: Iterable[Any] | None = None,
    *,
    weight_bits: int = 8,
    activation_bits: int | None = None,
    method: str = "nearest",
    head: str | None = None,
    rng: Seed = 0,
) -> nn.Module:
    """A copy of the model in which every linear layer and convolution but the head is rounded.

    Convolutions get rounded weights only. The methods are for the outliers in linear layers' activations.

    Args:
        batches: unlabelled inputs like the target's, for ``outlier_suppression`` and ``resq``. A few thousand tokens
            are enough, and all are held in memory.
        activation_bits: by default, activations are not rounded.
        method: ``nearest``, ``outlier_suppression``, ``rotation`` or ``resq``.

    >>> import torch
    >>> model = torch.nn.Sequential(torch.nn.Linear(3, 1), torch.nn.Linear(1, 2))
    >>> model[0].weight.data = torch.tensor([[0.9, -0.4, 0.1]])
    >>> quantise(model, weight_bits=3)[0].weight
    tensor([[ 0.9000, -0.3000,  0.0000]])
    """
    if method not in LAYERS:
        raise OptionError(f"There is no method {method!r}. Choose from {listing(LAYERS)}.")
    if weight_bits < 2 or (activation_bits is not None and activation_bits < 2):
        raise OptionError("Symmetric rounding needs at least 2 bits.")
    if method in CALIBRATED and batches is None:
        raise MissingError(f"{method} needs some batches of unlabelled inputs.")
    model = copy.deepcopy(model)
    last = model.get_submodule(head_name(model, head))
    # PyTorch's own attention reads its projections' weights without calling them, so those keep their class.
    fused = nn.MultiheadAttention, nn.TransformerEncoderLayer
    read_directly = {child for m in model.modules() if isinstance(m, fused) for child in m.modules()}
    layers = [m for m in model.modules() if isinstance(m, (nn.Linear, *CONVOLUTIONS)) and m is not last]
    linear = [layer for layer in layers if isinstance(layer, nn.Linear) and layer not in read_directly]
    if not layers or (not linear and (method != "nearest" or activation_bits is not None)):
        raise UnsupportedError("Besides its head, the model has no layer that these settings apply to.")
    inputs = _inputs(model, linear, as_batches(batches)) if method in CALIBRATED and batches is not None else {}
    with seeded(rng), torch.no_grad():
        for layer in progress.track(layers, "Quantising"):
            if isinstance(layer, nn.Linear) and layer in linear and (method not in CALIBRATED or layer in inputs):
                swap(model, layer, LAYERS[method](layer, Bits(weight_bits, activation_bits), inputs.pop(layer, None)))
            else:
                layer.weight = nn.Parameter(rounded(layer.weight.flatten(1), weight_bits).view_as(layer.weight))
    return model


def tokens_of(values: Tensor, batch: Any) -> Tensor:
    """(tokens, channels) without the padding."""
    mask = batch.get("attention_mask") if isinstance(batch, Mapping) else None
    if mask is not None and values.shape[:2] == mask.shape and values.ndim == 3:
        return values[mask.bool()]
    return values.reshape(-1, values.shape[-1])


def _inputs(model: nn.Module, layers: list[nn.Linear], batches: list[Any]) -> dict[nn.Module, Tensor]:
    seen: dict[nn.Module, list[Tensor]] = {}

    def keep(batch: Any, layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        seen.setdefault(layer, []).append(tokens_of(arguments[0], batch).clone())

    for batch in batches:
        with ExitStack() as hooks, evaluating(model):
            for layer in layers:
                hooks.enter_context(layer.register_forward_pre_hook(partial(keep, batch)))
            run(model, batch)
    return {layer: torch.cat(parts) for layer, parts in seen.items()}
