"""ZipIt: two networks merged by joining their most alike units, within a network or across the two."""

import copy
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from deadreckon._base.errors import UnsupportedError
from deadreckon._numerics.arrays import Array
from deadreckon.nn._channels import Units, hidden_units
from deadreckon.nn.tensors import as_batches, check_alike, evaluating, head_name, run, swap, tensors
from deadreckon.nn.weights._statistics import refresh_batch_norm


@torch.no_grad()
def zipit(
    a: nn.Module,
    b: nn.Module,
    inputs: Iterable[Any],
    *,
    both_heads: bool = False,
    decay: float = 0.3,
    within: float = 0.125,
) -> nn.Module:
    """One network of the same size from two that were trained apart, even on different tasks (Stoica et al. 2024).

    It zips every hidden layer, where the paper can also stop part of the way. The forward pass must be traceable, as
    for ``rebasin``.

    Args:
        inputs: unlabelled batches for both tasks.
        both_heads: output ``a``'s classes and then ``b``'s, for different tasks. Otherwise the heads are averaged.
        decay: the factor on a joined group's likeness to others. Near 0, units only join in pairs.
        within: the share of the joins that may lie within one network, half of them in each.
    """
    check_alike([a, b])
    batches = as_batches(inputs)
    merged = copy.deepcopy(a)
    groups = [group for group in hidden_units(merged) if not group.pinned and _readers(group)]
    if not groups:
        raise UnsupportedError("The model has no hidden units that can be joined.")
    parts = [{name: tensor.clone() for name, tensor in tensors(model).items()} for model in (a, b)]
    averaged = set()
    for group, correlations in zip(groups, _correlations(a, b, groups, batches), strict=True):
        members = torch.from_numpy(joined(correlations, decay, within))
        for name, axis in group.axes:
            matrix = members / members.sum(dim=1, keepdim=True) if axis == 0 else members
            for part, half in zip(parts, matrix.chunk(2, dim=1), strict=True):
                part[name] = _mapped(part[name], axis, half)
            averaged |= {name} if axis == 0 else set()
    for name, tensor in tensors(merged).items():
        if tensor.is_floating_point():
            tensor.copy_((parts[0][name] + parts[1][name]) / (1 if name in averaged else 2))
    if both_heads:
        merged = _with_both_heads(merged, parts)
    refresh_batch_norm(merged, batches)
    return merged


def joined(correlations: Array, decay: float, within: float) -> Array:
    """The (n, 2n) memberships of the groups that greedy joining leaves."""
    size = len(correlations) // 2
    likeness = correlations.copy()
    members = np.eye(2 * size)
    np.fill_diagonal(likeness, -np.inf)
    owner = np.repeat([0, 1], size)
    budgets = [int(within * size / 2)] * 2
    for _ in range(size):
        for network in (0, 1):
            if not budgets[network]:
                likeness[np.ix_(owner == network, owner == network)] = -np.inf
                budgets[network] = -1
        kept, gone = np.unravel_index(likeness.argmax(), likeness.shape)
        if owner[kept] != owner[gone]:
            owner[kept] = -1
        elif owner[kept] >= 0:
            budgets[owner[kept]] -= 1
        members[kept] += members[gone]
        members[gone] = 0
        # A forbidden pair says nothing of how alike its units are, so the other part's likeness stands.
        parts = likeness[[kept, gone]]
        least = np.where(np.isinf(parts).any(axis=0), parts.max(axis=0), parts.min(axis=0))
        likeness[kept] = likeness[:, kept] = np.where(least > 0, decay * least, least)
        likeness[gone] = likeness[:, gone] = likeness[kept, kept] = -np.inf
    return members[members.any(axis=1)]


def _readers(group: Units) -> list[str]:
    return sorted(name.removesuffix(".weight") for name, axis in group.axes if axis == 1)


def _correlations(a: nn.Module, b: nn.Module, groups: list[Units], batches: list[Any]) -> list[Array]:
    """Between all the units of both networks, as the layers that read them see them."""
    seen: list[list[Tensor]] = [[] for _ in groups]

    def note(at: int, layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        x = inputs[0].flatten(0, -2) if isinstance(layer, nn.Linear) else inputs[0]
        seen[at].append(x.reshape(len(x), groups[at].size, -1).transpose(0, 1).flatten(1))

    moments = [torch.zeros(2 * group.size + 1, 2 * group.size + 1, dtype=torch.float64) for group in groups]
    with evaluating(a), evaluating(b), ExitStack() as hooks:
        for at, group in enumerate(groups):
            for layer in {model.get_submodule(name) for model in (a, b) for name in _readers(group)}:
                hooks.enter_context(layer.register_forward_pre_hook(partial(note, at)))
        for batch in batches:
            run(a, batch)
            run(b, batch)
            for total, own in zip(moments, seen, strict=True):
                units = torch.cat(torch.cat(own, dim=1).chunk(2, dim=1)).double()
                units = torch.cat([units, torch.ones_like(units[:1])])
                total += (units @ units.T).cpu()
                own.clear()
    results = []
    for total in moments:
        mean = total[-1, :-1] / total[-1, -1]
        covariance = total[:-1, :-1] / total[-1, -1] - mean.outer(mean)
        spread = covariance.diagonal().clamp(min=1e-12).sqrt()
        results.append((covariance / spread.outer(spread)).clamp(-1, 1).numpy())
    return results


def _mapped(tensor: Tensor, axis: int, matrix: Tensor) -> Tensor:
    moved = tensor.movedim(axis, 0)
    return (matrix.to(tensor) @ moved.reshape(len(matrix), -1)).reshape(moved.shape).movedim(0, axis)


def _with_both_heads(merged: nn.Module, parts: list[dict[str, Tensor]]) -> nn.Module:
    name = head_name(merged)
    head = merged.get_submodule(name)
    if not isinstance(head, nn.Linear):
        raise UnsupportedError("both_heads needs a model that ends in a linear layer.")
    wide = copy.deepcopy(head)
    wide.out_features *= 2
    for key, _ in head.named_parameters():
        setattr(wide, key, nn.Parameter(torch.cat([part[f"{name}.{key}"] for part in parts])))
    return swap(merged, head, wide)
