"""One network that predicts a distribution over distributions. Its epistemic part is a heuristic, set by a penalty."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from deadreckon._base.errors import InputError, OptionError, listing

Activation = Literal["relu", "softplus"]


@dataclass(frozen=True)
class Evidence:
    """What an evidential network's raw outputs mean."""

    mean: Tensor
    """Class probabilities, or predicted values."""
    aleatoric: Tensor
    """The expected entropy of the class, or the expected variance of the noise."""
    epistemic: Tensor
    """The share of belief that no evidence backs, or the variance of the mean."""


def class_evidence(outputs: Tensor, *, activation: Activation = "softplus") -> Evidence:
    """Read the (batch, classes) outputs of a network trained with ``evidential_loss``. They are not logits."""
    alpha = _concentration(outputs, activation)
    strength = alpha.sum(-1, keepdim=True)
    entropy = (alpha / strength * ((strength + 1).digamma() - (alpha + 1).digamma())).sum(-1)
    return Evidence(alpha / strength, entropy, alpha.shape[-1] / strength[..., 0])


def evidential_loss(
    outputs: Tensor,
    labels: Tensor,
    *,
    penalty: float,
    kind: Literal["squared", "log", "digamma"] = "squared",
    activation: Activation = "softplus",
) -> Tensor:
    """The expected loss under a Dirichlet, plus a penalty on evidence for wrong classes (Sensoy et al. 2018).

    Raise ``penalty`` slowly, as ``min(1, epoch / 10)``: at full weight from the start it drives all evidence to zero.
    The paper's activation is ``relu``, under which a class's evidence can die for good.
    """
    if outputs.ndim != 2 or labels.shape != outputs.shape[:1]:
        raise InputError(f"Give (batch, classes) outputs and (batch,) labels, not {outputs.shape} and {labels.shape}.")
    alpha = _concentration(outputs, activation)
    truth = F.one_hot(labels.long(), alpha.shape[1]).to(alpha)
    strength = alpha.sum(1)
    right = (alpha * truth).sum(1)
    probs = alpha / strength[:, None]
    fits = {
        "squared": ((truth - probs) ** 2 + probs * (1 - probs) / (strength[:, None] + 1)).sum(1),
        "log": strength.log() - right.log(),
        "digamma": strength.digamma() - right.digamma(),
    }
    if kind not in fits:
        raise OptionError(f"kind must be one of {listing(fits)}, not {kind!r}.")
    wrong = torch.distributions.Dirichlet(truth + (1 - truth) * alpha)
    misleading = torch.distributions.kl_divergence(wrong, torch.distributions.Dirichlet(torch.ones_like(alpha)))
    return (fits[kind] + penalty * misleading).mean()


def value_evidence(outputs: Tensor) -> Evidence:
    """Read the (batch, 4) outputs of a network trained with ``evidential_regression_loss``."""
    mean, nu, excess, beta = _normal_inverse_gamma(outputs)
    return Evidence(mean, beta / excess, beta / (excess * nu))


def evidential_regression_loss(outputs: Tensor, targets: Tensor, *, penalty: float = 0.01) -> Tensor:
    """A Student t's log loss, plus a penalty on evidence for errors (Amini et al. 2020). Standardise the targets."""
    mean, nu, excess, beta = _normal_inverse_gamma(outputs)
    if targets.shape != mean.shape:
        raise InputError(f"targets must have the shape {tuple(mean.shape)}, not {tuple(targets.shape)}.")
    alpha = 1 + excess
    omega = 2 * beta * (1 + nu)
    error = targets - mean
    normaliser = (math.pi / nu).log() / 2 - alpha * omega.log() + alpha.lgamma() - (alpha + 0.5).lgamma()
    nll = normaliser + (alpha + 0.5) * (nu * error**2 + omega).log()
    return (nll + penalty * error.abs() * (2 * nu + alpha)).mean()


def _concentration(outputs: Tensor, activation: str) -> Tensor:
    if activation not in ("relu", "softplus"):
        raise OptionError(f"activation must be 'relu' or 'softplus', not {activation!r}.")
    return 1 + (F.relu(outputs) if activation == "relu" else F.softplus(outputs))


def _normal_inverse_gamma(outputs: Tensor) -> tuple[Tensor, ...]:
    """The mean, nu, alpha - 1 and beta."""
    if outputs.shape[-1] != 4:
        raise InputError(f"Evidential regression needs four outputs a row, not {outputs.shape[-1]}.")
    return outputs[..., 0], *(F.softplus(outputs[..., 1:]) + 1e-6).unbind(-1)
