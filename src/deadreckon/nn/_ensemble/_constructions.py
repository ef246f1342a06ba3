"""The constructions. Each changes a draft in place; its keyword arguments are its options."""

import re
from collections.abc import Callable, Sequence

from torch import nn

from deadreckon._base.errors import OptionError, UnsupportedError, check_fraction
from deadreckon.nn._channels import hidden_units
from deadreckon.nn._ensemble._draft import Draft
from deadreckon.nn._ensemble._layers import LowRank, MemberDropout, RankOne, Singular
from deadreckon.nn.tensors import CONVOLUTIONS, BatchNorm, assign, swap, tensors

Names = Sequence[str] | None
CHANNEL_DROPOUTS = (nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)
TRANSFORMER_LAYERS = (nn.TransformerEncoderLayer, nn.TransformerDecoderLayer)


def deep(draft: Draft, *, pretrained: bool = False) -> None:
    if not any(p.requires_grad for p in draft.network.parameters()):
        raise UnsupportedError("Every parameter is frozen, so the members could not differ. Unfreeze some.")
    draft.separate(draft.network, redraw=not pretrained)
    if pretrained:
        head = draft.head
        for parameter in (p for p in head.parameters() if p.requires_grad):
            assign(parameter, parameter[0])
        draft.separate_head(head, redraw=True)


def dropout(draft: Draft, *, rate: float | None = None) -> None:
    if rate is not None:
        check_fraction("rate", rate)
    own = [m for m in draft.network.modules() if isinstance(m, (nn.Dropout, *CHANNEL_DROPOUTS)) and m.p > 0]
    blocks = [m for m in draft.network.modules() if isinstance(m, TRANSFORMER_LAYERS) and not m.self_attn.batch_first]
    sequence_first = {layer for block in blocks for layer in block.children()}
    for layer in own:
        batch_axis = int(layer in sequence_first)
        masked = MemberDropout(rate or layer.p, draft.members, isinstance(layer, CHANNEL_DROPOUTS), batch_axis)
        swap(draft.network, layer, masked)
        draft.mark([masked.keep])
    for block in draft.network.modules():
        if isinstance(getattr(block, "attn_drop", None), MemberDropout):
            vars(block)["fused_attn"] = False  # timm's fused kernel would skip that layer.
    if not own:
        head = draft.head
        masked = MemberDropout(rate or 0.1, draft.members)
        draft.network = swap(draft.network, head, nn.Sequential(masked, head))
        draft.mark([masked.keep])


def packed(draft: Draft, *, width: float = 2.0) -> None:
    if width <= 0:
        raise OptionError(f"width must be positive, not {width}.")
    groups = hidden_units(draft.network)
    held = tensors(draft.network)
    if obstacle := next((group.obstacle for group in groups if group.obstacle), ""):
        raise UnsupportedError(
            f"Packing cannot narrow the units that pass through {obstacle}. Use method='batch' or 'lora'."
        )
    if all(group.pinned for group in groups):
        raise UnsupportedError("The model has no hidden layer that packing could narrow. Use method='deep'.")
    for group in (group for group in groups if not group.pinned):
        size = max(1, round(width * group.size / draft.members))
        for name, axis in group.axes:
            shape = list(held[name].shape)
            shape[axis] = shape[axis] // group.size * size
            assign(held[name], held[name].new_zeros(shape))
    for layer in draft.network.modules():
        _note_widths(layer)
    draft.separate(draft.network.requires_grad_(), redraw=True)


def _note_widths(layer: nn.Module) -> None:
    if isinstance(layer, nn.Linear):
        layer.out_features, layer.in_features = layer.weight.shape
    elif isinstance(layer, CONVOLUTIONS):
        layer.groups = len(layer.weight) if layer.groups == layer.out_channels > 1 else layer.groups
        layer.out_channels = len(layer.weight)
        layer.in_channels = layer.weight.shape[1] * layer.groups
    elif isinstance(layer, BatchNorm | nn.LayerNorm):
        sized = next((tensor for tensor in tensors(layer).values() if tensor.ndim), None)
        if isinstance(layer, nn.LayerNorm) and sized is not None:
            layer.normalized_shape = tuple(sized.shape)
        elif isinstance(layer, BatchNorm) and sized is not None:
            layer.num_features = len(sized)
            layer.reset_running_stats()
        elif isinstance(layer, nn.LayerNorm):
            raise UnsupportedError("Packing cannot narrow a LayerNorm without weights. Set elementwise_affine=True.")


def lora(draft: Draft, *, rank: int = 8, gain: float = 10.0, layers: Names = None, new_heads: bool = False) -> None:
    if rank < 1 or gain <= 0:
        raise OptionError(f"rank must be at least 1 and gain positive, not {rank} and {gain}.")
    chosen = draft.layers(layers)
    head = draft.head
    attention = {
        k: m for k, m in chosen.items() if re.search("attn|attention", k.lower()) or hasattr(m, "in_proj_bias")
    }
    attention |= {k: m for k, m in chosen.items() if k.removesuffix(".out_proj") in attention}
    draft.network.requires_grad_(False)
    draft.adapt(chosen if layers else attention or chosen, lambda layer: LowRank(layer, draft.members, rank, gain))
    draft.separate_head(head, new_heads)


def singular(draft: Draft, *, noise: float = 0.01, layers: Names = None, new_heads: bool = False) -> None:
    chosen = draft.layers(layers)
    head = draft.head
    linear = {name: layer for name, layer in chosen.items() if not isinstance(layer, CONVOLUTIONS)}
    draft.network.requires_grad_(False)
    # A transformer's patch embedding stays frozen. A convolutional network has little else to adapt.
    mostly_linear = not layers and len(linear) >= 4 * (len(chosen) - len(linear))
    draft.adapt(linear if mostly_linear else chosen, lambda layer: Singular(layer, draft.members, noise))
    draft.separate_head(head, new_heads)


def batch(draft: Draft, *, layers: Names = None) -> None:
    head = draft.head
    draft.adapt(draft.layers(layers), lambda layer: RankOne(layer, draft.members, True, True))
    draft.separate_head(head, redraw=True)


def tabm(draft: Draft, *, layers: Names = None) -> None:
    chosen = draft.layers(layers)
    head = draft.head
    first = iter([True])
    draft.adapt(chosen, lambda layer: RankOne(layer, draft.members, next(first, False), False))
    draft.separate_head(head, redraw=True)


CONSTRUCTIONS: dict[str, Callable[..., None]] = {
    build.__name__: build for build in (deep, dropout, packed, lora, singular, batch, tabm)
}
