"""Everything that an audit shows, worked out once. ``report`` turns it into text, JSON and a page."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from deadreckon._base.methods import Method
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon.assessment._assessor import Assessment
from deadreckon.assessment._trade_off import OperatingPoint
from deadreckon.groups import Group, Slice
from deadreckon.io import OutcomeCounts
from deadreckon.metrics import Measurements
from deadreckon.shift import Baseline, Explanation, Stability


@dataclass(frozen=True)
class Calibration:
    """What cross-validation on the reference picks."""

    method: str
    keeps_ranking: bool
    held_out_nll: Mapping[str, float]


@dataclass(frozen=True)
class ClassFigures:
    basis: Literal["measured", "estimated"]
    figures: Mapping[str, Mapping[str, Interval]]
    """Precision, recall and F1 by class."""
    confusion: Array
    """(k + 1, k) shares of all rows, by true and predicted class. The last row is for classes the model lacks."""


@dataclass(frozen=True)
class Goal:
    """A wanted precision, recall or share flagged, and the threshold that gives it, if any does."""

    metric: str
    wanted: float
    given: bool
    """Whether the owner asked for it. Otherwise it is the reference's figure."""
    point: OperatingPoint | None


@dataclass(frozen=True)
class Thresholds:
    current: float | None
    basis: Literal["measured", "estimated"]
    """Of the target's figures, or of the reference's if there is no target."""
    reference: tuple[OperatingPoint, ...]
    target: tuple[OperatingPoint, ...]
    goals: tuple[Goal, ...]


@dataclass(frozen=True)
class GroupFigures:
    measured_on: Literal["reference", "target"]
    coverage: float
    max_risk: float
    """Of the guard whose coverage and deferrals are given."""
    groups: tuple[Group, ...]
    worst_slices: tuple[Slice, ...]


@dataclass(frozen=True)
class NotableRow:
    row: int
    why: str
    id: str | None
    text: str | None
    path: str | None
    """These two are None unless the rows were asked for."""
    prediction: str | float
    confidence: float | None


@dataclass(frozen=True, eq=False)
class AuditRecord:
    assessment: Assessment
    baseline: Baseline
    reference: Measurements
    calibration: Calibration | None
    groups: GroupFigures | None
    thresholds: Thresholds | None
    methods_used: tuple[Method, ...]
    show_rows: bool
    measured: Measurements | None = None
    classes: ClassFigures | None = None
    explanation: Mapping[str, Explanation] | None = None
    rows_to_look_at: tuple[NotableRow, ...] = ()
    labels_needed: tuple[tuple[float, int], ...] = ()
    """Margins, each with the labels that it needs in all."""
    stability: Stability | None = None
    outcomes: OutcomeCounts | None = None
    of_task: Any = None
    """What the task's row of ``TASK_DETAILS`` gives. The JSON has its fields at the top level."""
    file_rows: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """For a side that was read as a sample of a file, the rows kept and the rows in all."""

    @property
    def target_rows(self) -> int:
        return self.file_rows.get("target", (0, self.assessment.rows))[1]
