"""Windows that only a mistyped date can have opened."""

from collections.abc import Mapping

import numpy as np

from deadreckon.workflows.monitor._calendar import Calendar

MOST_SHARE = 0.01
LONGEST_GAP = 3


def strays(rows: Mapping[int, int], calendar: Calendar) -> list[int]:
    """The windows at either end that hold a hundredth of the rows or less, and lie beyond a long gap or after today.

    ``rows`` counts each window's rows. Nothing is lost: a window that fills is no longer a stray.
    """
    if calendar.every is None:
        return []
    numbers = np.array(sorted(rows))
    sizes = np.array([rows[number] for number in numbers])
    few = max(1, min(MOST_SHARE * sizes.sum(), sizes.max() / 10)) if sizes.max() >= 10 else 0
    tomorrow = (np.datetime64("now", "us") + np.timedelta64(1, "D")).astype(np.int64)
    apart = np.diff(numbers) > LONGEST_GAP + 1
    future = np.diff(numbers > calendar.windows(np.array([tomorrow]))[0])
    before = np.cumsum(sizes)[:-1]
    early = np.flatnonzero(apart & (before <= few))
    late = np.flatnonzero((apart | future) & (sizes.sum() - before <= few))
    first = early.max(initial=-1) + 1
    last = late.min(initial=len(numbers) - 1)
    return [*numbers[:first].tolist(), *numbers[last + 1 :].tolist()]
