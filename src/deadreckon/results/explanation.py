"""What ``explain`` found."""

from dataclasses import dataclass

from deadreckon._base.methods import Method
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array


@dataclass(frozen=True)
class Example:
    row: int
    id: str | None
    label: str
    prediction: str
    text: str | None
    path: str | None
    columns: tuple[str, ...]
    """A few of its features, the telling ones first."""


@dataclass(frozen=True)
class Side:
    """The reference rows of one class that go with a shortcut, or against it."""

    rows: int
    accuracy: Interval
    examples: tuple[Example, ...]


@dataclass(frozen=True)
class ClassSides:
    label: str
    usual_value: int
    usual: Side
    against: Side


@dataclass(frozen=True)
class Value:
    value: int
    usual_for: tuple[str, ...]
    names: tuple[str, ...]
    """Words and columns that go with the value within a class."""


@dataclass(frozen=True)
class FoundShortcut:
    """All figures are of reference rows, each placed by a fit that left it out."""

    number: int
    share_against: float
    accuracy_with: Interval
    accuracy_against: Interval
    p_value: float
    recognisable: float
    """The share of rows against it that still lean towards their own class. Wrong labels would give a half."""
    mirrors_decision: bool
    """Whether the rows against it are just the model's errors, so that the attribute may be the prediction itself."""
    values: tuple[Value, ...]
    classes: tuple[ClassSides, ...]


@dataclass(frozen=True)
class Slice:
    method: str
    rows: int
    accuracy: Interval
    accuracy_elsewhere: float
    names: tuple[str, ...]
    examples: tuple[Example, ...]


@dataclass(frozen=True)
class Concept:
    number: int
    names: tuple[str, ...]
    share: float
    """Of the reference's rows, in which it is active."""
    target_share: float | None
    shifted: bool
    """Whether those two shares differ by more than chance."""
    reliance: dict[str, float] | None
    """By class, the signed spread of its term in the logit. None if the head is not linear in the embeddings."""
    changed: float | None
    """The share of predictions that change without it."""
    examples: tuple[Example, ...]


@dataclass(frozen=True)
class Concepts:
    variance_explained: float
    """Of held-out embeddings."""
    recurring_atoms: float
    linearity: float
    unexplained: float
    found: tuple[Concept, ...]


@dataclass(frozen=True)
class AttributedRow:
    example: Example
    tokens: tuple[tuple[str, float], ...]
    _pixels: Array | None = None
    _values: Array | None = None


@dataclass(frozen=True)
class AttributionCheck:
    method: str
    deletion: Interval
    randomisation: float | None
    passed: bool


@dataclass(frozen=True)
class Predictions:
    method: str
    passed: bool
    checked_rows: int
    checks: tuple[AttributionCheck, ...]
    rows: tuple[AttributedRow, ...]


@dataclass(frozen=True)
class ExplanationRecord:
    source: str
    train_source: str | None
    rows: int
    accuracy: Interval
    shortcuts: tuple[FoundShortcut, ...]
    slices: tuple[Slice, ...]
    concepts: Concepts | None
    predictions: Predictions | None
    skipped: dict[str, str]
    methods_used: tuple[Method, ...]
    seed: int | None
    """`repair` finds the same shortcuts only with the same seed."""
