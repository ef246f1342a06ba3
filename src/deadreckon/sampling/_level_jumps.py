"""Forecasts that do not carry on from their series' past, as after a change of units or a wrong join."""

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.outputs import Outputs
from deadreckon.sampling._series import series_columns, series_names, usual_step

BEYOND = 2.0
"""How many times the reference's largest move a series must jump."""
MOST_SERIES = 0.5
"""One series can really jump. This share of them at once is taken for a fault."""


def level_jumps(reference: Outputs, target: Outputs) -> Array:
    """(n,) for each target row, how far its series' first forecasts lie from its last outcomes. 0 without a fault."""
    jumps = np.zeros(len(target))
    if target.times is None:
        return jumps
    reference = reference.take(reference.labelled & ~np.isnat(reference._require("times")))
    columns = series_columns(reference)
    old_names = series_names(reference, columns)
    new_names = series_names(target, columns)
    step = usual_step(reference._require("times"), old_names)[0]
    old_rows = _by_series(old_names, reference._require("times"))
    jumped = []
    for name, new in _by_series(new_names, target.times).items():
        if (old := old_rows.get(name)) is None or not step:
            continue
        gap = (target.times[new[0]] - reference._require("times")[old[-1]]) / np.timedelta64(1, "us") / step
        jump = _jump(reference._require("labels")[old], target.predictions[new], round(gap))
        if jump is not None:
            jumps[new] = jump
            jumped.append(jump > 0)
    return jumps if jumped and np.mean(jumped) >= MOST_SERIES else np.zeros(len(target))


def _by_series(names: Array, times: Array) -> dict[str, Array]:
    """Each series' dated rows, in order of time."""
    order = np.lexsort([times, names])
    order = order[~np.isnat(times[order])]
    distinct, starts = np.unique(names[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


def _jump(outcomes: Array, forecasts: Array, gap: int) -> float | None:
    """Means over several steps are compared, which evens out seasons. None if the past is too short to judge by."""
    width = min(len(forecasts), len(outcomes) // 5)
    lag = width + gap - 1
    if width < 1 or gap < 1 or width + lag > len(outcomes) / 2:
        return None
    totals = np.append(0.0, np.cumsum(outcomes))
    levels = (totals[width:] - totals[:-width]) / width
    moves = np.abs(levels[lag:] - levels[:-lag])
    if levels.min() > 0:  # A series that has grown also moves by more.
        moves = np.maximum(moves, moves * levels[-1] / levels[:-lag])
    jump = abs(forecasts[:width].mean() - levels[-1])
    return float(jump) if jump > BEYOND * moves.max() else 0.0
