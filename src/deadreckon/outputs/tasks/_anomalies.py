"""Rows without any model, which are normal or anomalous."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base.errors import InputError, MissingError, OptionError, TooFewError
from deadreckon._numerics.arrays import Array, count_of, row_name
from deadreckon.outputs._labels import distinct, name_key
from deadreckon.outputs.tasks._task import Task

if TYPE_CHECKING:
    from deadreckon.outputs._outputs import Outputs

KINDS = dict.fromkeys(("1", "yes", "anomalous", "anomaly", "abnormal"), 1.0) | dict.fromkeys(("0", "no", "normal"), 0.0)


class Anomalies(Task):
    """The label is 1 for an anomalous row and 0 for a normal one.

    Every prediction is 0, since to pass a row on is to take it for normal. So the error is the share of anomalies.
    """

    name = "anomalies"
    has_model = False
    no_label = math.nan
    how_to_label = "Write normal or anomalous for each row in the label column, from the top down."

    def recognises(self, fields: Mapping[str, Any]) -> bool:
        return fields["features"] is not None and fields["embeddings"] is None

    def check(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        if fields["features"] is None and fields["embeddings"] is None:
            raise MissingError("The task anomalies needs features or embeddings.")
        if any(fields[name] is not None for name in ("logits", "probs", "predictions", "classes")):
            raise OptionError("The task anomalies takes no model's output and no classes. Leave those out.")
        # Stored predictions keep the number of rows known where the inputs are dropped to save memory.
        state = {
            "_predictions": np.zeros(_row_count(fields["features" if fields["embeddings"] is None else "embeddings"]))
        }
        return state | ({} if fields["labels"] is None else {"labels": _kinds(fields["labels"])})

    def arguments(self, outputs: "Outputs", fields: dict[str, Any]) -> dict[str, Any]:
        return {name: values for name, values in fields.items() if name != "predictions"}

    def as_reference(self, outputs: "Outputs") -> "Outputs":
        """Rows without a label are taken for normal, and known anomalies are left out."""
        normal = outputs if outputs.labels is None else outputs.take(outputs.labels != 1)
        if not len(normal):
            raise TooFewError(outputs._about("every row is labelled anomalous. The reference must hold normal rows."))
        return self.as_if_right(normal)

    def labelled(self, labels: Array) -> Array:
        return ~np.isnan(labels)

    def predictions(self, outputs: "Outputs") -> Array:
        return np.zeros(len(outputs))

    def errors(self, outputs: "Outputs") -> Array:
        return np.full(len(outputs), np.nan) if outputs.labels is None else outputs.labels

    def sort_keys(self, outputs: "Outputs") -> tuple[list[Array], list[Array]]:
        return [], []

    def score_columns(self, outputs: "Outputs") -> Array:
        return np.zeros((len(outputs), 1))

    def identity(self, outputs: "Outputs") -> bytes:
        inputs = outputs._require("features") if outputs.embeddings is None else outputs.embeddings
        return np.nan_to_num(inputs).astype("<f4").tobytes()

    def read_labels(self, values: Any, outputs: "Outputs", classes: Sequence[str]) -> Array:
        return _kinds(values)

    def read_label(self, text: str, outputs: "Outputs") -> float:
        if name_key(text) not in KINDS:
            raise InputError(f"{text[:60]!r}. Write normal or anomalous (or 0 or 1), or leave it empty.")
        return KINDS[name_key(text)]

    def write_labels(self, labels: Array, outputs: "Outputs") -> list[str | None]:
        return [None if np.isnan(label) else "anomalous" if label else "normal" for label in labels]

    def write_predictions(self, outputs: "Outputs") -> Array:
        return np.full(len(outputs), "", object)


def _row_count(inputs: Any) -> int:
    """Of a table, an array or a mapping of columns."""
    rows = next(iter(inputs.values()), ()) if isinstance(inputs, Mapping) else inputs
    return len(rows) if hasattr(rows, "columns") else count_of(rows)


def _kinds(values: Any) -> Array:
    texts, where, _ = distinct(values, "labels")
    for at, text in enumerate(texts):
        if text.strip() and name_key(text) not in KINDS:
            raise InputError(
                f"labels is {text[:60]!r} in {row_name(np.argmax(where == at))}. Without a model's output, a label is "
                "1 for an anomaly and 0 for a normal row. For a model, add its logits, probs or predictions."
            )
    return np.array([KINDS.get(name_key(text), math.nan) for text in texts])[where]
