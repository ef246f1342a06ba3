"""Several fine-tunings of one network, merged so that each one's features survive."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from deadreckon._base.errors import OptionError
from deadreckon.nn.tensors import check_alike, tensors

NEGLIGIBLE = 1e-6
"""A singular value, as a share of the largest."""


@torch.no_grad()
def merge_tasks(base: nn.Module, tuned: Sequence[nn.Module], *, scale: float = 0.8, keep: float = 0.2) -> nn.Module:
    """Superpose task-specific features (Qiu et al. 2025). It needs no data.

    Each weight matrix's change is split into singular vectors. These are summed with the coefficients under which each
    still gives its own output. Normalisation layers are averaged, and the changes of biases and embeddings are added.

    Args:
        scale: of the merged change. Choose it on held-out rows.
        keep: the share of each change's entries that is kept, the largest first.
    """
    if not tuned or not 0 < keep <= 1:
        raise OptionError("Give at least one fine-tuned model, and keep above 0 and at most 1.")
    check_alike([base, *tuned])
    merged = copy.deepcopy(base)
    theirs = [tensors(model) for model in tuned]
    for name, tensor in tensors(merged).items():
        if not tensor.is_floating_point():
            continue
        layer = merged.get_submodule(name.rpartition(".")[0])
        changes = [own[name] - tensor for own in theirs]
        if "Norm" in type(layer).__name__:
            tensor += torch.stack(changes).mean(dim=0)
        elif tensor.ndim < 2 or isinstance(layer, nn.Embedding):
            tensor += scale * torch.stack([_largest(change, keep) for change in changes]).sum(dim=0)
        else:
            tensor += scale * superposed([_largest(change, keep).flatten(1) for change in changes]).to(tensor).view_as(
                tensor
            )
    return merged


def superposed(changes: Sequence[Tensor]) -> Tensor:
    """The M with u' M v = s for every singular triple (u, s, v) of every change."""
    triples = [torch.linalg.svd(change.double(), full_matrices=False) for change in changes]
    left = torch.cat([u for u, _, _ in triples], dim=1)
    right = torch.cat([v for _, _, v in triples])
    values = torch.cat([s for _, s, _ in triples])
    kept = values > NEGLIGIBLE * values.max()
    left = left[:, kept]
    right = right[kept]
    coefficients = (
        torch.linalg.pinv((left.T @ left) * (right @ right.T), hermitian=True, rtol=NEGLIGIBLE) @ values[kept]
    )
    return (left * coefficients) @ right


def _largest(change: Tensor, keep: float) -> Tensor:
    dropped = min(round((1 - keep) * change.numel()), change.numel() - 1)
    least = change.abs().flatten().kthvalue(dropped + 1).values
    return change * (change.abs() >= least)
