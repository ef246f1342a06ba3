"""What ``diff`` and ``stress`` find. They hold figures, and ``report`` words them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from deadreckon._base.results import Interval
from deadreckon.assessment import Level
from deadreckon.estimation import Rehearsal
from deadreckon.paired._change import Change, Gate
from deadreckon.paired._losers import Loser


@dataclass(frozen=True)
class Example:
    """A row whose decision changed."""

    row: int
    id: str | None
    old: str
    new: str
    label: str | None
    _inputs: tuple[Any, ...] = field(default=(), repr=False)
    """Its text or picture, before and after any change. Kept only if rows were asked for."""


@dataclass(frozen=True)
class Move:
    old: str
    new: str
    rows: int


@dataclass(frozen=True)
class Outcomes:
    """Among the labelled rows whose decision changed."""

    broken: int
    """Their error rose: for a classifier, they were right and are now wrong."""
    fixed: int
    neither: int


@dataclass(frozen=True)
class GuardCheck:
    """The old version's guard, applied to both versions."""

    holds: bool | None
    """None where labels are too few to tell."""
    figures: Mapping[str, tuple[Interval, Interval]] = field(default_factory=dict)
    """``accepted``, and with labels ``coverage`` and ``risk``: old, then new."""
    promised: Mapping[str, float] = field(default_factory=dict)
    refusal: str = ""
    """Why the guard cannot read the new outputs."""


@dataclass(frozen=True, repr=False, eq=False)
class Difference:
    task: str
    rows: int
    unmatched: tuple[int, int]
    """The rows that only the old, and only the new, version has. They are left out."""
    labelled_rows: int
    churn: Interval
    """The share of decisions that differ. For an encoder, a row's decision is its nearest neighbour."""
    gate: Gate
    basis: Literal["measured", "sampled", "partly_labelled", "unlabelled"]
    changes: tuple[Change, ...]
    """For each metric of the objective. Without labels there are none."""
    labels_needed: int | None
    """About how many more labels would settle an undecided gate, if these rows can."""
    outcomes: Outcomes | None
    moves: tuple[Move, ...]
    classes: tuple[Loser, ...]
    groups: tuple[Loser, ...]
    slices: tuple[Loser, ...]
    """Where the error rose most or, without labels, where most decisions changed."""
    figures: Mapping[str, tuple[float, float]]
    """Confidence and calibration: old, then new."""
    distances: Mapping[str, float]
    """How far the outputs moved: quantiles for a regressor, and the neighbours kept for embeddings."""
    guard: GuardCheck | None
    examples: tuple[Example, ...]


@dataclass(frozen=True)
class StressResult:
    """One perturbation at one strength."""

    perturbation: str
    strength: int
    setting: str
    value: float
    low: float
    high: float
    """The headline metric: the clean figure plus the ends of the paired change."""
    worse: bool
    """Whether some metric of the objective clearly loses more than its margin."""
    changes: tuple[Change, ...]
    flipped: float
    remedy: str
    classes: tuple[Loser, ...] = ()
    examples: tuple[Example, ...] = ()
    audit: Level | None = None
    """The verdict of an audit that saw half of these rows without their labels, if one was rehearsed."""
    missed: bool = False
    """Whether that audit said ``ok`` to a loss of its own tolerance or more."""


@dataclass(frozen=True, repr=False, eq=False)
class StressFindings:
    task: str
    inputs: str
    """``image``, ``text`` or ``table``."""
    rows: int
    metric: str
    clean: Interval
    results: tuple[StressResult, ...]
    errors: Mapping[str, str]
    """What the model raised, for each perturbation that it could not run on."""
    rehearsal: Rehearsal | None

    @property
    def breaking_points(self) -> tuple[StressResult, ...]:
        """For each perturbation that does harm, the first strength that does. The mildest come first."""
        first = {result.perturbation: result for result in reversed(self.results) if result.worse}
        return tuple(sorted(first.values(), key=lambda result: (result.strength, -result.changes[0].loss.value)))
