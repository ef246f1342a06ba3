"""Make an image model give the same answer when its input moves by a pixel."""

import numpy as np
import torch
from scipy.signal import fftconvolve
from torch import Tensor, nn

from deadreckon._base.errors import InputError
from deadreckon._numerics.arrays import Seed
from deadreckon.nn.tensors import run

LEVELS = 64
"""Steps per unit of pixel value. Whole numbers make a crop's score exact, wherever the crop lies."""
PRIME = 1_000_003


class CropSelection(nn.Module):
    """Gives the model the ``size`` by ``size`` crop whose content has the highest hashed score.

    With m positions along an axis, a move of one pixel keeps the same crop with chance (m - 1) / (m + 1). The crop is
    off centre, which costs some accuracy. Resize images before they can move, never after. After Shifman and Weiss
    2024, with a random filter of whole numbers and a multiplicative hash as the score.

    >>> import torch
    >>> CropSelection(torch.nn.Identity(), 6)(torch.rand(2, 3, 8, 8)).shape
    torch.Size([2, 3, 6, 6])
    """

    def __init__(self, model: nn.Module, size: int, *, rng: Seed = 0) -> None:
        super().__init__()
        self.model = model
        self.size = size
        self.kernel = np.random.default_rng(rng).integers(-100, 101, (1, size, size)).astype(np.float64)

    def forward(self, images: Tensor) -> Tensor:
        if images.ndim != 4 or min(images.shape[2:]) < self.size:
            raise InputError(f"Give batches of images of at least {self.size} by {self.size} pixels.")
        content = (images.detach().cpu().double() * LEVELS).round().sum(1).numpy()
        filtered = np.rint(fftconvolve(content, self.kernel, mode="valid", axes=(1, 2))).astype(np.int64)
        scores = filtered % PRIME * 618_033 % PRIME
        tops, lefts = np.divmod(scores.reshape(len(images), -1).argmax(axis=1), scores.shape[2])
        crops = [
            image[:, top : top + self.size, left : left + self.size]
            for image, top, left in zip(images, tops, lefts, strict=True)
        ]
        return run(self.model, torch.stack(crops))
