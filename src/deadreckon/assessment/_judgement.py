"""From one metric's figures to the size of the harm, and from that to a level."""

import math
from dataclasses import dataclass
from typing import Literal

from deadreckon._base.results import Interval
from deadreckon.metrics import Metric

Level = Literal["ok", "caution", "alarm"]
Basis = Literal["estimated", "sampled", "measured"]
LEVELS: tuple[Level, ...] = ("ok", "caution", "alarm")


def worst(*levels: Level) -> Level:
    return max(levels, key=LEVELS.index, default="ok")


@dataclass(frozen=True)
class Judgement:
    """One metric on the target, against the reference."""

    metric: Metric
    level: Level
    basis: Basis
    reference: Interval
    current: Interval
    """The figure that the level rests on: measured, sampled or estimated, in that order of preference."""
    loss: Interval
    """In the units of the tolerance. A gain is a negative loss."""
    tolerance: float
    estimated: Interval | None = None
    sampled: Interval | None = None
    measured: Interval | None = None
    """On the rows that have labels, however few."""
    beyond_chance: bool = False
    """Whether sampling noise, on both sides, cannot explain the loss."""
    early_labels: Level = "ok"
    """What labels on only some rows show: ``alarm`` if the harm stands even with every other row right."""

    @property
    def contradicted(self) -> bool:
        """Whether the labels and the label-free range have nothing in common."""
        if self.basis == "estimated" or self.estimated is None:
            return False
        return self.current.high < self.estimated.low or self.estimated.high < self.current.low


def loss_of(metric: Metric, before: float, now: Interval) -> Interval:
    """In points for a share, and otherwise as a share of the reference's figure."""
    scale = 1.0 if metric.is_share else max(abs(before), 1e-300)
    value, low, high = ((figure - before) / scale for figure in (now.value, now.low, now.high))
    direction = metric.direction or (-1 if value > 0 else 1)
    return Interval(-value, -high, -low) if direction == 1 else Interval(value, low, high)


def differs(metric: Metric, before: Interval, now: Interval) -> bool:
    """Whether the target is worse by more than the two intervals allow together (Newcombe 1998)."""
    if now.value < before.value:
        reach = math.hypot(now.high - now.value, before.value - before.low)
        return metric.direction >= 0 and before.value - now.value > reach
    reach = math.hypot(now.value - now.low, before.high - before.value)
    return metric.direction <= 0 and now.value - before.value > reach


def level_of(
    loss: Interval, tolerance: float, *, basis: Basis, changed: bool, beyond_chance: bool, wanted: bool
) -> Level:
    """``alarm`` when a loss of the tolerance is likely, and ``caution`` when it remains possible.

    ``changed`` says that the data are known to differ from the reference. ``wanted`` says that the owner named the
    metric or that it is the headline. The others are noisy, and are not to raise caution by their noise alone.
    """
    if beyond_chance and loss.value >= tolerance:
        return "alarm"
    if changed and basis != "measured" and loss.value >= 2 * tolerance:
        return "alarm"
    if changed and (wanted or basis != "measured"):
        return "caution" if loss.high >= tolerance else "ok"
    if not wanted:
        return "caution" if changed and loss.value >= tolerance else "ok"
    # With no shift, the range is sampling noise, and a worry only when it is very wide or its middle is a loss.
    return "caution" if loss.value >= tolerance or loss.high >= 2 * tolerance else "ok"
