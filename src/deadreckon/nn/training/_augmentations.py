"""Random changes to batches of (batch, channels, height, width) images. They draw from PyTorch's generator."""

import torch
from torch import Tensor
from torch.nn import functional as F

from deadreckon._base.errors import InputError, OptionError, import_extra, listing

FIELDS = ("translate", "rotate", "scale", "shear", "brightness")


def check_images(images: Tensor) -> None:
    if images.ndim != 4 or not images.is_floating_point():
        raise InputError(f"Give floating-point (batch, channels, height, width) images, not {tuple(images.shape)}.")


def cutmix(images: Tensor, labels: Tensor, classes: int, *, alpha: float = 1.0) -> tuple[Tensor, Tensor]:
    """Paste in a patch of another image, and mix the labels by area, with torchvision. Yun et al. 2019."""
    check_images(images)
    return import_extra("torchvision.transforms.v2", "torch").CutMix(alpha=alpha, num_classes=classes)(images, labels)


@torch.no_grad()
def noise2net(images: Tensor, *, strength: float = 0.75, width: int = 16, blocks: int = 4) -> Tensor:
    """Pass each image of the batch's first half through a random residual network of its own. Hendrycks et al. 2021.

    The blocks' weight is drawn between half of ``strength`` and all of it. In this variant a block is three plain
    convolutions, where the authors' code has a Res2Net block.
    """
    check_images(images)
    count = (len(images) + 1) // 2
    channels = images.shape[1]
    weight = strength * (1 + torch.rand(()).item()) / 2
    maps = images[:count].flatten(0, 1)[None]
    for _ in range(blocks):
        hidden = maps
        for inputs, outputs, size in ((channels, width, 1), (width, width, 3), (width, channels, 1)):
            kernels = images.new_empty(count * outputs, inputs, size, size).normal_()
            hidden = F.conv2d(hidden if hidden is maps else hidden.relu(), kernels, padding="same", groups=count)
            hidden = F.instance_norm(hidden)
        maps = maps + weight * hidden
    return torch.cat([maps.reshape(count, *images.shape[1:]), images[count:]])


def random_field(images: Tensor, *, transform: str = "translate", amplitude: float = 1 / 3) -> Tensor:
    """A transform whose size varies smoothly over each image. Mansfield et al. 2023.

    ``transform`` is translate, rotate, scale, shear or brightness. Each field's peak is drawn up to ``amplitude``.
    """
    check_images(images)
    if transform not in FIELDS:
        raise OptionError(f"There is no transform {transform!r}. Choose from {listing(FIELDS)}.")
    return transformed(images, transform, amplitude * _smooth_fields(images), amplitude * _smooth_fields(images))


def transformed(images: Tensor, transform: str, first: Tensor, second: Tensor) -> Tensor:
    """With (batch, height, width) parameters. Lengths are in half-widths, and angles in half-turns."""
    if transform == "brightness":
        return images + first[:, None]
    identity = torch.eye(2, 3).to(images).expand(len(images), 2, 3)
    x, y = F.affine_grid(identity, list(images.shape), align_corners=False).unbind(-1)
    cos = (torch.pi * first).cos()
    sin = (torch.pi * first).sin()
    sources = {
        "translate": (x + first, y + second),
        "rotate": (cos * x - sin * y, sin * x + cos * y),
        "scale": ((1 + first) * x, (1 + second) * y),
        "shear": (x + first * y, y + second * x),
    }
    return F.grid_sample(images, torch.stack(sources[transform], -1), padding_mode="border", align_corners=False)


def _smooth_fields(images: Tensor) -> Tensor:
    """White noise shaped to the power spectrum |k|^-gamma, for gamma from 7 to 10."""
    count, _, height, width = images.shape
    waves = torch.hypot(torch.fft.fftfreq(height)[:, None], torch.fft.rfftfreq(width)) * max(height, width)
    waves[0, 0] = torch.inf
    spectrum = torch.fft.rfft2(torch.randn(count, height, width)) * waves ** -((7 + 3 * torch.rand(count, 1, 1)) / 2)
    fields = torch.fft.irfft2(spectrum, s=(height, width))
    return (torch.rand(count, 1, 1) * fields / fields.abs().amax((1, 2), keepdim=True)).to(images)
