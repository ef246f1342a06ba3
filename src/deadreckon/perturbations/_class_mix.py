"""A new mix of classes, as weights on the rows that are already there."""

import numpy as np

from deadreckon._numerics.arrays import Array


def class_mix_weights(labels: Array, favoured: int, share: float) -> Array:
    """Row weights under which ``share`` of all the other classes' weight has moved to the favoured class."""
    own = labels == favoured
    return np.where(own, 1 + share * (~own).sum() / own.sum(), 1 - share)
