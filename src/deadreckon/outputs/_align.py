"""Bring two sets of outputs to the same columns, by name."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._base.errors import MismatchError, listing, naming
from deadreckon._base.saveable import Attributes, migration, saveable
from deadreckon._numerics.arrays import Array
from deadreckon.outputs._labels import UNKNOWN, find_names, name_key, spread_evenly, text_of
from deadreckon.outputs._outputs import MEMBER_FIELDS, NAMED_FIELDS, ROW_FIELDS, Outputs
from deadreckon.outputs._rare import common_codes
from deadreckon.outputs.tasks import task_of


@saveable("schema")
@dataclass(frozen=True)
class Schema:
    """The columns of some outputs without their rows: what a fitted or saved object checks new outputs against."""

    task: str
    classes: tuple[str, ...]
    named: bool
    dimensions: int | None
    feature_names: tuple[str, ...]
    categories: Mapping[str, tuple[str, ...]]
    common: Mapping[str, Array] = dataclasses.field(default_factory=dict, compare=False)
    """For each categorical feature, the codes that have enough rows to be named in a saved file."""

    @classmethod
    def of(cls, outputs: Outputs) -> "Schema":
        return cls(*_columns(outputs), {name: common_codes(outputs, name) for name in outputs.categories})

    def _attributes_to_save(self) -> Attributes:
        """Rare categories lose their names. The others keep their codes."""
        categories = dict(self.categories)
        for name, codes in self.common.items():
            named = {code: categories[name][code] for code in codes.tolist()}
            categories[name] = tuple(named.get(code, f"(rare {code})") for code in range(max(named, default=-1) + 1))
        return vars(self) | {"categories": categories, "common": {}}


@migration("schema", to_version=2)
def _with_common(schema: Attributes) -> Attributes:
    return schema | {"common": {}}


def _columns(outputs: Outputs) -> tuple[str, tuple[str, ...], bool, int | None, tuple[str, ...], dict[str, Any]]:
    width = None if outputs.embeddings is None else outputs.embeddings.shape[1]
    return outputs.task, outputs.classes, outputs._named, width, outputs.feature_names, dict(outputs.categories)


def align(outputs: Outputs, like: Outputs | Schema) -> Outputs:
    """``outputs`` with the class order, feature order and category codes of ``like``.

    Outputs of another task, with other classes or with embeddings of another width are refused. Features that
    ``like`` lacks are dropped, and those that ``outputs`` lacks stay absent: compare ``feature_names`` afterwards.
    """
    schema = Schema(*_columns(like)) if isinstance(like, Outputs) else like
    task = task_of(outputs)
    with naming(outputs.source or "The new outputs"):
        if outputs.task != schema.task and task.predicts and task_of(schema).predicts:
            raise MismatchError(
                f"these are {outputs.task} outputs, but the reference is {schema.task}. Use one model for both. "
                "In tables, --task, --type prediction=number or --type prediction=category says which it is."
            )
        if outputs.embeddings is not None and schema.dimensions not in (None, outputs.embeddings.shape[1]):
            raise MismatchError(
                f"embeddings have {outputs.embeddings.shape[1]} dimensions, but the reference's have "
                f"{schema.dimensions}. Take both from the same layer of the same model."
            )
        changes = _features(outputs, schema)
        if outputs.task == schema.task and task.predicts and outputs.classes:
            changes |= _score_columns(outputs, schema)
        elif not task.predicts and schema.classes and outputs.classes != schema.classes:
            changes |= _relabelled(outputs, find_names(outputs.classes, schema.classes), schema.classes)
    return outputs._evolve(**changes) if changes else outputs


def _score_columns(outputs: Outputs, schema: Schema) -> dict[str, Any]:
    if outputs.classes == schema.classes:
        return {}
    if outputs._top_only and (changes := _decided_among(outputs, schema)):
        return changes
    if not (outputs._named and schema.named):
        if len(outputs.classes) != len(schema.classes):
            raise MismatchError(
                f"there are scores for {len(outputs.classes)} classes, but the reference has {len(schema.classes)}. "
                "Give every class's score."
            )
        found = find_names(outputs.classes, schema.classes)
        by_name = outputs._named and (found >= 0).all()
        return _reordered(outputs, found if by_name else np.arange(len(found)), schema)
    found = _with_unnamed_negative(find_names(outputs.classes, schema.classes), outputs.classes, schema.classes)
    if sorted(found) != list(range(len(schema.classes))):
        extra = [name for name, at in zip(outputs.classes, found, strict=True) if at < 0]
        missing = [schema.classes[at] for at in np.setdiff1d(np.arange(len(schema.classes)), found)]
        parts = [f"no scores for {listing(missing)}"] if missing else []
        if extra:
            parts.append(f"scores for {listing(extra)}")
        raise MismatchError(
            f"the classes differ from the reference's: there are {' and '.join(parts) or 'two columns for one class'}. "
            "Give both the same model's score columns, under the same names."
        )
    return _reordered(outputs, found, schema)


def _decided_among(outputs: Outputs, schema: Schema) -> dict[str, Any]:
    """Without scores, a file names only the classes that occur in it. Nothing if it decides for an unknown one."""
    found = find_names(outputs.classes, schema.classes)
    decisions = found[outputs.predictions]
    if (decisions < 0).any():
        return {}
    confidence = outputs.probs[np.arange(len(outputs)), outputs.predictions]
    probs = spread_evenly(confidence, decisions, len(schema.classes))
    return _relabelled(outputs, found, schema.classes) | {
        "_probs": probs,
        "_predictions": decisions,
        "_named": schema.named,
    }


def _with_unnamed_negative(found: Array, classes: tuple[str, ...], known: tuple[str, ...]) -> Array:
    """A lone score column names one class. Its other class, "not" that name, is whichever is left."""
    if len(classes) == len(known) == 2 and any(pair[0] == f"not {pair[1]}" for pair in (classes, known)):
        if found[0] >= 0 or found[1] >= 0:
            return np.where(found < 0, 1 - found[::-1], found)
        if name_key(known[1]) in ("1", "yes"):
            return np.arange(2)
    return found


def _reordered(outputs: Outputs, found: Array, schema: Schema) -> dict[str, Any]:
    if not (task := task_of(outputs)).has_classes:
        return task.reordered(outputs, np.argsort(found)) | {"classes": schema.classes, "_named": schema.named}
    changes = _relabelled(outputs, found, schema.classes) | {"_named": schema.named}
    if (np.diff(found) != 1).any():
        for name in ("logits", "_probs", "member_logits", "soft_labels"):
            if (scores := getattr(outputs, name)) is not None:
                changes[name] = np.take(scores, np.argsort(found), axis=-1)
        # Tied scores must keep the class that they had before the columns moved.
        changes["_predictions"] = found[outputs.predictions]
    return changes


def _relabelled(outputs: Outputs, found: Array, classes: tuple[str, ...]) -> dict[str, Any]:
    if outputs.labels is None:
        return {"classes": classes}
    labels = np.append(found, [-2, -1])[outputs.labels]
    outside = np.where(labels == UNKNOWN, outputs.label_names, "") if (labels == UNKNOWN).any() else None
    return {
        "classes": classes,
        "labels": labels,
        "_outside": outside if outside is not None and (outside != "").any() else None,
    }


def _features(outputs: Outputs, schema: Schema) -> dict[str, Any]:
    same = outputs.feature_names == schema.feature_names and dict(outputs.categories) == dict(schema.categories)
    if outputs.features is None or not schema.feature_names or same:
        return {}
    columns: dict[str, Array] = {}
    categories: dict[str, tuple[str, ...]] = {}
    for name, at in zip(schema.feature_names, find_names(schema.feature_names, outputs.feature_names), strict=True):
        if at < 0:
            continue
        column = outputs.features[:, at]
        levels = outputs.categories.get(outputs.feature_names[at])
        if name in schema.categories:
            columns[name], categories[name] = _recoded(column, levels, schema.categories[name])
        else:
            columns[name] = column if levels is None else _lookup(column, _numbers(levels, name))
    features = np.column_stack(list(columns.values())) if columns else None
    return {"features": features, "feature_names": tuple(columns), "categories": categories}


def _recoded(column: Array, levels: Sequence[str] | None, known: Sequence[str]) -> tuple[Array, tuple[str, ...]]:
    """Codes into the known categories, followed by any new ones."""
    if levels is None:
        values = np.unique(column[~np.isnan(column)])
        column = np.where(np.isnan(column), np.nan, np.searchsorted(values, column))
        levels = list(map(text_of, values))
    codes = find_names(levels, known)
    new = np.flatnonzero(codes < 0)
    codes[new] = len(known) + np.arange(len(new))
    return _lookup(column, codes), (*known, *(levels[i] for i in new.tolist()))


def _lookup(codes: Array, values: Any) -> Array:
    return np.append(values, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.int64)]


def _numbers(levels: Sequence[str], name: str) -> Array:
    try:
        return np.array(levels, np.float64)
    except ValueError as error:
        raise MismatchError(
            f"feature {name!r} is numeric in the reference, but here {error}. Fix it or --ignore it."
        ) from None


def concatenate(parts: Sequence[Outputs]) -> Outputs:
    """The rows of several outputs of one model. Labels may be absent from some; other fields must be in all."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if not task_of(first).predicts:
        classes = tuple(dict.fromkeys(name for part in parts for name in part.classes))
        first = align(first, first._evolve(classes=classes))
    aligned = [first]
    for part in parts[1:]:
        aligned.append(align(part, aligned[-1]))  # Aligning to the latest part lets the categories grow.
        if part.task != first.task or aligned[-1].feature_names != first.feature_names:
            raise MismatchError(part._about(f"the columns differ from those of {first.source or 'the first part'}."))
    states = [part.__getstate__() for part in aligned]
    fills: dict[str, Callable[[Outputs], Array]] = {
        "labels": lambda part: task_of(part).blank_labels(part, len(part)),
        "_outside": lambda part: np.full(len(part), ""),
        "_predictions": lambda part: part.predictions,
    }
    for name, fill in fills.items():
        if any(state[name] is not None for state in states):
            for part, state in zip(aligned, states, strict=True):
                if state[name] is None:
                    state[name] = fill(part)
    joined: dict[str, Any] = {"categories": aligned[-1].categories}
    joined["notes"] = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    for name in (*ROW_FIELDS, *MEMBER_FIELDS):
        if any(state[name] is not None for state in states):
            joined[name] = _joined(name, aligned, [state[name] for state in states])
    for kind in NAMED_FIELDS:
        joined[kind] = {
            name: _joined(name, aligned, [state[kind].get(name) for state in states]) for name in states[0][kind]
        }
    return first._evolve(**joined)


def _joined(name: str, parts: Sequence[Outputs], arrays: Sequence[Any]) -> Array:
    axis = int(name in MEMBER_FIELDS)
    shapes = [None if array is None else array.shape[:axis] + array.shape[axis + 1 :] for array in arrays]
    for part, shape in zip(parts, shapes, strict=True):
        if shape != shapes[0]:
            raise MismatchError(part._about(f"{name.lstrip('_')} must be in every part, with one width, or in none."))
    return np.concatenate(arrays, axis=axis)
