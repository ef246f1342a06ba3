"""What a stress test showed of the estimators, for one model."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Trial:
    """One audit of changed rows whose labels were known."""

    kind: str
    """The diagnosed kind of shift."""
    truth: float
    estimate: float
    methods: Mapping[str, float]


@dataclass(frozen=True)
class Rehearsal:
    metric: str
    classes: tuple[str, ...]
    trials: tuple[Trial, ...]
