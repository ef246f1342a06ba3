"""What ``monitor`` found. A state keeps the audits of its windows, so those classes are part of the saved format."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from deadreckon._base.results import Interval
from deadreckon._base.saveable import saveable
from deadreckon.io import OutcomeCounts
from deadreckon.shift import Stability

LEVELS = ("ok", "caution", "alarm")


@saveable("window.verdict")
@dataclass(frozen=True)
class WindowVerdict:
    level: str
    headline: str
    reasons: tuple[str, ...]
    next_steps: tuple[str, ...]
    basis: str


@saveable("window.metric")
@dataclass(frozen=True)
class JudgedMetric:
    name: str
    level: str
    basis: str
    reference: Interval
    current: Interval
    tolerance: float


@saveable("window.check")
@dataclass(frozen=True)
class FailedCheck:
    column: str
    problem: str
    reference: float
    target: float
    values: tuple[str | float, ...]
    evidence: str


@saveable("window.feature")
@dataclass(frozen=True)
class MovedFeature:
    name: str
    p_value: float
    effect: float
    change: str


@saveable("window.shift")
@dataclass(frozen=True)
class WindowShift:
    detected: bool = False
    p_value: float | None = None
    kind: str = "none"
    features: tuple[MovedFeature, ...] = ()
    priors: tuple[Mapping[str, Any], ...] = ()
    """Each has a ``class``, and its share of the ``reference`` and of the ``target``."""
    threshold: float | None = None
    psi: Stability | None = None


@saveable("window.group")
@dataclass(frozen=True)
class WindowGroup:
    column: str
    value: str
    share: float
    """Of the window's rows."""
    headline: Interval | None
    basis: str


@saveable("window")
@dataclass(frozen=True)
class Window:
    """An empty window has its start and its rows alone."""

    start: str | None = None
    rows: int = 0
    verdict: WindowVerdict | None = None
    shift: WindowShift | None = None
    estimate: Mapping[str, Interval | None] | None = None
    measured: Mapping[str, Any] | None = None
    """The labelled ``rows``, and an interval for each metric."""
    metrics: tuple[JudgedMetric, ...] = ()
    checks: tuple[FailedCheck, ...] = ()
    groups: tuple[WindowGroup, ...] = ()


@dataclass(frozen=True)
class Stream:
    source: str
    rows: int
    read_as: str | None


@dataclass(frozen=True)
class Monitoring:
    task: str
    reference: Mapping[str, Any]
    """Its ``source``, its ``rows``, and the value of each metric."""
    stream: Stream
    objective: Mapping[str, Any]
    every: str | None
    tolerance: float
    false_alarms: float
    windows: tuple[Window, ...]
    notes: tuple[str, ...]
    outcomes: OutcomeCounts | None
    level: str
    """The worst verdict of the latest window and of those whose verdict is new in this run."""
    deciding: int
    """The position of the last such window with that verdict."""
