"""Optimisers that keep momentum from inflating weights whose scale does not matter (Heo et al. 2021)."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim.optimizer import Optimizer, ParamsT

from deadreckon._base.errors import OptionError


class _Projected(Optimizer):
    def __init__(self, params: ParamsT, **defaults: Any) -> None:
        for name, value in defaults.items():
            if name in ("betas", "momentum") and not all(0 <= v < 1 for v in (value if name == "betas" else [value])):
                raise OptionError(f"{name} must be at least 0 and below 1, not {value}.")
            if name != "betas" and value < 0:
                raise OptionError(f"{name} must not be negative, but is {value}.")
        super().__init__(params, defaults)

    def _direction(self, gradient: Tensor, state: dict[str, Any], group: dict[str, Any]) -> Tensor:
        raise NotImplementedError

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> float | None:  # type: ignore[override]
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for group in self.param_groups:
            decay = group["lr"] * group["weight_decay"] / (1 - group.get("momentum", 0))
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                direction = self._direction(weight.grad, self.state[weight], group)
                projected = _project(direction, weight, group["delta"], group["eps"])
                weight.mul_(1 - decay * (group["wd_ratio"] if projected else 1)).sub_(direction, alpha=group["lr"])
        return loss


def _project(direction: Tensor, weight: Tensor, delta: float, eps: float) -> bool:
    """Remove the radial part in place, if the gradient is orthogonal to each channel or to the whole weight."""
    assert weight.grad is not None
    for count in (len(weight), 1) if weight.ndim > 1 else ():
        rows = weight.reshape(count, -1)
        if F.cosine_similarity(weight.grad.reshape(count, -1), rows, eps=eps).abs().max() < delta / math.sqrt(
            rows.shape[1]
        ):
            unit = rows / (rows.norm(dim=1, keepdim=True) + eps)
            direction.sub_((unit * (unit * direction.reshape(count, -1)).sum(1, keepdim=True)).reshape(weight.shape))
            return True
    return False


class AdamP(_Projected):
    """AdamW whose steps leave the norm of a scale-invariant weight, such as one before batch norm, nearly alone.

    Such a weight is known by a gradient whose cosine with it is under ``delta`` over the root of its length. Its
    weight decay is multiplied by ``wd_ratio``.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0.0,
        nesterov: bool = False,
        delta: float = 0.1,
        wd_ratio: float = 0.1,
        eps: float = 1e-8,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            betas=betas,
            weight_decay=weight_decay,
            nesterov=nesterov,
            delta=delta,
            wd_ratio=wd_ratio,
            eps=eps,
        )

    def _direction(self, gradient: Tensor, state: dict[str, Any], group: dict[str, Any]) -> Tensor:
        if not state:
            state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        state["step"] += 1
        first, second = group["betas"]
        mean = state["mean"].lerp_(gradient, 1 - first)
        square = state["square"].lerp_(gradient**2, 1 - second)
        ahead = mean.lerp(gradient, 1 - first) if group["nesterov"] else mean
        return ahead / (1 - first ** state["step"]) / ((square / (1 - second ** state["step"])).sqrt() + group["eps"])


class SGDP(_Projected):
    """SGD with momentum, decoupled weight decay and the projection of ``AdamP``."""

    def __init__(
        self,
        params: ParamsT,
        lr: float,
        *,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        delta: float = 0.1,
        wd_ratio: float = 0.1,
        eps: float = 1e-8,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            momentum=momentum,
            weight_decay=weight_decay,
            nesterov=nesterov,
            delta=delta,
            wd_ratio=wd_ratio,
            eps=eps,
        )

    def _direction(self, gradient: Tensor, state: dict[str, Any], group: dict[str, Any]) -> Tensor:
        if "velocity" not in state:
            state["velocity"] = torch.zeros_like(gradient)
        velocity = state["velocity"].mul_(group["momentum"]).add_(gradient)
        # Without Nesterov the velocity itself is projected, as in the authors' optimiser.
        return gradient + group["momentum"] * velocity if group["nesterov"] else velocity
