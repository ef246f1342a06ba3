"""What the anomaly scores of images share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from deadreckon._base.errors import InputError, MismatchError, TooFewError
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array, Seed, as_array
from deadreckon.nn.tensors import as_batches, tensors
from deadreckon.sampling import deal

BATCH_IMAGES = 32
Images = Tensor | Iterable[Any]
"""A tensor (n, channels, height, width) that is ready for the network, or a loader of such."""


class ImageScore(Fitted, ABC):
    """``fit`` sets ``normal_``: the sorted scores of normal images that played no part in their own score."""

    normal_: Array

    @abstractmethod
    def score(self, images: Images) -> Array:
        """(n,) larger is more unusual."""

    def p_values(self, images: Images) -> Array:
        """Of normal images drawn as the fitted ones were, about ``a`` or fewer get a p-value of at most ``a``."""
        as_high = len(self.normal_) - np.searchsorted(self.normal_, self.score(images))
        return (1 + as_high) / (1 + len(self.normal_))


def batches(images: Images, network: nn.Module) -> Iterator[Tensor]:
    like = next((t for t in tensors(network).values() if t.is_floating_point()), torch.empty(0))
    for batch in as_batches(images):
        if not isinstance(batch, Tensor) or batch.ndim != 4:
            raise InputError("Images must be tensors of shape (n, channels, height, width).")
        yield from (part.to(like) for part in batch.split(BATCH_IMAGES))


def image_folds(count: int, folds: int, units: Any, rng: Seed) -> Array:
    """Each image's fold. Images of one object share one."""
    if units is not None and len(units := as_array(units, "units")) != count:
        raise MismatchError(f"There are {len(units):,} units for {count:,} images. Give one an image.")
    dealt = deal(count, folds, units=units, rng=np.random.default_rng(rng))
    if len(np.unique(dealt)) < folds:
        raise TooFewError(f"This needs normal images of at least {folds} objects, and far more for small p-values.")
    return dealt
