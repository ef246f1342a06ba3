"""Network dissection: which labelled concept each unit fires on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import zoom

from deadreckon._base.errors import InputError, check_fraction
from deadreckon._numerics.arrays import Array, as_array, as_floats

LEAST_OVERLAP = 0.04


@dataclass(frozen=True)
class Dissection:
    concepts: tuple[str, ...]
    iou: Array
    """(units, concepts): total intersection over total union."""

    @property
    def names(self) -> tuple[str | None, ...]:
        """Each unit's best concept, if its IoU is over 0.04."""
        return tuple(self.concepts[row.argmax()] if row.max() > LEAST_OVERLAP else None for row in self.iou)


def dissect(activations: Any, masks: Mapping[str, Any], *, top: float = 0.01) -> Dissection:
    """Compare where each unit is in its ``top`` share with each concept's mask. Bau et al. 2020.

    Give (n, units) activations with (n,) masks, or (n, units, h, w) maps with (n, height, width) masks, to which the
    maps are enlarged. A concept that is much commoner than ``top`` cannot reach a high IoU.

    >>> dissect(np.arange(100.0)[:, None], {"last": np.arange(100) == 99}).names
    ('last',)
    """
    units = as_floats(activations, "activations", ndim=(2, 4))
    given = [as_array(mask, f"the mask {name!r}").astype(bool) for name, mask in masks.items()]
    if len({mask.shape for mask in given}) != 1 or given[0].ndim != units.ndim - 1 or len(given[0]) != len(units):
        raise InputError(f"Give masks of one shape, with {len(units)} rows and {units.ndim - 1} dimensions.")
    truth = np.reshape(given, (len(given), -1))
    level = 1 - check_fraction("top", top)
    iou = []
    for maps in np.swapaxes(units, 0, 1):
        enlarged = zoom(maps, np.divide(given[0].shape, maps.shape), order=1, mode="nearest", grid_mode=True).ravel()
        fires = enlarged > np.quantile(enlarged, level)
        shared = truth[:, fires].sum(axis=1)
        iou.append(shared / np.maximum(truth.sum(axis=1) + fires.sum() - shared, 1))
    return Dissection(tuple(masks), np.array(iou))
