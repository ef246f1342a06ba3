"""What a guard promises, and the tally of its decisions on a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from deadreckon._base.results import Interval, document


@dataclass(frozen=True)
class Promise:
    value: float
    statement: str
    basis: str
    """``guaranteed`` or ``estimated``."""
    assumption: str


@dataclass(frozen=True)
class Remedy:
    name: str
    summary: str


@dataclass(frozen=True)
class GuardDescription:
    task: str
    classes: tuple[str, ...]
    needs: Mapping[str, Any]
    """The fields that rows must have beside the model's output."""
    rows: Mapping[str, int]
    shift: str | None
    remedy: Remedy
    performance: Interval | None
    """Of the headline metric on the target."""
    objective: Mapping[str, Any]
    promises: Mapping[str, Promise]
    expected: Mapping[str, float]
    accepted_by_class: Mapping[str, float]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The JSON names the performance after its metric."""
        found = document(self)
        found[self.objective["metrics"][0]] = found.pop("performance")
        found["shift"] = self.shift and {"kind": self.shift}
        found["accepted_by_class"] = [{"class": name, "share": x} for name, x in found["accepted_by_class"].items()]
        return found


@dataclass(frozen=True)
class DecisionTally:
    rows: int
    accepted: int
    deferred: Mapping[str, int]
    set_size: float | None
    measured: Mapping[str, Any] | None
    """The labelled ``rows``, an interval for each promise that they can check, and those of each of the ``classes``."""
    promises: Mapping[str, Promise]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in document(self).items() if key != "set_size" or value is not None}


@dataclass(frozen=True)
class OnlineState:
    """What an online guard for forecasts has learned."""

    method: str
    coverage: float
    delay: int
    series: int
    horizons: tuple[int, ...]
    outcomes: int
    waiting: int
    """Forecasts that have an interval and no outcome yet."""
    latest: str
    """The time of the latest outcome that was learned from."""

    def to_dict(self) -> dict[str, Any]:
        return document(self)


@dataclass(frozen=True)
class OnlineTally:
    rows: int
    too_old: int
    """Rows without an interval, since later outcomes had been learned from."""
    labelled: int
    coverage: float | None
    median_width: float | None
    guard: OnlineState

    def to_dict(self) -> dict[str, Any]:
        return document(self)
