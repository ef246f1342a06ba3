"""What ``compare`` found."""

from collections.abc import Mapping
from dataclasses import dataclass

from deadreckon._base.results import Interval


@dataclass(frozen=True)
class Entry:
    model: str
    score: str | None
    """The uncertainty score, or None where the task judges the model itself."""
    value: Interval
    behind: Interval | None
    """How much worse it is than the leader, for which this is None. Above zero throughout means clearly worse."""


@dataclass(frozen=True)
class Ranking:
    title: str
    meaning: str
    higher_is_better: bool
    entries: tuple[Entry, ...]
    """Best first."""


@dataclass(frozen=True)
class Gain:
    """The members' mean against the member that is best on the same task and rows."""

    model: str
    task: str
    members: int
    best_member: int
    member_value: float
    ensemble_value: float
    gain: Interval
    """Positive where the ensemble is better."""


@dataclass(frozen=True)
class Entanglement:
    model: str
    split: str
    correlation: Interval | None
    """Spearman's, between the aleatoric and the epistemic part; None if either is constant."""


@dataclass(frozen=True)
class Reversal:
    """Two models of which each is clearly the better on one set of rows."""

    better_familiar: str
    better_shifted: str


@dataclass(frozen=True, repr=False)
class ComparisonRecord:
    models: tuple[str, ...]
    rows: int
    labelled_rows: int
    shifted_rows: int
    unknown_rows: int
    """Rows of either set whose class the models lack."""
    rankings: Mapping[str, Ranking]
    reversals: tuple[Reversal, ...]
    gains: tuple[Gain, ...]
    entanglements: tuple[Entanglement, ...]
    skipped: Mapping[str, str]
    """What was not measured, and what it needs."""
    notes: tuple[str, ...]
    """What to know before trusting a ranking."""
