"""Region proportion regularised inference."""

import torch
from torch import Tensor, nn

from deadreckon._base.errors import InputError

TEMPERATURE = 20.0
RATE = 0.025
SHARE_UPDATE = 10
"""The step before which the wanted foreground share is set anew, and weighted more."""


def repri(support: Tensor, masks: Tensor, queries: Tensor, *, steps: int = 49) -> Tensor:
    """(n, h, w) foreground probabilities of new images, from a few labelled ones (Boudiaf et al. 2021).

    For each new image, a cosine classifier is fitted to the labelled pixels, to a low entropy on the image, and to its
    own first guess of the foreground's share. It assumes that every new image holds the object, and finds one if not.

    Args:
        support: (k, channels, h, w) frozen feature maps of the labelled images.
        masks: (k, height, width) their masks of 0 and 1, at any size.
        queries: (n, channels, h, w) feature maps of the new images.
    """
    if support.ndim != 4 or queries.ndim != 4 or masks.ndim != 3 or len(masks) != len(support):
        raise InputError("Give feature maps (images, channels, h, w), and one mask (height, width) a labelled image.")
    if not masks.any() or ((masks != 0) & (masks != 1)).any():
        raise InputError("The masks must hold only 0 and 1, and some pixel of the object.")
    # A cell's label is its share of the object, so that a thin object does not vanish on the coarse grid.
    labels = nn.functional.adaptive_avg_pool2d(
        masks.to(support)[:, None], (support.shape[2], support.shape[3])
    ).flatten()
    known = nn.functional.normalize(support.detach(), dim=1).permute(0, 2, 3, 1).flatten(0, 2)
    new = nn.functional.normalize(queries.detach(), dim=1).flatten(2)
    weights = (labels @ known / labels.sum()).repeat(len(new), 1).requires_grad_()

    def cosines() -> tuple[Tensor, Tensor]:
        directions = TEMPERATURE * nn.functional.normalize(weights, dim=1)
        return directions @ known.T, torch.einsum("nc,ncp->np", directions, new)

    biases = cosines()[1].mean(dim=1, keepdim=True).detach().requires_grad_()
    optimiser = torch.optim.SGD([weights, biases], RATE)
    weight = 1 / len(support)
    with torch.enable_grad():
        for step in range(1, steps + 1):
            on_known, on_new = (values - biases for values in cosines())
            shares = on_new.sigmoid().mean(dim=1).clamp(1e-6, 1 - 1e-6)
            if step in (1, SHARE_UPDATE):
                wanted = shares.detach()
                weight = weight + (step > 1)
            fit = nn.functional.binary_cross_entropy_with_logits(on_known, labels.expand_as(on_known), reduction="none")
            entropy = nn.functional.softplus(on_new) - on_new * on_new.sigmoid()
            divergence = shares * (shares / wanted).log() + (1 - shares) * ((1 - shares) / (1 - wanted)).log()
            optimiser.zero_grad()
            (fit.mean(dim=1) + entropy.mean(dim=1) / len(support) + weight * divergence).sum().backward()
            optimiser.step()
    return (cosines()[1] - biases).sigmoid().detach().view(len(queries), *queries.shape[2:])
