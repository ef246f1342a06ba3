"""Features from inside a network, as one vector a row."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.ao.nn import quantized

from deadreckon._base.errors import OptionError, listing
from deadreckon._numerics.arrays import Array
from deadreckon.nn.tensors import CONVOLUTIONS

QUANTISED = (quantized.Linear, quantized.Conv1d, quantized.Conv2d, quantized.Conv3d)


class Taps:
    """After a forward pass, ``take`` gives the named layers' outputs, and the input of the last linear layer run."""

    def __init__(self, model: nn.Module, layers: Sequence[str]) -> None:
        names = [name for name, _ in model.named_modules() if name]
        for name in layers:
            if name not in names:
                close = get_close_matches(name, names, 4) or [other for other in names if other.count(".") < 1]
                raise OptionError(f"The model has no layer {name!r}. It has {listing(close, 12)}.")
        self.model = model
        self.layers = tuple(layers)
        self.mask: Tensor | None = None
        """Which tokens of the current batch are not padding."""
        self._seen: dict[str, Tensor] = {}
        self._last: tuple[nn.Module, Tensor] | None = None

    @contextmanager
    def attached(self) -> Iterator["Taps"]:
        with ExitStack() as hooks:
            for layer in self.model.modules():
                if isinstance(layer, (nn.Linear, *CONVOLUTIONS, *QUANTISED)):
                    hooks.enter_context(layer.register_forward_pre_hook(self._entering))
            for name in self.layers:
                hooks.enter_context(self.model.get_submodule(name).register_forward_hook(partial(self._leaving, name)))
            yield self

    def take(self, *, penultimate: bool) -> dict[str, Tensor]:
        if idle := [name for name in self.layers if f"layer:{name}" not in self._seen]:
            raise OptionError(f"The layer {listing(idle)} is never called. Name one of the layers inside it.")
        found = self._seen
        last = self._last
        self._seen = {}
        self._last = None
        if penultimate and last is not None:
            found["embeddings"] = pooled(last[1], self.mask, last[0])
        return found

    def _entering(self, layer: nn.Module, inputs: tuple[Any, ...]) -> None:
        if inputs:
            self._last = layer, inputs[0]

    def _leaving(self, name: str, layer: nn.Module, _: Any, output: Any) -> None:
        while not isinstance(output, Tensor):
            output = next(iter(output.values())) if isinstance(output, Mapping) else output[0]
        # A copy, since a later in-place activation would change a view.
        self._seen[f"layer:{name}"] = pooled(output, self.mask, layer).clone()


def pooled(values: Tensor, mask: Tensor | None = None, layer: nn.Module | None = None) -> Tensor:
    """The mean over tokens, padding aside, or over the positions of a feature map."""
    if values.is_quantized:
        values = values.dequantize()
    if values.ndim <= 2:
        return values.reshape(len(values), -1)
    if values.ndim == 3 and mask is not None and mask.shape == values.shape[:2]:
        weights = mask[..., None].to(values.dtype)
        return (values * weights).sum(dim=1) / weights.sum(dim=1).clamp(min=1)
    tokens = values.ndim == 3 and not isinstance(layer, nn.Conv1d | nn.BatchNorm1d | quantized.Conv1d)
    channels_last = values.ndim == 4 and values.shape[1] == values.shape[2] < values.shape[3]
    return values.flatten(1, -2).mean(dim=1) if tokens or channels_last else values.flatten(2).mean(dim=2)


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    return {name: values.float().cpu().numpy() for name, values in tensors.items()}
