"""Several labels a row, each with a probability of its own."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from deadreckon._base.errors import InputError, MismatchError, MissingError, listing
from deadreckon._base.limits import MAX_CLASSES
from deadreckon._numerics.arrays import Array, as_array, as_floats, row_name, same_rows
from deadreckon.outputs._fields import within_limit
from deadreckon.outputs._labels import find_names, text_of, unique_names
from deadreckon.outputs.tasks._sets import USUAL_THRESHOLD, Items, SetTask

if TYPE_CHECKING:
    from deadreckon.outputs._outputs import Outputs

NO_LABELS = "(none)"
"""A row that has none of the labels, since an empty cell means that nobody has looked."""


class MultiLabel(SetTask):
    """Labels and predictions are (n, k) flags. A row that nobody has labelled holds -1 throughout."""

    name = "multilabel"
    item = "labels"
    how_to_label = f"Write each row's labels in the label column, with ; between them, or {NO_LABELS}."

    def check(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        if (fields["probs"] is None) == (fields["logits"] is None):
            raise MissingError("Several labels a row need either probs or logits, with one column for each label.")
        name = "logits" if fields["probs"] is None else "probs"
        scores = within_limit(as_floats(fields[name], name, ndim=(2,)), name, MAX_CLASSES, "labels")
        same_rows(**{name: scores})
        probs = expit(scores) if name == "logits" else scores
        if (outside := ((probs < 0) | (probs > 1)).any(axis=1)).any():
            raise InputError(f"probs is outside 0 to 1 in {row_name(outside.argmax())}. If these are logits, say so.")
        named = fields["classes"] is not None
        classes = unique_names(fields["classes"] if named else range(probs.shape[1]), "classes", probs.shape[1])
        state: dict[str, Any] = {"_probs": probs, "classes": classes, "_named": named}
        if fields["labels"] is not None:
            state["labels"] = label_flags(fields["labels"], classes, "labels")
        if fields["predictions"] is not None:
            state["_predictions"] = label_flags(fields["predictions"], classes, "predictions") == 1
        return state

    def blank_labels(self, outputs: "Outputs", rows: int) -> Array:
        return np.full((rows, len(outputs.classes)), self.no_label, np.int8)

    def predictions(self, outputs: "Outputs") -> Array:
        return outputs._require("_probs") >= USUAL_THRESHOLD

    def with_threshold(self, outputs: "Outputs", threshold: Any, positive: int) -> "Outputs":
        probs = outputs.probs
        return outputs._evolve(_predictions=probs >= np.asarray(threshold, probs.dtype))

    def as_if_right(self, outputs: "Outputs") -> "Outputs":
        return outputs._evolve(labels=outputs.predictions.astype(np.int8))

    def reordered(self, outputs: "Outputs", order: Array) -> dict[str, Any]:
        names = ("_probs", "_predictions", "labels")
        return {name: values[:, order] for name in names if (values := getattr(outputs, name)) is not None}

    def items(self, outputs: "Outputs") -> Items:
        scores = outputs._require("_probs")[..., None]
        return Items(scores, np.broadcast_to(np.int8(1), scores.shape), outputs.predictions[..., None])

    def judged_items(self, outputs: "Outputs") -> tuple[Items, Array]:
        return self.items(outputs), np.maximum(outputs._require("labels"), 0)[..., None]

    def predicted_sets(self, outputs: "Outputs", least: float) -> tuple[Array, Array]:
        return outputs.predictions, self.items(outputs).set_scores[..., 0] >= least

    def set_columns(self, predictions: Array, sets: Array, classes: tuple[str, ...]) -> dict[str, Any]:
        names = np.array(classes, object)
        return {
            "prediction": [names[row].tolist() for row in predictions],
            "set": [names[row].tolist() for row in sets],
        }

    def score_columns(self, outputs: "Outputs") -> Array:
        return outputs.probs

    def identity(self, outputs: "Outputs") -> bytes:
        return outputs.probs.max(axis=1).astype("<f4").tobytes()

    def read_labels(self, values: Any, outputs: "Outputs", classes: Sequence[str]) -> Array:
        flags = label_flags(values, classes, "labels")
        return flags if tuple(classes) == outputs.classes else flags[:, find_names(outputs.classes, classes)]

    def read_label(self, text: str, outputs: "Outputs") -> Array:
        return _flags_of(_names_in(text, outputs.classes), outputs.classes)

    def write_labels(self, labels: Array, outputs: "Outputs") -> list[str | None]:
        return [None if row[0] < 0 else _as_text(row == 1, outputs.classes) for row in labels]

    def write_predictions(self, outputs: "Outputs") -> Array:
        return np.array([_as_text(row, outputs.classes) for row in outputs.predictions], object)


def label_flags(values: Any, classes: Sequence[str], name: str) -> Array:
    """(n, k) from flags, or from each row's names: a list, or a text with ; between them. None is no label yet."""
    if not isinstance(values, list | tuple):
        values = as_array(values, name)
        if values.ndim == 2 and values.dtype.kind not in "US":
            return _checked(as_floats(values, name, ndim=(2,), gaps=True), len(classes), name)
        if values.dtype.kind not in "USO":
            raise InputError(f"{name} must have a column of 0 and 1 for each label, but has shape {values.shape}.")
    rows = np.empty((len(values), len(classes)))
    for at, cell in enumerate(values):
        try:
            rows[at] = _row(cell, classes)
        except InputError as error:
            raise InputError(f"{name} in {row_name(at)} is {error}") from None
    return _checked(rows, len(classes), name)


