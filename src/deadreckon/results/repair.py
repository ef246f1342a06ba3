"""What ``repair`` measured, on reference rows that each head was tuned and fitted without."""

from dataclasses import dataclass

from deadreckon._base.methods import Method
from deadreckon._base.results import Interval


@dataclass(frozen=True)
class Change:
    """Accuracy on some rows, before and after."""

    name: str
    rows: int
    before: Interval
    after: Interval
    gain: Interval


@dataclass(frozen=True)
class RepairRecord:
    source: str
    method: Method
    attributes: tuple[str, ...]
    mirrors_decision: bool
    """Whether an inferred attribute may be just the model's prediction. Its rare groups are then the model's errors."""
    inferred: bool
    worst_before: Change | None
    worst_after: Change | None
    """Among the groups with enough rows to judge. The worst group after the repair can be another one."""
    unusual: Change | None
    """All rows outside the largest group of their class."""
    original_mix: Change
    groups: tuple[Change, ...]
