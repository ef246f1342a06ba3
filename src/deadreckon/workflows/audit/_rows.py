"""The few target rows that a person should look at."""

from typing import Any

import numpy as np

from deadreckon.estimation import Estimate
from deadreckon.outputs import Outputs
from deadreckon.shift import DomainTest

EACH = 4
MOST_CHARACTERS = 300


def rows_to_look_at(estimate: Estimate) -> list[dict[str, Any]]:
    diagnosis, evidence = estimate.diagnosis, estimate.diagnosis._evidence
    rows, ranked = evidence.near, {}
    if evidence.novelty is not None:
        ranked["least familiar"] = np.argsort(-evidence.novelty, kind="stable")
    if diagnosis.detected and isinstance(domain := diagnosis.tests.get("domain"), DomainTest):
        ranked["typical of the shift"] = domain.typical_rows
    if rows.task == "regression":
        ranked["largest expected error"] = np.argsort(-estimate._rows, kind="stable")
    else:
        ranked["likeliest to be wrong"] = np.argsort(estimate._rows, kind="stable")
    chosen: dict[int, str] = {}
    for why, order in ranked.items():
        chosen |= dict.fromkeys([at for at in order[: 3 * EACH].tolist() if at not in chosen][:EACH], why)
    return [{"row": evidence.rows[at], "why": why, **_about(rows.take([at]))} for at, why in chosen.items()]


def _about(row: Outputs) -> dict[str, Any]:
    fields = {"id": row.ids, "text": row.texts, "path": row.paths}
    about: dict[str, Any] = {name: None if values is None else str(values[0]) for name, values in fields.items()}
    about["text"] = about["text"] and about["text"][:MOST_CHARACTERS]
    said = row.predictions[0]
    if row.task == "regression":
        return about | {"prediction": said, "confidence": None}
    return about | {"prediction": row.classes[said], "confidence": row.probs[0, said]}
