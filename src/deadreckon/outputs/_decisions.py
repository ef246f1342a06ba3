"""Whether a classifier's stated predictions are its top class."""

import numpy as np

from deadreckon.outputs._outputs import Outputs

SLACK = 0.01
"""The share of the rarer decisions that rounded scores may put on the wrong side."""


def follows_top_class(outputs: Outputs) -> bool:
    """Whether the predictions are the likeliest class, in all but the few rows that rounding may explain."""
    if outputs._predictions is None:
        return True
    probs = outputs.probs
    predictions = outputs.predictions
    others = probs[np.arange(len(probs)), predictions] < probs.max(axis=1)
    return bool(others.sum() <= SLACK * (len(probs) - np.bincount(predictions).max()))
