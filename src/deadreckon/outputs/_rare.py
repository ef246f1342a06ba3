"""Categories that few rows have. They could identify someone, so saved objects neither name nor use them."""

import numpy as np

from deadreckon._base.limits import FEWEST_SHARED
from deadreckon._numerics.arrays import Array
from deadreckon.outputs._outputs import Outputs
from deadreckon.outputs._space import Space


def common_codes(outputs: Outputs, feature: str) -> Array:
    column = outputs._require("features")[:, outputs.feature_names.index(feature)]
    return np.flatnonzero(np.bincount(column[~np.isnan(column)].astype(np.int64)) >= FEWEST_SHARED)


def shareable_space(reference: Outputs, *others: Outputs) -> Space:
    """A space in which the reference's rare categories count among "the rest"."""
    space = Space().fit(reference, *others)
    if space.field == "features":
        for at, codes in space.levels.items():
            space.levels[at] = codes[np.isin(codes, common_codes(reference, space.names[at]))]
    return space
