"""Which axes of which tensors index the same hidden units. Packing narrows such a group, and re-basin permutes it.

The forward pass is traced. Units that pass through an operation not known to treat them all alike are pinned.
"""

import operator
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor, fx, nn
from torch.nn import functional as F

from deadreckon._base.errors import UnsupportedError
from deadreckon.nn.tensors import CONVOLUTIONS, BatchNorm, describe, evaluating, tensors

UNARY = {
    *(nn.Identity, nn.Dropout, nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.GELU, nn.SiLU, nn.Mish, nn.ELU, nn.SELU),
    *(nn.Tanh, nn.Sigmoid, nn.Softplus, nn.Hardswish, nn.Hardsigmoid, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d),
    *(F.relu, F.relu6, F.leaky_relu, F.gelu, F.silu, F.mish, F.elu, F.softplus, F.hardswish, F.hardsigmoid),
    *(F.dropout, F.dropout2d, torch.relu, torch.tanh, torch.sigmoid, "relu", "tanh", "sigmoid", "contiguous"),
}
ARITHMETIC = {operator.add, operator.iadd, operator.sub, operator.mul, operator.truediv, torch.add, torch.mul}
POOLS = {
    *(getattr(nn, f"{kind}Pool{d}d") for kind in ("Max", "Avg", "AdaptiveMax", "AdaptiveAvg") for d in "123"),
    *(getattr(F, f"{kind}_pool{d}d") for kind in ("max", "avg", "adaptive_max", "adaptive_avg") for d in "123"),
}
Layout = Literal["last", "channels", "flat"]


@dataclass(eq=False)
class Units:
    """Hidden units, and the (tensor name, axis) pairs that index them. An axis may hold a run of entries a unit."""

    size: int
    axes: set[tuple[str, int]] = field(default_factory=set)
    pinned: bool = False
    obstacle: str = ""
    """The operation between two layers that pinned them, if one did."""


Flow = tuple[Units, Layout]


def hidden_units(model: nn.Module) -> list[Units]:
    """Every group of units that a linear layer or convolution produces, in the order of the forward pass."""
    return _walk(model).groups


def output_axis(model: nn.Module) -> int | None:
    """The output's axis of units, if all the way there the units are kept apart, so that more could lie beside them."""
    walk = _walk(model)
    return walk.output_axes.pop() if walk.apart and len(walk.output_axes) == 1 else None


def _walk(model: nn.Module) -> "_Walk":
    """Trace both modes, since a layer may run in only one of them."""
    known = set(vars(model))
    try:
        with evaluating(model):
            nodes = [node for mode in (True, False) for node in fx.Tracer().trace(model.train(mode)).nodes]
    except Exception as error:
        raise UnsupportedError(
            f"torch.fx cannot trace the forward pass of {type(model).__name__} to find its hidden units. "
            "Packing and re-basin are for MLPs and convolutional networks; method='batch' and 'lora' need no trace."
        ) from error
    else:
        return _Walk(model, nodes)
    finally:
        for constant in set(vars(model)) - known:  # The tracer parks constants on the model.
            delattr(model, constant)


