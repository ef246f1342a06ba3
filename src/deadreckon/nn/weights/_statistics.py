"""Setting a merged network's activation statistics right."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from deadreckon.nn.tensors import CONVOLUTIONS, BatchNorm, evaluating, run


def refresh_batch_norm(model: nn.Module, batches: list[Any]) -> bool:
    """Measure the running statistics again, with dropout off, and say whether there are any."""
    momenta = {m: m.momentum for m in model.modules() if isinstance(m, BatchNorm) and m.track_running_stats}
    with evaluating(model):
        for layer in momenta:
            layer.train().reset_running_stats()
            layer.momentum = None
        for batch in batches if momenta else ():
            run(model, batch)
    for layer, momentum in momenta.items():
        layer.momentum = momentum
    return bool(momenta)


@torch.no_grad()
def renormalise(merged: nn.Module, a: nn.Module, b: nn.Module, t: float, batches: list[Any]) -> None:
    """Fold into each hidden layer, first to last, the map that gives its units their parents' mean and spread."""
    ends = _moments(a, batches), _moments(b, batches)
    for name in list(ends[0])[:-1]:
        layer: Any = merged.get_submodule(name)
        (mean, spread) = _moments(merged, batches)[name]
        wanted = ends[0][name].lerp(ends[1][name], t)
        scale = torch.where(spread > 1e-6, wanted[1] / spread, 1)
        layer.weight.mul_(scale.reshape(-1, *[1] * (layer.weight.ndim - 1)))
        if layer.bias is not None:
            layer.bias.copy_((layer.bias - mean) * scale + wanted[0])


def _moments(model: nn.Module, batches: list[Any]) -> dict[str, Tensor]:
    """The (2, units) mean and standard deviation of each layer's output, in the order in which the layers run."""
    sums: dict[str, Tensor] = {}

    def add(name: str, layer: nn.Module, _: Any, output: Tensor) -> None:
        x = output.movedim(-1 if isinstance(layer, nn.Linear) else 1, 0).flatten(1).double()
        sums[name] = sums.get(name, 0) + torch.stack([torch.full_like(x[:, 0], x.shape[1]), x.sum(1), (x * x).sum(1)])

    with evaluating(model), ExitStack() as hooks:
        for name, layer in model.named_modules():
            if isinstance(layer, (nn.Linear, *CONVOLUTIONS)):
                hooks.enter_context(layer.register_forward_hook(partial(add, name)))
        for batch in batches:
            run(model, batch)
    return {k: torch.stack([s / n, (q / n - (s / n) ** 2).clamp(min=0).sqrt()]) for k, (n, s, q) in sums.items()}
