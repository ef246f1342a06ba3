"""Probability maps and masks in files of their own."""

from pathlib import Path

import numpy as np

from deadreckon._base.errors import FileError
from deadreckon._numerics.arrays import Array


def read_pixels(path: Path, *, probabilities: bool = False) -> Array:
    """A .npy array, or a picture's values as they are stored. As probabilities, white is 1."""
    from PIL import Image

    try:
        if path.suffix.lower() == ".npy":
            return np.load(path, allow_pickle=False)
        with Image.open(path) as image:
            pixels = np.asarray(image)
    except (OSError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise FileError(f"{str(path)!r} cannot be read as a picture or a .npy file ({error}).") from None
    if pixels.ndim == 3:
        opaque = pixels.shape[2] == 3 or (pixels[..., -1] == 255).all()
        colours = pixels[..., : 1 if pixels.shape[2] == 2 else 3]
        if not opaque or (colours != colours[..., :1]).any():
            raise FileError(f"{str(path)!r} has colours or transparency. Save it as grey levels, or with a palette.")
        pixels = pixels[..., 0]
    return pixels / np.float32(np.iinfo(pixels.dtype).max) if probabilities and pixels.dtype.kind == "u" else pixels
