"""Image files as upright RGB pictures."""

import hashlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF", "JPEG2000")
"""Pillow hands some other formats to outside programs."""


class Unreadable(Exception):
    """One input cannot be used. The rest go on."""


def open_image(path: str) -> tuple[Image.Image, bytes]:
    """The picture, and a digest of the file's content."""
    if not Path(path).is_file():
        raise Unreadable("no such file")
    Image.init()
    try:
        with Path(path).open("rb") as file:
            image: Image.Image = Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I;16"):
                image = _in_eight_bits(image)
            if image.mode in ("I", "F"):
                raise Unreadable("its pixels have no fixed range, so save it as a PNG of 8 or 16 bits")
            image = _on_a_ground(image) if image.has_transparency_data else image.convert("RGB")
            file.seek(0)
            return image, hashlib.file_digest(file, "sha256").digest()
    except UnidentifiedImageError:
        raise Unreadable("not an image in a known format") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise Unreadable(getattr(error, "strerror", None) or str(error)) from None


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """Cameras and scanners store 8, 10, 12 or 14 bits in 16, and the brightest pixel shows how many."""
    pixels = np.asarray(image)
    bits = next(bits for bits in (8, 10, 12, 14, 16) if int(pixels.max()) < 2**bits)
    return Image.fromarray((pixels >> (bits - 8)).astype(np.uint8))


def _on_a_ground(image: Image.Image) -> Image.Image:
    """On white, as a viewer shows it, unless all that is drawn is white too."""
    image = image.convert("RGBA")
    shown = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    if np.asarray(shown).min() < 250:
        return shown
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image).convert("RGB")


def fixed_picture() -> Image.Image:
    """A fixed picture. Saved heads hold a model's response to it, so it must never change."""
    y, x = np.mgrid[:256, :256]
    return Image.fromarray(np.dstack([x, y, (x // 32 + y // 32) % 2 * 255]).astype(np.uint8))
