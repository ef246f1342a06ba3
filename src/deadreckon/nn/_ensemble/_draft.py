"""A copy of a model on its way to becoming an ensemble."""

import copy
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from deadreckon._base.errors import OptionError, UnsupportedError, listing
from deadreckon.nn._ensemble._layers import Adapted, WeightOf, is_adaptable
from deadreckon.nn.tensors import assign, describe, head_name, swap, tensors

PROJECTIONS = ("in_proj_weight", "q_proj_weight", "k_proj_weight", "v_proj_weight")


class Draft:
    def __init__(self, model: nn.Module, members: int, head: str | None) -> None:
        self.network = copy.deepcopy(model).cpu()
        self.members = members
        self._head = head
        self._private: dict[int, Tensor] = {}
        for name, layer in self.network.named_modules():
            if any(map(nn.parameter.is_lazy, layer.parameters(recurse=False))):
                raise UnsupportedError(
                    f"The layer {describe(model, name)} has no weights yet. Run the model once first."
                )

    @property
    def head(self) -> nn.Module:
        return self.network.get_submodule(head_name(self.network, self._head))

    def mark(self, stacks: Iterable[Tensor]) -> None:
        """Note tensors that already have an axis of members."""
        self._private |= {id(stack): stack for stack in stacks}

    def separate(self, module: nn.Module, redraw: bool) -> None:
        """Give each member its own copy of a module's trainable parameters, drawn anew if asked."""
        own = [p for p in module.parameters() if p.requires_grad]
        draws = []
        for _ in range(self.members):
            if redraw:
                _redraw(module)
            draws.append([p.detach().clone() for p in own])
        for parameter, values in zip(own, zip(*draws, strict=True), strict=True):
            assign(parameter, torch.stack(values))
        self.mark(own)

    def separate_head(self, head: nn.Module, redraw: bool) -> None:
        for name, parameter in list(head.named_parameters(recurse=False)):  # Unties it from a table of embeddings.
            setattr(head, name, nn.Parameter(parameter.detach().clone()))
        self.separate(head.requires_grad_(), redraw)

    def layers(self, patterns: Sequence[str] | None) -> dict[str, nn.Module]:
        """The layers to adapt: those at or under the names given, or all; never the head."""
        head = set(self.head.modules())
        body = {name: m for name, m in self.network.named_modules() if m not in head}
        weighted = {name: m for name, m in body.items() if _holds_a_matrix(m)}
        chosen = {} if patterns else weighted
        for pattern in patterns or ():
            found = {name: m for name, m in weighted.items() if fnmatchcase(f".{name}.", f"*.{pattern}.*")}
            if not found:
                raise OptionError(f"No layer before the head matches {pattern!r}. There are {listing(weighted)}.")
            chosen |= found
        if not chosen:
            raise UnsupportedError("The model has no linear layer or convolution before its head. Use method='deep'.")
        return chosen

    def adapt(self, layers: dict[str, nn.Module], make: Callable[[nn.Module], Adapted]) -> None:
        for name, layer in layers.items():
            if not (is_adaptable(layer) or isinstance(layer, nn.MultiheadAttention)):
                raise UnsupportedError(
                    f"The layer {describe(self.network, name)} cannot be adapted. "
                    "Name the layers that should be with layers=[...], or use method='deep'."
                )
        for layer in layers.values():
            if is_adaptable(layer):
                self.network = swap(self.network, layer, self._made(make, layer))
                continue
            for name in (name for name in PROJECTIONS if getattr(layer, name) is not None):
                base = nn.Linear(1, 1, bias=False)
                base.weight = getattr(layer, name)
                setattr(layer, name, nn.Parameter(base.weight.new_empty(0), requires_grad=False))
                parametrize.register_parametrization(layer, name, WeightOf(self._made(make, base)), unsafe=True)

    def _made(self, make: Callable[[nn.Module], Adapted], layer: nn.Module) -> Adapted:
        adapted = make(layer)
        self.mark(p for p in adapted.parameters(recurse=False) if p.requires_grad)
        return adapted

    def finish(self) -> list[str]:
        """Separate the running statistics, since no normalisation may pool members, and name what is private."""
        for name, buffer in self.network.named_buffers():
            if name.endswith(("running_mean", "running_var")):
                assign(buffer, buffer.expand(self.members, *buffer.shape))
                self.mark([buffer])
        return [name for name, tensor in tensors(self.network).items() if id(tensor) in self._private]


def _holds_a_matrix(layer: nn.Module) -> bool:
    kinds = (nn.Linear, nn.Bilinear, nn.modules.conv._ConvNd, nn.MultiheadAttention, nn.RNNBase, nn.RNNCellBase)
    return isinstance(layer, kinds) or is_adaptable(layer)


@torch.no_grad()
def _redraw(module: nn.Module) -> None:
    """Initialise trainable layers as PyTorch does. Embeddings and bare matrices keep the spread that they have."""
    for layer in module.modules():
        own = list(layer.parameters(recurse=False))
        resets = hasattr(layer, "reset_parameters") and not isinstance(layer, nn.Embedding)
        if own and resets and all(p.requires_grad for p in own) and not list(layer.children()):
            layer.reset_parameters()  # type: ignore[operator]
            continue
        for matrix in (p for p in own if p.requires_grad and p.ndim > 1 and p.numel() > 1):
            matrix.normal_(float(matrix.mean()), float(matrix.std()))
            if isinstance(layer, nn.Embedding) and layer.padding_idx is not None:
                matrix[layer.padding_idx] = 0
