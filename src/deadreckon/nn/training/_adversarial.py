"""Adversarial Bayesian augmentation."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from deadreckon.nn.tensors import evaluating, run
from deadreckon.nn.training._augmentations import check_images

WIDTH = 8
PRIOR_WEIGHT = 1e-3


def adversarial_views(
    model: nn.Module, images: Tensor, labels: Tensor, *, steps: int = 10, rate: float = 0.005, blocks: int = 2
) -> tuple[Tensor, Tensor]:
    """Two draws from a random convolutional network that was trained to raise the loss. Cheng, Gokhale, Yang 2023.

    Train on 0.25 of the clean loss and 0.75 of ``jensen_shannon`` over the clean batch and both views. In this variant
    the network starts afresh for each batch, and pays for leaving its prior. The model is left as it was.
    """
    check_images(images)
    sizes = [images.shape[1], *[WIDTH] * (blocks - 1), images.shape[1]]
    kernel = 1 + 2 * int(torch.randint(4, ()))
    # Weights are in units of the prior's deviation, which keeps each layer's variance.
    means = [images.new_empty(out, into, kernel, kernel).normal_().requires_grad_() for into, out in pairwise(sizes)]
    log_deviations = [torch.full_like(mean, -2.0, requires_grad=True) for mean in means]
    blend = torch.rand(len(images), 1, 1, 1).to(images)

    def draw() -> Tensor:
        maps = images
        for mean, log_deviation in zip(means, log_deviations, strict=True):
            weights = (mean + log_deviation.exp() * torch.randn_like(mean)) / math.sqrt(mean[0].numel())
            maps = F.leaky_relu(F.conv2d(maps, weights, padding="same"), 0.2)
        return torch.lerp(images, maps, blend)

    parameters = [*means, *log_deviations]
    optimiser = torch.optim.Adam(parameters, rate, maximize=True)
    with evaluating(model):
        for _ in range(steps):
            with torch.enable_grad():
                pairs = zip(means, log_deviations, strict=True)
                divergence = sum(((m.square() + (2 * s).exp() - 1) / 2 - s).mean() for m, s in pairs)
                optimiser.zero_grad()
                (F.cross_entropy(run(model, draw()), labels) - PRIOR_WEIGHT * divergence).backward(inputs=parameters)
            optimiser.step()
        return draw(), draw()


def jensen_shannon(*logits: Tensor) -> Tensor:
    """The mean divergence of several predictions of the same rows from their average."""
    logs = torch.stack(logits).log_softmax(-1)
    average = logs.logsumexp(0) - math.log(len(logits))
    return (logs.exp() * (logs - average)).sum(-1).mean()
