"""Git Re-Basin's weight matching."""

import copy

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from deadreckon._base.errors import UnsupportedError
from deadreckon._numerics.arrays import Seed
from deadreckon.nn._channels import Units, hidden_units
from deadreckon.nn.tensors import check_alike, tensors

MAX_SWEEPS = 100


@torch.no_grad()
def rebasin(model: nn.Module, *, onto: nn.Module, rng: Seed = 0) -> nn.Module:
    """A copy of ``model`` that computes the same function, with its hidden units reordered to match ``onto``.

    Two networks trained apart can then be averaged with ``interpolate``; the wider they are, the better. It needs no
    data, but the forward pass must be traceable by ``torch.fx``. Units that pass through attention, group norm or a
    concatenation keep their order (Ainsworth et al. 2023).
    """
    check_alike([onto, model])
    moved = copy.deepcopy(model)
    order = np.random.default_rng(rng)
    groups = [group for group in hidden_units(moved) if not group.pinned]
    if not groups:
        raise UnsupportedError("The model has no hidden units that can be reordered.")
    anchor = dict(onto.named_parameters())
    held = tensors(moved)
    for _ in range(MAX_SWEEPS):
        if not sum(_match(groups[at], anchor, held) for at in order.permutation(len(groups))):
            break
    return moved


def _match(group: Units, anchor: dict[str, nn.Parameter], held: dict[str, Tensor]) -> bool:
    """Put one group in its best order given the others, and say whether that gained anything."""

    def rows(tensor: Tensor, axis: int) -> Tensor:
        return tensor.movedim(axis, 0).reshape(group.size, -1)

    products = [
        rows(anchor[k], axis).float() @ rows(held[k], axis).float().T for k, axis in sorted(group.axes) if k in anchor
    ]
    similarity = torch.stack(products).sum(0).double().cpu().numpy()
    units, best = linear_sum_assignment(similarity, maximize=True)
    if similarity[units, best].sum() <= similarity.trace() + 1e-9:
        return False
    for name, axis in group.axes:
        view = held[name].movedim(axis, 0)
        view.copy_(rows(held[name], axis)[best].reshape(view.shape))
    return True
