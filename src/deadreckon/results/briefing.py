"""The gist of an audit or of a monitor's run, for a chat message, a pull request or an experiment tracker."""

from collections.abc import Mapping
from dataclasses import dataclass

from deadreckon._base.results import Interval


@dataclass(frozen=True)
class BriefFigure:
    name: str
    title: str
    is_share: bool
    reference: float
    current: Interval
    basis: str
    level: str


@dataclass(frozen=True)
class Briefing:
    command: str
    subject: str
    """What was judged."""
    level: str
    headline: str
    figures: tuple[BriefFigure, ...]
    reasons: tuple[str, ...]
    next_steps: tuple[str, ...]
    series: Mapping[str, Mapping[int, float]]
    """Numbers to track, each by its window's position. An audit has position 0 alone."""
