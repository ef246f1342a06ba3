"""What ``attribute`` found. A label or a prediction is a class's name or a value."""

from dataclasses import dataclass
from typing import Literal

from deadreckon._base.methods import Method
from deadreckon.results.selection import Source


@dataclass(frozen=True)
class Row:
    row: int
    id: str | None
    text: str | None
    path: str | None
    label: str | float | None


@dataclass(frozen=True)
class TrainingRow(Row):
    doubt: float
    in_doubt: bool
    suggested: str | float


@dataclass(frozen=True)
class ScoredRow(TrainingRow):
    score: float
    spread: float
    noise: bool
    """Whether the score marks a score within the noise of retraining."""


@dataclass(frozen=True)
class Query(Row):
    prediction: str | float
    head: str | float
    """What the refitted head predicts."""


@dataclass(frozen=True)
class ExplainedQuery(Query):
    towards: str | float | None
    harmful: tuple[ScoredRow, ...]
    helpful: tuple[ScoredRow, ...]


@dataclass(frozen=True)
class SharedFailure:
    queries: tuple[Query, ...]
    harmful: tuple[TrainingRow, ...]
    loss: float
    loss_without: float


@dataclass(frozen=True)
class SparseRegion:
    rows: int
    training_rows: int
    predicted: str | float | None
    examples: tuple[Query, ...]


@dataclass(frozen=True)
class TrainingSource(Source):
    without_label: int


@dataclass(frozen=True)
class Head:
    inputs: str
    stands_in: bool
    """Whether its predictions stand in for a model whose scores were not given."""
    agreement: float | None


@dataclass(frozen=True)
class DoubtedLabels:
    doubted: int
    rows: tuple[TrainingRow, ...]


@dataclass(frozen=True)
class AttributionRecord:
    task: str
    method: str
    retrainings: int
    explained: float | None
    train: TrainingSource
    target: Source
    head: Head
    chosen_as: Literal["asked", "failures", "unsure"]
    failures: int | None
    queries: tuple[ExplainedQuery, ...]
    shared_failures: tuple[SharedFailure, ...]
    sparse_regions: tuple[SparseRegion, ...]
    label_errors: DoubtedLabels
    methods_used: tuple[Method, ...]
