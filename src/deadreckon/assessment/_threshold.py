"""The threshold behind a classifier's stated predictions."""

import math

import numpy as np

from deadreckon.outputs import Outputs

SLACK = 0.01
"""The share of the rarer decision that rounded scores may put on the wrong side."""


def follows_top_class(outputs: Outputs) -> bool:
    """Whether the predictions are the likeliest class, in all but the few rows that rounding may explain."""
    if outputs._predictions is None:
        return True
    probs, predictions = outputs.probs, outputs.predictions
    others = probs[np.arange(len(probs)), predictions] < probs.max(axis=1)
    return bool(others.sum() <= SLACK * (len(probs) - np.bincount(predictions).max()))


def threshold_behind(outputs: Outputs, positive: int) -> float | None:
    """The roundest number that parts the flagged rows from the rest, or None if no threshold does."""
    scores = outputs.probs[:, positive]
    values, where = np.unique(scores, return_inverse=True)
    flagged = outputs.predictions == positive
    if flagged.all() or not flagged.any():
        return None
    # Mistakes if every row at or above each value is flagged.
    flagged_below = np.append(0, np.bincount(where, flagged).cumsum()[:-1])
    unflagged_above = np.bincount(where, ~flagged)[::-1].cumsum()[::-1]
    mistakes = flagged_below + unflagged_above
    best = int(mistakes.argmin())
    if best == 0 or mistakes[best] > SLACK * min(flagged.sum(), (~flagged).sum()) + (values[best] == scores).sum() // 2:
        return None
    below, at = values[best - 1], values[best]
    for decimals in range(1, 16):
        candidate = math.floor(float(at) * 10**decimals + 1e-6) / 10**decimals
        if below < candidate <= at:
            return candidate
    return float(at)
