"""What an audit of rows without a model shows beside its verdict."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.assessment._assessor import Assessment, Assessor
from deadreckon.outputs import Outputs, text_of

FALSE_DISCOVERIES = 0.1
MOST_ROWS = 100
MOST_COLUMNS = 10


@dataclass(frozen=True)
class FlaggedRow:
    row: int
    id: str | None
    p_value: float
    causes: tuple[str, ...]
    values: tuple[str, ...]
    """Of those features. Empty unless the rows were asked for."""


@dataclass(frozen=True)
class FlaggedRows:
    false_discoveries: float
    """The bound on the expected share of normal rows among the flagged ones."""
    flagged: int
    fewest: int
    rows: tuple[FlaggedRow, ...]
    """Those with the highest scores."""
    causes: dict[str, int]
    """How many flagged rows each feature is the first cause of."""


@dataclass(frozen=True)
class AnomalyDetails:
    anomalies: FlaggedRows | None

    def at_positions(self, positions: Array) -> "AnomalyDetails":
        """For a target that is a sample of a file, with the file's own row numbers."""
        if self.anomalies is None:
            return self
        rows = tuple(replace(row, row=int(positions[row.row])) for row in self.anomalies.rows)
        return AnomalyDetails(replace(self.anomalies, rows=rows))


def anomaly_details(assessor: Assessor, assessment: Assessment, show_rows: bool) -> AnomalyDetails:
    target = assessment.target
    if target is None or assessment.diagnosis is None or (detector := assessment.diagnosis._evidence.detector) is None:
        return AnomalyDetails(None)
    flags = detector.flag(target, false_discoveries=FALSE_DISCOVERIES)
    order = np.argsort(-flags.scores, kind="stable")[: min(MOST_ROWS, flags.flagged.sum())]
    rows = tuple(
        FlaggedRow(
            row=at,
            id=None if target.ids is None else text_of(target.ids[at]),
            p_value=float(flags.p_values[at]),
            causes=flags.causes[at],
            values=tuple(_cell(target, at, name) for name in flags.causes[at] if show_rows),
        )
        for at in order.tolist()
    )
    causes = Counter(own[0] for own in flags.causes if own).most_common(MOST_COLUMNS)
    return AnomalyDetails(FlaggedRows(FALSE_DISCOVERIES, int(flags.flagged.sum()), flags.fewest, rows, dict(causes)))


def _cell(rows: Outputs, row: int, feature: str) -> str:
    value = rows._require("features")[row, rows.feature_names.index(feature)]
    if np.isnan(value):
        return "empty"
    return rows.categories[feature][int(value)] if feature in rows.categories else f"{value:.5g}"
