"""What ``condense`` found."""

from dataclasses import dataclass

from deadreckon._base.methods import Method
from deadreckon._base.results import Interval


@dataclass(frozen=True)
class Item:
    item: str
    mean: float
    discrimination: float
    flag: str


@dataclass(frozen=True)
class KnownModel:
    model: str
    score: float
    held_out: float
    """The score predicted for it while it was left out."""


@dataclass(frozen=True)
class NewModel:
    model: str
    score: Interval
    beyond_known: bool
    among_known: bool


@dataclass(frozen=True)
class Condensation:
    source: str
    method: str
    items: int
    error: float
    margin: float
    """Nine in ten known models were predicted within it. It is infinite with too few models."""
    random_error: float
    chosen: tuple[Item, ...]
    flagged: tuple[Item, ...]
    models: tuple[KnownModel, ...]
    new: tuple[NewModel, ...]
    methods_used: tuple[Method, ...]
