"""What the ``embeddings`` commands found."""

from collections.abc import Mapping
from dataclasses import dataclass

from deadreckon._base.methods import Method
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon.conformal import RiskThreshold
from deadreckon.results.selection import Source


@dataclass(frozen=True)
class LabelledSource(Source):
    labelled_rows: int


@dataclass(frozen=True)
class Declining:
    declined: float
    error: Interval
    """Of the queries that are left."""


@dataclass(frozen=True)
class Curve:
    coverage: Array
    risk: Array


@dataclass(frozen=True)
class Row:
    row: int
    name: str
    """Its id, or its text or path if rows were asked for."""
    label: str


@dataclass(frozen=True)
class DoubtfulQuery(Row):
    uncertainty: float
    wrong: bool


@dataclass(frozen=True)
class Hub(Row):
    retrieved: int


@dataclass(frozen=True)
class QueryMap:
    places: Array
    uncertainty: Array
    wrong: Array


@dataclass(frozen=True)
class RetrievalRecord:
    gallery: LabelledSource
    queries: LabelledSource | None
    scored: int
    recall: Mapping[int, Interval]
    map_at_r: Interval
    r_auroc: Mapping[str, Interval]
    hubness: float
    declining: tuple[Declining, ...]
    risk_coverage: Curve
    doubtful: tuple[DoubtfulQuery, ...]
    hubs: tuple[Hub, ...]
    mean_retrieved: float
    map: QueryMap | None
    methods_used: tuple[Method, ...]


@dataclass(frozen=True)
class Gallery(Source):
    dropped: int


@dataclass(frozen=True)
class SetSizes:
    coverage: float
    mean_size: float
    largest: int


@dataclass(frozen=True)
class QueryShift:
    detected: bool


@dataclass(frozen=True)
class SearchRecord:
    gallery: Gallery
    queries: Source
    accepted: int | None
    calibration: RiskThreshold | None
    sets: SetSizes | None
    shift: QueryShift | None
