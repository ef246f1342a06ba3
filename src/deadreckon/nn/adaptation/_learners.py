"""Methods that adapt a private copy of a model, one batch at a time. Each returns logits from before its update."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from deadreckon._base.errors import TooFewError, UnsupportedError
from deadreckon.nn.adaptation._statistics import Mixed, Unmixed, batch_norms, install
from deadreckon.nn.tensors import BatchNorm, head_name, run

NORMS = (BatchNorm, nn.LayerNorm, nn.GroupNorm)
Learner = Callable[[Any], Tensor]


@dataclass(frozen=True)
class Settings:
    rate: float | None
    alpha: float
    feature_variance: Tensor | None
    augment: Callable[[Tensor], Tensor]
    generator: torch.Generator

    def rate_or(self, default: float) -> float:
        return default if self.rate is None else self.rate


def entropy(logits: Tensor) -> Tensor:
    logs = logits.log_softmax(dim=-1)
    return -(logs.exp() * logs).sum(dim=-1)


def class_confusion(logits: Tensor) -> Tensor:
    """Each row's share of the off-diagonal sum of P'P."""
    return 1 - logits.softmax(dim=-1).square().sum(dim=-1)


def scales_and_shifts(model: nn.Module, kinds: tuple[type, ...] = NORMS, share: float = 1.0) -> list[Tensor]:
    """Unfreeze the parameters of the first ``share`` of the normalisation layers."""
    layers = [layer for layer in model.modules() if isinstance(layer, kinds) and layer.weight is not None]
    if not layers:
        raise UnsupportedError(
            "The model has no normalisation layer with a scale, so this method has nothing to train."
        )
    return [p.requires_grad_() for layer in layers[: math.ceil(share * len(layers))] for p in layer.parameters(False)]


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()


def need_batch_norm(model: nn.Module) -> None:
    if not batch_norms(model):
        raise UnsupportedError("This method needs batch normalisation, and the model has none. Use tent or recap.")


def alpha_bn(model: nn.Module, settings: Settings) -> Learner:
    need_batch_norm(model)
    install(model, lambda layer: Mixed(layer, settings.alpha))
    return lambda inputs: run(model, inputs)


def unmix_tns(model: nn.Module, settings: Settings) -> Learner:
    need_batch_norm(model)
    install(model, lambda layer: Unmixed(layer, settings.generator))
    return lambda inputs: run(model, inputs)


def core(model: nn.Module, settings: Settings) -> Learner:
    alpha_bn(model, settings)
    return _minimising(class_confusion, model, scales_and_shifts(model, (BatchNorm,)), settings)


def tent(model: nn.Module, settings: Settings) -> Learner:
    install(model, lambda layer: Mixed(layer, 0.0))
    return _minimising(entropy, model, scales_and_shifts(model), settings)


def _minimising(loss: Callable[[Tensor], Tensor], model: nn.Module, free: list[Tensor], settings: Settings) -> Learner:
    optimiser = torch.optim.Adam(free, settings.rate_or(1e-3))

    def learn(inputs: Any) -> Tensor:
        logits = run(model, inputs)
        descend(optimiser, loss(logits).mean())
        return logits

    return learn


REGION = 1.2
"""The paper's factor on the features' variance. Copies of the authors' code put 12 on a stored variance."""


def recap(model: nn.Module, settings: Settings) -> Learner:
    assert settings.feature_variance is not None
    install(model, lambda layer: Mixed(layer, 0.0))
    weights = model.get_parameter(f"{head_name(model)}.weight".lstrip(".")).flatten(1)
    variance = REGION * settings.feature_variance
    optimiser = torch.optim.SGD(scales_and_shifts(model, share=0.75), settings.rate_or(2.5e-4), momentum=0.9)
    products = (weights * variance) @ weights.T
    limit = math.log(len(weights))

    def learn(inputs: Any) -> Tensor:
        logits = run(model, inputs)
        spread, instability = regional(logits, products)
        if (kept := spread < 0.8 * limit).any():
            trust = (0.7 * limit - spread.detach()).exp().clamp(max=5 if len(logits) == 1 else 2)
            # Small batches take smaller steps, so that a row counts the same in any of them.
            descend(optimiser, min(1, len(logits) / 32) * (trust * (spread + 0.5 * instability))[kept].mean())
        return logits

    return learn


def regional(logits: Tensor, products: Tensor) -> tuple[Tensor, Tensor]:
    """ReCAP's regional entropy and instability. ``products`` is the covariance of the logits within a region."""
    half = products.diagonal() / 2
    logs = logits.log_softmax(dim=-1)
    reach = (logs[:, None, :] + (half[:, None] + half - products)).logsumexp(dim=-1)
    return ((logits + half).softmax(dim=-1) * (reach - logs)).sum(dim=-1), (logs.exp() * reach).sum(dim=-1)


def feature_variance(model: nn.Module, examples: Any) -> Tensor:
    """The variance of each input of the head."""
    seen: list[Tensor] = []
    head = model.get_submodule(head_name(model))
    with torch.no_grad(), head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].flatten(1))):
        run(model, examples)
    if len(seen[-1]) < 2:
        raise TooFewError("recap needs many source examples, and there is one.")
    return seen[-1].var(dim=0)
