"""Reaching into a module without disturbing it: its tensors, its head, its mode and the random state."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from deadreckon._base.errors import MismatchError, MissingError, OptionError, UnsupportedError, listing
from deadreckon._numerics.arrays import Seed

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
BatchNorm = nn.modules.batchnorm._BatchNorm


def tensors(model: nn.Module) -> dict[str, Tensor]:
    """Parameters and buffers by name. A tied tensor appears once."""
    return dict(model.named_parameters()) | dict(model.named_buffers())


def assign(tensor: Tensor, values: Tensor) -> None:
    """Give a tensor other values, of any shape. It stays the same object, so ties to it hold."""
    tensor.grad = None
    tensor.data = values.detach().to(tensor).clone(memory_format=torch.contiguous_format)


def check_alike(models: list[nn.Module]) -> None:
    """Refuse models whose tensors differ in name or shape."""
    if not models:
        raise MissingError("There are no models. Give at least one.")
    first, *others = ({name: t.shape for name, t in tensors(model).items()} for model in models)
    for at, shapes in enumerate(others, 1):
        if odd := [name for name in first | shapes if first.get(name) != shapes.get(name)]:
            raise MismatchError(f"Models 0 and {at} differ in {listing(odd, 3)}. They must share one architecture.")


def describe(model: nn.Module, name: str) -> str:
    return f"{name!r} ({type(model.get_submodule(name)).__name__})"


def head_name(model: nn.Module, head: str | None = None) -> str:
    """The name of the output layer: the one given, or else the last linear layer or convolution."""
    layers = {name: m for name, m in model.named_modules() if isinstance(m, (nn.Linear, *CONVOLUTIONS))}
    if head is not None and head not in dict(model.named_modules()):
        raise OptionError(f"The model has no layer {head!r}. Its last layers are {listing(list(layers)[-3:])}.")
    if head is None and not layers:
        raise UnsupportedError(
            "The model has no linear layer or convolution to serve as its head. Name one with head=."
        )
    return list(layers)[-1] if head is None else head


def swap(model: nn.Module, old: nn.Module, new: nn.Module) -> nn.Module:
    """Put ``new`` wherever the model holds ``old``, and return the model."""
    new.train(old.training)
    for name in [name for name, layer in model.named_modules(remove_duplicate=False) if layer is old and name]:
        parent, _, child = name.rpartition(".")
        setattr(model.get_submodule(parent), child, new)
    return new if model is old else model


def output_of(result: Any) -> Tensor:
    """The tensor that a plain, timm or transformers model returns."""
    if isinstance(result, Tensor):
        return result
    for key in ("logits", "last_hidden_state"):
        if isinstance(result, Mapping) and key in result:
            return result[key]
    raise UnsupportedError(f"The model returns a {type(result).__name__}. Wrap it so that it returns one tensor.")


def as_batches(inputs: Iterable[Any]) -> list[Any]:
    """Batches that can be read many times. One tensor or mapping is one batch, and a loader's labels are dropped."""
    if isinstance(inputs, Tensor | Mapping):
        return [inputs]
    if not (batches := [batch[0] if isinstance(batch, list | tuple) else batch for batch in inputs]):
        raise MissingError("There are no batches. Give some batches of training inputs.")
    return batches


def run(model: nn.Module, inputs: Any) -> Tensor:
    """The model's output on a tensor, or on a mapping of keyword arguments such as a tokeniser returns."""
    return output_of(model(**inputs) if isinstance(inputs, Mapping) else model(inputs))


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode without gradients. Every layer gets its own mode back."""
    modes = {layer: layer.training for layer in model.modules()}
    try:
        model.eval()
        with torch.no_grad():
            yield
    finally:
        for layer, mode in modes.items():
            layer.training = mode


def torch_seed(rng: Seed) -> int:
    """A seed for one of PyTorch's generators."""
    return int(np.random.default_rng(rng).integers(2**62))


@contextmanager
def seeded(rng: Seed) -> Iterator[None]:
    """Seed PyTorch's draws on the CPU, and put its global state back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(torch_seed(rng))
        yield
