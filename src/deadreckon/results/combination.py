"""What ``combine`` found: accuracy against cost."""

from collections.abc import Mapping
from dataclasses import dataclass

from deadreckon._base.methods import Method
from deadreckon._base.results import Interval


@dataclass(frozen=True)
class Strategy:
    name: str
    kind: str
    """``model``, ``vote``, ``selector``, ``cascade`` or ``oracle``."""
    accuracy: Interval
    """Among the accepted questions."""
    cost: float
    accepted: float = 1.0


@dataclass(frozen=True)
class CombinationRecord:
    """Every figure is from the held-out questions, which also set the cascade's threshold."""

    questions: int
    held_out: int
    best_model: Strategy
    cascade: Strategy
    order: tuple[str, ...]
    threshold: float
    tolerance: float | None
    max_risk: float | None
    strategies: tuple[Strategy, ...]
    curves: Mapping[str, tuple[tuple[float, float], ...]]
    """Cost and accuracy of the ``cascade`` and the ``router``, as their thresholds move and nothing is deferred."""
    methods_used: tuple[Method, ...]
