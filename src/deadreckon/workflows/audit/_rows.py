"""The few target rows that a person should look at."""

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.assessment import NotableRow
from deadreckon.estimation import Estimate
from deadreckon.metrics import METRICS
from deadreckon.outputs import Outputs, task_of
from deadreckon.shift import DomainTest

EACH = 4
MOST_CHARACTERS = 300


def rows_to_look_at(estimate: Estimate, show_rows: bool) -> tuple[NotableRow, ...]:
    diagnosis = estimate.diagnosis
    evidence = estimate.diagnosis._evidence
    rows = evidence.subsample
    ranked = {}
    if evidence.novelty is not None:
        ranked["least familiar"] = np.argsort(-evidence.novelty, kind="stable")
    if diagnosis.detected and isinstance(domain := diagnosis.tests.get("domain"), DomainTest):
        ranked["typical of the shift"] = domain.typical_rows
    expected = estimate._rows[: len(rows)]
    if METRICS[rows.task][0].direction == 1:
        ranked["likeliest to be wrong"] = np.argsort(expected, kind="stable")
    elif task_of(rows).has_model:
        ranked["largest expected error"] = np.argsort(-expected, kind="stable")
    chosen: dict[int, str] = {}
    for why, order in ranked.items():
        chosen |= dict.fromkeys([at for at in order[: 3 * EACH].tolist() if at not in chosen][:EACH], why)
    return tuple(_about(rows.take([at]), int(evidence.rows[at]), why, show_rows) for at, why in chosen.items())


def _about(row: Outputs, position: int, why: str, show_rows: bool) -> NotableRow:
    def cell(values: Array | None) -> str | None:
        return None if values is None else str(values[0])[:MOST_CHARACTERS]

    task = task_of(row)
    # A prediction that is not a class or a number is the model's own text, which is as private as its input.
    prediction = task.write_predictions(row).tolist()[0]
    hidden = isinstance(prediction, str) and not row.classes and not show_rows
    return NotableRow(
        row=position,
        why=why,
        id=cell(row.ids),
        text=cell(row.texts) if show_rows else None,
        path=str(row.paths[0]) if show_rows and row.paths is not None else None,
        prediction="" if hidden else prediction,
        confidence=float(row.probs[0, row.predictions[0]]) if task.has_classes else None,
    )
