"""LinEAS: end-to-end learning of activation steering (Rodriguez et al. 2025)."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn

from deadreckon._base import progress
from deadreckon._base.errors import MismatchError, OptionError
from deadreckon._base.fitted import Fitted
from deadreckon.nn.steering._activations import Model, blocks, edited, tokenised
from deadreckon.nn.tensors import evaluating


class LinEAS(Fitted):
    """Scales and shifts each unit of several layers, so that source texts get the activations of target texts.

    All the maps are trained together through the frozen model, on the gap between the two sorted samples of each unit.

    Args:
        layers: the names of the modules to steer. By default, every normalisation layer inside a block.
        sparsity: the weight of an L1 penalty, which leaves more units as they were.
    """

    def __init__(
        self, *, layers: Sequence[str] | None = None, steps: int = 1000, rate: float = 1e-3, sparsity: float = 0.0
    ) -> None:
        if steps < 1 or not rate > 0 or not sparsity >= 0:
            raise OptionError("steps and rate must be above 0, and sparsity at least 0.")
        self.layers = layers
        self.steps = steps
        self.rate = rate
        self.sparsity = sparsity

    def fit(self, model: Model, source: Sequence[str], target: Sequence[str]) -> Self:
        """``model`` is a network and its tokeniser. The texts need not be paired, and about 32 of each are enough."""
        if len(source) != len(target):
            raise MismatchError(f"Give as many source texts as target texts, not {len(source)} and {len(target)}.")
        network = model[0]
        inputs = tokenised(model, source)
        self.maps_: dict[str, Tensor] = {}
        """For each layer, (2, width): the scale less 1, and the shift."""
        with evaluating(network):
            wanted = self._sorted_means(network, tokenised(model, target), self.layers or _norms(network))
            self.maps_ = {name: own.new_zeros(2, own.shape[1]).requires_grad_() for name, own in wanted.items()}
            maps = list(self.maps_.values())
            optimiser = torch.optim.Adam(maps, self.rate)
            for _ in progress.track(range(self.steps), "Training the maps"):
                with torch.enable_grad(), self.steering(network):
                    reached = self._sorted_means(network, inputs, list(wanted))
                    loss = torch.stack([(reached[name] - wanted[name]).square().mean() for name in wanted]).sum()
                    optimiser.zero_grad()
                    loss.backward(inputs=maps)
                optimiser.step()
                for own in maps:
                    own.copy_(nn.functional.softshrink(own, self.rate * self.sparsity))
        self.maps_ = {name: own.detach() for name, own in self.maps_.items()}
        return self

    def steering(self, network: nn.Module, strength: float = 1.0) -> AbstractContextManager[None]:
        """A strength of 0 changes nothing, and 1 is the whole map."""

        def moved(own: Tensor, z: Tensor) -> Tensor:
            return z + strength * (own[0].to(z) * z + own[1].to(z))

        return edited(network, {name: partial(moved, own) for name, own in self.maps_.items()})

    def _sorted_means(self, network: nn.Module, inputs: dict[str, Tensor], layers: Sequence[str]) -> dict[str, Tensor]:
        """Each layer's (texts, width) means over the real tokens, with every column sorted."""
        mask = inputs["attention_mask"][..., None]
        means = {}

        def note(name: str, z: Tensor) -> Tensor:
            means[name] = ((z.float() * mask).sum(dim=1) / mask.sum(dim=1)).sort(dim=0).values
            return z

        with edited(network, {name: partial(note, name) for name in layers}):
            network.get_submodule(str(network.base_model_prefix))(**inputs, use_cache=False)
        return means


def _norms(network: nn.Module) -> list[str]:
    return [
        f"{block}.{name}"
        for block in blocks(network)
        for name, layer in network.get_submodule(block).named_children()
        if "Norm" in type(layer).__name__
    ]
