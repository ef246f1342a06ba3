"""A language model's answer a row, which is right or wrong."""

import json
import math
import zlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base.errors import InputError
from deadreckon._numerics.arrays import Array, as_array, row_name
from deadreckon.outputs._labels import text_of
from deadreckon.outputs.tasks._task import Task

if TYPE_CHECKING:
    from deadreckon.outputs._outputs import Outputs

GRADES = dict.fromkeys(("1", "1.0", "true", "yes", "y", "right", "correct"), 1.0)
GRADES |= dict.fromkeys(("0", "0.0", "false", "no", "n", "wrong", "incorrect"), 0.0)
MOST_CHARACTERS = 30_000
"""A spreadsheet's cell holds little more."""


class Answers(Task):
    """The label is 1 for a right answer and 0 for a wrong one.

    Every prediction is 1, since to give an answer is to claim that it is right. So accuracy is the share of right
    answers, and never that of a detector. The features are the signals.
    """

    name = "answers"
    no_label = math.nan
    derives_features = True
    task_fields = text_fields = ("record",)
    how_to_label = "Write right or wrong for each answer in the label column, from the top down."

    def check(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        if fields["features"] is None or any(fields[name] is not None for name in ("logits", "probs")):
            raise InputError('Make answers with dr.read(log, task="answers") or dr.answers.outputs(rows).')
        return {} if fields["labels"] is None else {"labels": _grades(fields["labels"])}

    def labelled(self, labels: Array) -> Array:
        return ~np.isnan(labels)

    def predictions(self, outputs: "Outputs") -> Array:
        return np.ones(len(outputs))

    def errors(self, outputs: "Outputs") -> Array:
        return np.full(len(outputs), np.nan) if outputs.labels is None else 1 - outputs.labels

    def sort_keys(self, outputs: "Outputs") -> tuple[list[Array], list[Array]]:
        return [], [] if outputs.units is None else [outputs.units.astype(str)]

    def score_columns(self, outputs: "Outputs") -> Array:
        """The answer's length, which any two logs share. The signals are compared as features."""
        if outputs.features is None or "answer_words" not in outputs.feature_names:
            return np.zeros((len(outputs), 1))
        return np.nan_to_num(outputs.features[:, [outputs.feature_names.index("answer_words")]])

    def identity(self, outputs: "Outputs") -> bytes:
        marks = [zlib.crc32(json.dumps([row.get("prompt"), row.get("answer")]).encode()) for row in _records(outputs)]
        return np.array(marks, "<u4").tobytes()

    def row_check(self, row: "Outputs") -> int:
        return zlib.crc32(text_of(_records(row)[0].get("id")).encode())

    def read_labels(self, values: Any, outputs: "Outputs", classes: Sequence[str]) -> Array:
        return _grades(values)

    def read_label(self, text: str, outputs: "Outputs") -> float:
        if text.lower() not in GRADES:
            raise InputError(f"{text[:60]!r}. Write right or wrong (or 1 or 0), or leave it empty.")
        return GRADES[text.lower()]

    def write_labels(self, labels: Array, outputs: "Outputs") -> list[str | None]:
        return [None if np.isnan(label) else "right" if label else "wrong" for label in labels]

    def sheet_columns(self, rows: "Outputs") -> dict[str, Any]:
        """No judge's score and no signal, since people who see one tend to agree with it."""
        records = _records(rows)
        keys = [key for key in ("prompt", "context", "answer") if any(key in record for record in records)]
        return {key: [record.get(key, "")[:MOST_CHARACTERS] for record in records] for key in keys}

    def write_predictions(self, outputs: "Outputs") -> Array:
        return np.array([record.get("answer", "") for record in _records(outputs)], object)


def _records(outputs: "Outputs") -> list[dict[str, Any]]:
    return [json.loads(text) for text in outputs.task_fields.get("record", ["{}"] * len(outputs))]


def _grades(values: Any) -> Array:
    texts = [text_of(value).strip().lower() for value in as_array(np.array(values, object), "labels").ravel()]
    for row, text in enumerate(texts):
        if text and text not in GRADES:
            raise InputError(f"labels is {text[:60]!r} in {row_name(row)}. Give 1 for a right answer and 0 otherwise.")
    return np.array([GRADES.get(text, math.nan) for text in texts])
