"""One class a row."""

import difflib
import hashlib
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base.errors import AmbiguousError, InputError, MismatchError, MissingError, TooFewError, listing
from deadreckon._numerics.arrays import Array, as_array, as_floats, row_name, same_rows
from deadreckon._numerics.softmax import TINY, log_odds, log_softmax, softmax
from deadreckon.outputs import _fields
from deadreckon.outputs._labels import (
    NEW_CLASS,
    UNKNOWN,
    UNLABELLED,
    are_signs,
    classes_from_labels,
    find_names,
    name_key,
    resolve_labels,
    spread_evenly,
    unique_names,
)
from deadreckon.outputs.tasks._task import Task

if TYPE_CHECKING:
    from deadreckon.outputs._outputs import Outputs

SCORES = ("logits", "probs", "member_logits")


class Classification(Task):
    name = "classification"
    has_classes = True
    no_label = UNLABELLED

    def recognises(self, fields: Mapping[str, Any]) -> bool:
        if any(fields[name] is not None for name in SCORES):
            return True
        if fields["predictions"] is None:
            return False
        first = as_array(fields["predictions"], "predictions").ravel()[:1].tolist()
        named_decisions = bool(first) and isinstance(first[0], str | bytes | bool)
        return named_decisions or fields["classes"] is not None or fields["confidence"] is not None

    def check(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        if any(fields[name] is not None for name in ("std", "quantiles", "member_predictions")):
            raise InputError("std, quantiles and member_predictions are for regression: leave them or the scores out.")
        if top_only := all(fields[name] is None for name in SCORES):
            fields = _with_scores_from_decisions(fields)
        elif fields["confidence"] is not None:
            raise AmbiguousError("confidence stands in for the scores of every class. Give one or the other.")
        state, classes = _checked_scores(fields)
        count = state["logits" if "logits" in state else "_probs"].shape[1]
        names = unique_names(range(count) if classes is None else classes, "classes", count)
        state |= {"classes": names, "_named": classes is not None, "_top_only": top_only}
        numeric = _are_numbers(classes)
        if fields["labels"] is not None:
            state["labels"], state["_outside"] = resolve_labels(fields["labels"], names, numbers_are_names=numeric)
            if state["_outside"] is not None and classes is None and not (state["labels"] >= 0).any():
                found = listing(np.unique(state["_outside"][state["_outside"] != ""]))
                raise AmbiguousError(
                    f"The labels are names ({found}) but the score columns have none. Give classes, in column order."
                )
            if classes is None and count == 2 and are_signs(state["labels"]):
                raise AmbiguousError(
                    "The labels are -1 and 1, and -1 would mean a class that the model lacks. If it is the first "
                    "class, give classes=[-1, 1]. If not, give classes=[0, 1]."
                )
        if fields["predictions"] is not None:
            state["_predictions"] = _checked_decisions(fields["predictions"], names, numeric)
        return state

    def labelled(self, labels: Array) -> Array:
        return labels != UNLABELLED

    def predictions(self, outputs: "Outputs") -> Array:
        return (outputs.probs if outputs.logits is None else outputs.logits).argmax(axis=1)

    def with_threshold(self, outputs: "Outputs", threshold: float, positive: int) -> "Outputs":
        """Rows at or above the threshold get the positive class, and the rest the likeliest of the others."""
        others = np.array(outputs.probs)
        others[:, positive] = -1
        flagged = outputs.probs[:, positive] >= threshold
        return outputs._evolve(_predictions=np.where(flagged, positive, others.argmax(axis=1)))

    def errors(self, outputs: "Outputs") -> Array:
        if outputs.labels is None:
            return np.full(len(outputs), np.nan)
        return np.where(outputs.labelled, outputs.labels != outputs.predictions, np.nan)

    def sort_keys(self, outputs: "Outputs") -> tuple[list[Array], list[Array]]:
        # Rounding keeps rows tied whose scores differ only by the order in which classes were summed.
        odds = log_odds(outputs._as_logits(TINY), outputs.predictions).round(9)
        return [odds], [outputs.predictions]

    def score_columns(self, outputs: "Outputs") -> Array:
        first = 1 if len(outputs.classes) == 2 else 0
        # Single precision makes the same scores tie whichever width each file stored them in.
        return outputs.probs[:, first:].astype(np.float32, copy=False)

    def score_points(self, outputs: "Outputs", floor: float) -> Array:
        return log_softmax(outputs._as_logits(floor))

    def identity(self, outputs: "Outputs") -> bytes:
        names = np.array([hashlib.sha256(name_key(name).encode()).digest()[:2] for name in outputs.classes], "S2")
        return names[outputs.predictions].tobytes()

    def row_check(self, row: "Outputs") -> int:
        # The odd factor keeps round scores away from the edge of a step, where float width would matter.
        return int(row.probs.max() * 31.4159)

    def read_labels(self, values: Any, outputs: "Outputs", classes: Sequence[str]) -> Array:
        positions, outside = resolve_labels(values, classes)
        _warn_of_new_classes(outside, classes)
        return np.array([*map(outputs.classes.index, classes), UNLABELLED, UNKNOWN])[positions]

    def read_label(self, text: str, outputs: "Outputs") -> int:
        if (position := find_names([text], outputs.classes)[0]) >= 0:
            return int(position)
        if name_key(text) in (NEW_CLASS, "-1"):
            return UNKNOWN
        close = difflib.get_close_matches(text, outputs.classes, 1, 0.5)
        hint = f"Did you mean {close[0]!r}?" if close else f"The classes are {listing(outputs.classes, 12)}."
        raise InputError(
            f"{text[:60]!r}, which is not a class. {hint} Write {NEW_CLASS!r} for a class that the model lacks, or "
            "leave it empty."
        )

    def write_labels(self, labels: Array, outputs: "Outputs") -> list[str | None]:
        return [(*outputs.classes, None, NEW_CLASS)[int(label)] for label in labels]

    def write_predictions(self, outputs: "Outputs") -> Array:
        return np.array(outputs.classes)[outputs.predictions]


def _are_numbers(classes: Any) -> bool:
    return classes is not None and as_array(classes, "classes").dtype.kind in "iuf"


def _checked_scores(fields: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    """The scores to store, and the classes as given or as a data frame's columns name them."""
    logits, probs, members, classes = (fields[name] for name in (*SCORES, "classes"))
    if logits is not None and probs is not None:
        raise AmbiguousError("Both logits and probs are given, and they could disagree. Keep one.")
    state: dict[str, Any] = {}
    if members is not None:
        members = as_floats(members, "member_logits", ndim=(2, 3), row_axis=1)
        same_rows(member_logits=members)
        if members.ndim == 2 or members.shape[2] == 1:
            members = np.dstack([np.zeros_like(members), members])
        state["member_logits"] = members
    if classes is None and hasattr(frame := probs if logits is None else logits, "columns"):
        classes = list(frame.columns) if len(frame.columns) > 1 else None
    if logits is not None:
        scores = state["logits"] = _fields.check_logits(logits)
    else:
        scores = state["_probs"] = _fields.check_probs(softmax(members).mean(axis=0) if probs is None else probs)
    if fields["soft_labels"] is not None:
        state["soft_labels"] = _fields.check_probs(fields["soft_labels"], "soft_labels")
    for name in ("member_logits", "soft_labels"):
        if name in state and state[name].shape[-1] != scores.shape[1]:
            raise MismatchError(f"{name} has {state[name].shape[-1]} classes, but the scores have {scores.shape[1]}.")
    return state, classes


def _checked_decisions(values: Any, classes: Sequence[str], numbers_are_names: bool) -> Array:
    decisions, _ = resolve_labels(values, classes, name="predictions", numbers_are_names=numbers_are_names)
    if (bad := decisions < 0).any():
        raise InputError(f"predictions is not one of the classes {listing(classes)} in {row_name(bad.argmax())}.")
    return decisions


def _with_scores_from_decisions(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The decided class gets the confidence, or else 1, and the other classes share the rest evenly."""
    if fields["predictions"] is None:
        raise MissingError("A classifier needs logits, probs or predictions.")
    classes = fields["classes"]
    if classes is None:
        columns = [fields[name] for name in ("predictions", "labels") if fields[name] is not None]
        found = {name_key(name): name for column in columns for name in classes_from_labels(column)}
        if found.keys() <= {"0", "1"}:
            found = {"0": "0", "1": "1"} | found
        classes = [found[key] for key in sorted(found, key=lambda key: (len(key) if key.isdecimal() else 0, key))]
    names = unique_names(classes, "classes")
    if len(names) < 2:
        raise TooFewError(f"Every row is of the class {listing(names)}. Give classes, to name the others.")
    decisions = _checked_decisions(fields["predictions"], names, fields["classes"] is None or _are_numbers(classes))
    confidence = np.ones(len(decisions))
    if fields["confidence"] is not None:
        confidence = _fields.check_probs(as_floats(fields["confidence"], "confidence", ndim=(1,)), "confidence")[:, 1]
        same_rows(predictions=decisions, confidence=confidence)
    probs = spread_evenly(confidence, decisions, len(names))
    labels = fields["labels"]
    if labels is not None and fields["classes"] is None:
        labels = resolve_labels(labels, names, numbers_are_names=True)[0]
    if fields["classes"] is not None:
        decisions = fields["predictions"]
    return {**fields, "probs": probs, "classes": classes, "predictions": decisions, "labels": labels}


def _warn_of_new_classes(outside: Array | None, classes: Sequence[str]) -> None:
    names = [] if outside is None else sorted(set(outside.tolist()) - {""})
    for name in names:
        if close := difflib.get_close_matches(name, classes, 1, 0.75):
            raise InputError(f"{name!r} is not a class. Did you mean {close[0]!r}? For a new class, give -1.")
    if names:
        warnings.warn(f"The model has no class {listing(names)}, so those rows count as errors.", stacklevel=4)
