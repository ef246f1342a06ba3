"""Numbers as people read them. An undefined figure, which JSON gives as None, reads "n/a"."""

import math
from collections.abc import Mapping
from typing import Any

from deadreckon._base.results import Interval

Json = Mapping[str, Any]


def percent(share: float | None, decimals: int = 1) -> str:
    return "n/a" if share is None or not math.isfinite(share) else f"{100 * share:.{decimals}f}%"


def number(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 1000 or isinstance(value, int) else f"{value:#.3g}".rstrip(".")


def p_value(p: float | None) -> str:
    return "n/a" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def span(interval: Interval | Json, share: bool = True) -> str:
    """An interval's two ends, as percentages or as plain numbers."""
    show = percent if share else number
    ends = vars(interval) if isinstance(interval, Interval) else interval
    return f"{show(ends['low'])} to {show(ends['high'])}"


def short(text: object, most: int = 28) -> str:
    words = str(text)
    return words if len(words) <= most else words[: most - 1] + "…"