class _Walk:
    def __init__(self, model: nn.Module, nodes: list[fx.Node]) -> None:
        self.model = model
        self.names = {id(tensor): name for name, tensor in tensors(model).items()}
        self.groups: list[Units] = []
        self.flows: dict[fx.Node, Flow] = {}
        self.fixed: set[tuple[str, int]] = set()
        self.inner: set[fx.Node] = set()
        self.apart = True
        self.output_axes: set[int | None] = set()
        for node in reversed(nodes):
            if isinstance(self._layer(node), (nn.Linear, *CONVOLUTIONS)) or self.inner.intersection(node.users):
                self.inner.add(node)
        for node in nodes:
            if flow := self._visit(node):
                self.flows[node] = flow
        for group in self.groups:
            group.pinned |= bool(group.axes & self.fixed)

    def _layer(self, node: fx.Node) -> Any:
        return self.model.get_submodule(str(node.target)) if node.op == "call_module" else None

    def _visit(self, node: fx.Node) -> Flow | None:
        layer = self._layer(node)
        sources = node.all_input_nodes
        kind = node.target if layer is None else type(layer)
        flow = self.flows.get(sources[0]) if sources else None
        if node.op == "get_attr":
            self._fix(operator.attrgetter(str(node.target))(self.model))
        elif node.op == "output":
            alone = flow and node.args[0] is sources[0]
            self.output_axes.add((1 if flow[1] == "channels" else -1) if flow and alone else None)
        elif kind in (nn.Linear, *CONVOLUTIONS) and getattr(layer, "groups", 1) == 1 and id(layer.weight) in self.names:
            return self._weighted(node, layer, flow)
        elif kind == "size" or (kind is getattr and node.args[1] in ("shape", "ndim", "dtype", "device")):
            return None
        elif flow and (passed := self._through(node, kind, layer, flow)):
            return passed
        if layer is not None:
            self._fix(*tensors(layer).values())
        self._pin(node)
        return None

    def _weighted(self, node: fx.Node, layer: Any, flow: Flow | None) -> Flow:
        linear = isinstance(layer, nn.Linear)
        inputs = layer.weight.shape[1]
        if flow and linear == (flow[1] != "channels") and (flow[1] == "flat" or inputs == flow[0].size):
            self._attach(flow[0], 1, layer.weight)
        else:
            self.fixed.add((self.names[id(layer.weight)], 1))
            self._pin(node)
        self.groups.append(units := Units(len(layer.weight)))
        self._attach(units, 0, layer.weight, layer.bias)
        return units, "last" if linear else "channels"

    def _through(self, node: fx.Node, kind: Any, layer: Any, flow: Flow) -> Flow | None:
        """What becomes of units in an operation that keeps them apart; None for any other operation."""
        units, layout = flow
        if kind in UNARY or (kind in POOLS and layout == "channels"):
            return flow
        if kind in ARITHMETIC:
            others = [self.flows.get(source) for source in node.all_input_nodes[1:]]
            if not all(other and (other[0].size, other[1]) == (units.size, layout) for other in others):
                return None
            for other in filter(None, others):
                self._merge(units, other[0])
            return flow
        if _flattens(node, kind, layer):
            self.apart &= layout != "last"
            return units, "last" if layout == "last" else "flat"
        if kind in ("mean", torch.mean) and layout == "channels":
            over = node.kwargs.get("dim", node.args[1] if len(node.args) > 1 else None)
            kept = node.kwargs.get("keepdim", len(node.args) > 2 and node.args[2])
            return (units, layout if kept else "flat") if over in ((2, 3), [2, 3]) else None
        per_unit = (
            (isinstance(layer, BatchNorm) and layer.num_features == units.size)
            or (kind is nn.LayerNorm and layout == "last" and layer.normalized_shape == (units.size,))
            or (kind in CONVOLUTIONS and layout == "channels" and layer.groups == layer.out_channels == units.size)
        )
        if per_unit:
            self._attach(units, 0, *(tensor for tensor in tensors(layer).values() if tensor.ndim))
        return flow if per_unit else None

    def _attach(self, units: Units, axis: int, *held: Tensor | None) -> None:
        axes = {(self.names[id(tensor)], axis) for tensor in held if tensor is not None}
        for other in [group for group in self.groups if group.axes & axes]:  # A layer that is used twice.
            self._merge(units, other)
        units.axes |= axes

    def _merge(self, kept: Units, other: Units) -> None:
        if other is not kept:
            kept.axes |= other.axes
            kept.pinned |= other.pinned or other.size != kept.size
            kept.obstacle = kept.obstacle or other.obstacle
            self.groups.remove(other)
            self.flows = {node: (kept if u is other else u, layout) for node, (u, layout) in self.flows.items()}

    def _fix(self, *held: Any) -> None:
        self.apart &= not held
        self.fixed |= {(self.names[id(t)], axis) for t in held if id(t) in self.names for axis in range(t.ndim)}

    def _pin(self, node: fx.Node) -> None:
        for units, _ in filter(None, map(self.flows.get, node.all_input_nodes)):
            units.pinned = True
            self.apart &= node.op == "output"
            if node in self.inner and not units.obstacle:
                units.obstacle = self._describe(node)

    def _describe(self, node: fx.Node) -> str:
        if node.op == "call_module":
            return describe(self.model, str(node.target))
        owners = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
        place = describe(self.model, owners[-1]) if owners else type(self.model).__name__
        return f"{getattr(node.target, '__name__', node.target)} in {place}"


def _flattens(node: fx.Node, kind: Any, layer: Any) -> bool:
    """Whether the node joins every axis but the batch, without naming a width."""
    if kind is nn.Flatten:
        return (layer.start_dim, layer.end_dim) == (1, -1)
    if kind in ("flatten", torch.flatten):
        return (*node.args[1:], *node.kwargs.values()) in ((1,), (1, -1))
    return kind in ("view", "reshape") and node.args[2:] == (-1,)
