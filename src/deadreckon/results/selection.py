"""What ``select`` chose."""

from collections.abc import Mapping
from dataclasses import dataclass

from deadreckon._base.methods import Method
from deadreckon.evaluation import Fidelity


@dataclass(frozen=True)
class Source:
    source: str
    rows: int


@dataclass(frozen=True)
class SelectionRecord:
    method: str
    pool: Source
    target: Source | None
    chosen_rows: int
    out: str
    classes: Mapping[str, float] | None
    """Their shares of the chosen rows, largest first."""
    fidelity: Mapping[str, Fidelity] | None
    """Against the target: of the ``chosen`` rows, and of as many ``random`` ones."""
    methods_used: tuple[Method, ...]
