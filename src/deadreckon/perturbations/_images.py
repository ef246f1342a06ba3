"""Changes to images, through torchvision. An image is a (channels, height, width) tensor of floats from 0 to 1.

The ladders follow the idea of Hendrycks and Dietterich 2019, but these are not ImageNet-C's settings.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base.errors import import_extra
from deadreckon.perturbations._perturbation import Perturbation, row_by_row

if TYPE_CHECKING:
    from torch import Tensor


def for_images() -> tuple[Perturbation, ...]:
    """Noise, blur, compression, light, small shifts, crops, rotation and style statistics. It needs ``torch``."""
    ladders: list[tuple[str, Any, tuple[float, ...], str, str]] = [
        ("noise", _noise, (0.02, 0.04, 0.08, 0.12, 0.18), "noise of deviation {}", "augmentation"),
        ("blur", _blur, (0.5, 1, 1.5, 2, 3), "a blur of {} px", "augmentation"),
        ("compression", _jpeg, (50, 25, 15, 10, 7), "JPEG quality {}", "augmentation"),
        ("brightness", _brightness, (0.8, 0.6, 0.45, 0.3, 0.15), "{:.0%} of the light", "style_shift"),
        ("contrast", _contrast, (0.7, 0.5, 0.35, 0.2, 0.1), "{:.0%} of the contrast", "style_shift"),
        ("style", _style, (0.2, 0.4, 0.6, 0.8, 1.0), "colour statistics moved {:.0%} to random ones", "style_shift"),
        ("shift", _shift, (1, 2, 3, 5, 8), "moved by {} px", "crop_selection"),
        ("crop", _crop, (0.95, 0.9, 0.8, 0.7, 0.6), "cropped to {:.0%} of each side", "augmentation"),
        ("rotation", _rotate, (3, 7, 12, 20, 30), "turned by {} degrees", "augmentation"),
    ]
    return tuple(
        Perturbation(name, row_by_row(change), settings, wording, remedy)
        for name, change, settings, wording, remedy in ladders
    )


def _transforms() -> Any:
    return import_extra("torchvision.transforms.v2.functional", "torch")


def _noise(image: "Tensor", deviation: float, rng: np.random.Generator) -> "Tensor":
    # torchvision's own noise draws from the global generator, which would tie a row to its batch.
    return (image + deviation * image.new_tensor(rng.standard_normal(image.shape, np.float32))).clamp(0, 1)


def _blur(image: "Tensor", deviation: float, _: np.random.Generator) -> "Tensor":
    radius = min(math.ceil(3 * deviation), min(image.shape[1:]) - 1)
    return _transforms().gaussian_blur(image, [2 * radius + 1] * 2, [float(deviation)] * 2)


def _jpeg(image: "Tensor", quality: int, _: np.random.Generator) -> "Tensor":
    # On a Pillow image, torchvision uses Pillow's codec. Its own is deprecated.
    transforms = _transforms()
    picture = transforms.jpeg(transforms.to_pil_image((image * 255).round().byte()), quality)
    return transforms.pil_to_tensor(picture).to(image.dtype) / 255


def _brightness(image: "Tensor", factor: float, _: np.random.Generator) -> "Tensor":
    return _transforms().adjust_brightness(image, factor)


def _contrast(image: "Tensor", factor: float, _: np.random.Generator) -> "Tensor":
    return _transforms().adjust_contrast(image, factor)


def _style(image: "Tensor", share: float, rng: np.random.Generator) -> "Tensor":
    """Each channel's mean and deviation move towards random ones, as in adaptive instance normalisation."""
    mean = image.mean((1, 2), keepdim=True)
    deviation = image.std((1, 2), keepdim=True) + 1e-6
    new_mean = mean.lerp(image.new_tensor(rng.uniform(0.2, 0.8, mean.shape)), share)
    new_deviation = deviation.lerp(image.new_tensor(rng.uniform(0.05, 0.35, mean.shape)), share)
    return ((image - mean) / deviation * new_deviation + new_mean).clamp(0, 1)


def _shift(image: "Tensor", pixels: int, rng: np.random.Generator) -> "Tensor":
    """Up, down, left or right, with the edge repeated."""
    down, right = ((0, 1), (0, -1), (1, 0), (-1, 0))[rng.integers(4)]
    padded = _transforms().pad(image, [pixels], padding_mode="edge")
    return _transforms().crop(padded, pixels * (1 - down), pixels * (1 - right), *image.shape[1:])


def _crop(image: "Tensor", share: float, rng: np.random.Generator) -> "Tensor":
    size = np.array(image.shape[1:])
    kept = np.maximum(1, np.round(size * share)).astype(int)
    corner = np.round((size - kept) * rng.random(2)).astype(int)
    return _transforms().resized_crop(image, *corner.tolist(), *kept.tolist(), size.tolist()).clamp(0, 1)


def _rotate(image: "Tensor", degrees: float, rng: np.random.Generator) -> "Tensor":
    """The edge is repeated into the corners, since black ones would be a second change."""
    transforms = _transforms()
    margin = max(image.shape[1:]) // 4
    padded = transforms.pad(image, [margin], padding_mode="edge")
    turned = transforms.rotate(padded, float(degrees * rng.choice([-1, 1])), transforms.InterpolationMode.BILINEAR)
    return transforms.center_crop(turned, list(image.shape[1:]))