def _row(cell: Any, classes: Sequence[str]) -> Any:
    if isinstance(cell, set | frozenset):
        cell = [text_of(member) for member in cell]
    if not np.ndim(cell):
        text = text_of(cell).strip()
        return _flags_of(_names_in(text, classes), classes) if text else np.nan
    members = as_array(cell, "a row").tolist()
    if all(isinstance(member, str) for member in members):
        return _flags_of(members, classes)
    if len(members) != len(classes):
        raise InputError(f"{len(members)} numbers. Give 0 or 1 for each of the {len(classes)} labels, or their names.")
    return as_floats(members, "a row", ndim=(1,), gaps=True)


def _checked(flags: Array, width: int, name: str) -> Array:
    if flags.shape[1] != width:
        raise MismatchError(f"{name} has {flags.shape[1]} columns, but there are scores for {width} labels.")
    blank = np.isnan(flags).all(axis=1) | (flags == -1).all(axis=1)
    if (bad := ~blank & ((flags != 0) & (flags != 1)).any(axis=1)).any():
        raise InputError(
            f"{name} is not 0 or 1 for every label in {row_name(bad.argmax())}. Fill in the whole row, or none of it."
        )
    if name == "predictions" and blank.any():
        raise InputError(f"predictions is empty in {row_name(blank.argmax())}. For no label, write {NO_LABELS}.")
    return np.where(blank[:, None], -1, flags).astype(np.int8)


def _names_in(text: str, classes: Sequence[str]) -> list[str]:
    if text in classes:
        return [text]
    if text.startswith("["):
        try:
            return [text_of(member) for member in json.loads(text)]
        except (ValueError, RecursionError):  # pandas writes a list as Python does.
            return re.findall(r"'([^']*)'", text) or [text]
    if text.lower() == NO_LABELS or (text.lower() == "none" and find_names([text], classes)[0] < 0):
        return []
    marks = "".join(mark for mark in ";|," if not any(mark in name for name in classes)) or ";"
    return [part.strip() for part in re.split(f"[{marks}]", text) if part.strip()]


def _flags_of(names: Sequence[str], classes: Sequence[str]) -> Array:
    found = find_names(names, classes)
    flags = np.zeros(len(classes), np.int8)
    if (found < 0).any():
        raise InputError(
            f"{names[int(found.argmin())][:60]!r}, which is not among {listing(classes)}. Write the model's labels "
            f"with ; between them, or {NO_LABELS}."
        )
    flags[found] = 1
    return flags


def _as_text(flags: Array, classes: Sequence[str]) -> str:
    names = [classes[at] for at in np.flatnonzero(flags).tolist()]
    return json.dumps(names) if any(";" in name for name in names) else "; ".join(names) or NO_LABELS
