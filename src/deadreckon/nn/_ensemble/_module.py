"""One network whose private tensors have a leading axis of members."""

import copy
import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from safetensors.torch import save as serialise
from torch import Tensor, nn
from torch.func import functional_call, vmap

from deadreckon._base.errors import OptionError, UnsupportedError
from deadreckon.io import PathLike, atomic
from deadreckon.nn._channels import output_axis
from deadreckon.nn._ensemble._grouped import group, ungroup
from deadreckon.nn.tensors import assign, describe, output_of, tensors

HEADER = "deadreckon.ensemble"
FORMAT_VERSION = 1


class Ensemble(nn.Module):
    """What ``ensemble`` returns. Call it as you would the model; the output is (members, batch, ...).

    Attributes:
        members: how many there are.
        private: the names of the tensors of which each member has its own. All others are shared.
    """

    def __init__(
        self, network: nn.Module, private: Iterable[str], members: int, recipe: Mapping[str, Any], batched: bool = True
    ) -> None:
        super().__init__()
        for name, layer in network.named_modules():
            if batched and isinstance(layer, nn.RNNBase):
                raise UnsupportedError(f"The layer {describe(network, name)} cannot run batched. Pass batched=False.")
            # A draw made in place cannot differ between members while its input is still shared by them.
            if isinstance(layer, nn.Dropout):
                layer.inplace = False
            if _draws_in_place(layer) and _own_input not in layer._forward_pre_hooks.values():
                layer.register_forward_pre_hook(_own_input)
        self.network = network
        self.private = tuple(private)
        self.members = members
        self.batched = batched
        self.training = network.training
        self._recipe = dict(recipe)
        self._axis = self._group() if batched and recipe.get("method") == "packed" else None

    def _group(self) -> int | None:
        """Lay packed members side by side where the forward pass allows it, and give the axis they come out on."""
        axis = output_axis(self.member(0))
        return axis if axis is not None and group(self.network) else None

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        if self._axis is not None:
            return (
                self.network(*args, **kwargs)
                .unflatten(self._axis, (self.members, -1))
                .movedim(1 if self._axis > 0 else -2, 0)
            )

        def member(own: dict[str, Tensor]) -> Tensor:
            return output_of(functional_call(self.network, own, args, kwargs))

        held = tensors(self.network)
        stacks = {name: held[name] for name in self.private}
        with _plain_attention():
            if not self.batched:
                return torch.stack([member({k: v[m] for k, v in stacks.items()}) for m in range(self.members)])
            try:
                return vmap(member, randomness="different")(stacks)
            except RuntimeError as error:
                if "vmap" in str(error) or "Batching rule" in str(error):
                    error.add_note("This forward pass cannot run batched. Build the ensemble with batched=False.")
                raise

    def extra_repr(self) -> str:
        return f"members={self.members}" + "".join(f", {key}={value!r}" for key, value in self._recipe.items())

    def member(self, index: int) -> nn.Module:
        """A copy of one member, which is called like the original model."""
        if not -self.members <= index < self.members:
            raise OptionError(f"There is no member {index}: count from 0 to {self.members - 1}.")
        network = copy.deepcopy(self.network)
        ungroup(network)
        held = tensors(network)
        for name in self.private:
            assign(held[name], held[name][index])
        return network

    def save(self, path: PathLike) -> None:
        """Write the weights and the options to one safetensors file, for ``load_ensemble``."""
        about = {"format_version": FORMAT_VERSION, "members": self.members, "private": self.private}
        about |= {"recipe": self._recipe, "batched": self.batched}
        with atomic(path) as file:
            weights = {name: tensor.detach().cpu().contiguous() for name, tensor in stored(self.network).items()}
            file.write(serialise(weights, {HEADER: json.dumps(about)}))


def stored(network: nn.Module) -> dict[str, Tensor]:
    """The tensors that belong in a file: each once, without the buffers that a model rebuilds for itself."""
    kept = network.state_dict()
    return {name: tensor for name, tensor in tensors(network).items() if name in kept}


def _draws_in_place(layer: Any) -> bool:
    """Attention dropout, and the stochastic depth of timm, transformers and torchvision."""
    if isinstance(layer, nn.MultiheadAttention):
        return layer.dropout > 0
    return type(layer).__name__.endswith(("DropPath", "StochasticDepth"))


def _own_input(layer: nn.Module, args: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """Under ``vmap`` a random number has a member axis, so adding none of it gives the input one."""
    return (
        (args[0] + 0 * torch.rand((), device=args[0].device, dtype=args[0].dtype), *args[1:])
        if layer.training and args
        else args
    )


@contextmanager
def _plain_attention() -> Iterator[None]:
    """PyTorch's fused transformer layer skips its sublayers, and with them whatever makes the members differ."""
    fused = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with warnings.catch_warnings():
            # On a CPU the attention kernel runs once a member, which costs nothing extra.
            warnings.filterwarnings("ignore", "There is a performance drop")
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fused)
