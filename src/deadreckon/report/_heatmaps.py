"""Attributions drawn over the picture or the words that they belong to."""

import base64
import io

import numpy as np
from markupsafe import Markup
from PIL import Image
from scipy.ndimage import gaussian_filter

from deadreckon.results.explanation import AttributedRow

SIDE = 200
ORANGE = np.array([1.0, 0.5, 0.0])


def heatmap(row: AttributedRow) -> Markup:
    """The picture as the model saw it, beside a grey copy that is orange where it gave credit. Or shaded words."""
    if row._pixels is None or row._values is None:
        return _words(row.tokens)
    pixels = np.broadcast_to(np.moveaxis(row._pixels, 0, -1), (*row._values.shape, 3))
    pixels = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
    # Gradients change sign from pixel to pixel, so they are smoothed before the negative part is dropped.
    credit = np.maximum(gaussian_filter(row._values, len(pixels) / 28), 0)
    opacity = 0.85 * credit[..., None] / (credit.max() or 1)
    shaded = (1 - opacity) * pixels.mean(axis=2, keepdims=True) + opacity * ORANGE
    both = Image.fromarray((255 * np.hstack([pixels, shaded])).astype(np.uint8))
    both.resize((round(SIDE * both.width / both.height), SIDE)).save(small := io.BytesIO(), "JPEG", quality=80)
    return Markup('<img alt="attribution" src="data:image/jpeg;base64,{}">').format(
        base64.b64encode(small.getvalue()).decode()
    )


def _words(tokens: tuple[tuple[str, float], ...]) -> Markup:
    largest = max((abs(value) for _, value in tokens), default=0) or 1
    shaded = Markup('<span style="background:rgba({},{:.2f})">{}</span>')
    return Markup(" ").join(
        shaded.format("255,160,0" if value > 0 else "60,140,255", 0.8 * abs(value) / largest, word)
        for word, value in tokens
    )
