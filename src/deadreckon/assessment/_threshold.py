"""The threshold behind a classifier's stated predictions."""

import math

import numpy as np

from deadreckon.outputs import SLACK, Outputs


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
    return roundest(values[best - 1], values[best])


def roundest(below: np.floating, at: np.floating) -> float:
    """The number with the fewest decimals that is over one score and not over the next, in their own precision."""
    for decimals in range(1, 16):
        candidate = math.floor(float(at) * 10**decimals + 1e-6) / 10**decimals
        if below < candidate <= at:
            return candidate
    return float(at)
