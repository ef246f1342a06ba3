"""LABCLIP (Koishigarina, Uselis, Oh 2025)."""

import math
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax

from deadreckon._base.errors import OptionError
from deadreckon._base.progress import track
from deadreckon._base.saveable import saveable
from deadreckon._numerics.adam import Adam
from deadreckon._numerics.arrays import Array, Seed, same_rows, unit_rows
from deadreckon.embeddings._inputs import check_count, directions
from deadreckon.embeddings._stored import Stored


@saveable("embeddings.binding_map")
class BindingMap(Stored):
    """A linear map of text embeddings, after which "red cube, blue ball" no longer matches "blue cube, red ball".

    It starts at the identity and trains contrastively. Image embeddings stay as they are, so a stored gallery stays
    valid. It can only recover a binding that both encoders hold; test it on combinations left out of training.

    >>> images, texts = [[1, 0], [0, 1]], [[1, 1.1], [1.1, 1]]
    >>> binding = dr.embeddings.BindingMap(steps=200, rate=0.05).fit(images, texts)
    >>> binding.transform(texts).argmax(axis=1)
    array([0, 1])
    """

    def __init__(self, *, steps: int = 1000, batch: int = 256, rate: float = 1e-3, rng: Seed = 0) -> None:
        if not 0 < rate < math.inf:
            raise OptionError(f"rate must be positive and finite, not {rate}.")
        self.steps = check_count("steps", steps, 0)
        self.batch = check_count("batch", batch, 2)
        self.rate = rate
        self.rng = rng

    def fit(self, images: Any, texts: Any, negatives: Any = None) -> Self:
        """Row i holds an image, its caption and, optionally, that caption with its attributes exchanged."""
        f = directions(images, "images")
        t = directions(texts, "texts", f.shape[1])
        against = t if negatives is None else directions(negatives, "negatives", f.shape[1])
        count = same_rows(images=f, texts=t, negatives=against)
        differs = (t != against).any(axis=1)
        parameters: list[Array] = [np.eye(f.shape[1], dtype=np.float32), np.zeros(1)]
        rng = np.random.default_rng(self.rng)
        optimiser = Adam(parameters, self.rate)
        for _ in track(range(self.steps), "Training the map"):
            rows = rng.choice(count, min(self.batch, count), replace=False)
            captions = np.vstack([t[rows], against[rows[differs[rows]]]])
            optimiser.step(binding_loss(parameters, f[rows], captions)[1])
        self.matrix_ = parameters[0]
        return self

    def transform(self, texts: Any) -> Array:
        """Mapped text embeddings of unit length, to compare with the images by cosine."""
        return unit_rows(directions(texts, "texts", len(self.matrix_)) @ self.matrix_)


def binding_loss(parameters: list[Array], images: Array, captions: Array) -> tuple[float, list[Array]]:
    """The loss and its gradients for the map and the log-scale. The images' own captions come first, then negatives."""
    count = len(images)
    scale = math.exp(parameters[1][0])
    mapped = captions @ parameters[0]
    lengths = np.linalg.norm(mapped, axis=1, keepdims=True)
    mapped = mapped / lengths
    logits = scale * images @ mapped.T
    by_image = log_softmax(logits, axis=1)
    by_caption = log_softmax(logits[:, :count], axis=0)
    slope = np.exp(by_image)
    slope[:, :count] += np.exp(by_caption) - 2 * np.eye(count)
    slope /= 2 * count
    pull = scale * slope.T @ images
    pull = (pull - mapped * (pull * mapped).sum(axis=1, keepdims=True)) / lengths
    loss = -(np.trace(by_image) + np.trace(by_caption)) / (2 * count)
    return float(loss), [captions.T @ pull, np.array([(slope * logits).sum()])]
