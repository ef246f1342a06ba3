"""Named arrays as Outputs, and back."""

import inspect
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from deadreckon._base.errors import InputError, MissingError, listing
from deadreckon._base.limits import MAX_CLASSES, MAX_COLUMNS, MAX_DIMENSIONS
from deadreckon._base.notes import warn
from deadreckon._numerics.arrays import Array, same_rows
from deadreckon.io._array_files import Stored, open_arrays
from deadreckon.io._files import BLOCK_CELLS
from deadreckon.io._options import Options
from deadreckon.io._roles import find_column
from deadreckon.outputs import (
    MEMBER_FIELDS,
    TASKS,
    CountedTask,
    InBlock,
    Outputs,
    RowArray,
    are_signs,
    as_objects,
    as_texts,
    check_width,
    classes_from_labels,
    task_of,
)

_FIELDS = set(inspect.signature(Outputs).parameters) - {"layers", "categories", "source", "task_fields"}
_NAMES = ("classes", "feature_names", "group_names", "categories", "adapted_by", "task")
_PREFIXES = {"layer": "layers", "field": "task_fields", "categories": "categories"}
_SCORES = {"logits", "probs", "member_logits"}
_LIMITS = dict.fromkeys((*_SCORES, "soft_labels", "classes"), (MAX_CLASSES, "classes")) | {
    "embeddings": (MAX_DIMENSIONS, "dimensions"),
    "features": (MAX_COLUMNS, "columns"),
}


def to_arrays(outputs: Outputs) -> dict[str, Array]:
    fields = outputs.fields()
    if isinstance(task := task_of(outputs), CountedTask):
        fields |= task.to_arrays(outputs)
    fields |= {f"layer:{name}": values for name, values in fields.pop("layers", {}).items()}
    fields |= {f"categories:{name}": np.array(names, str) for name, names in fields.pop("categories", {}).items()}
    fields |= {f"field:{name}": values for name, values in fields.pop("task_fields", {}).items()}
    if not outputs._shows_task() or not task_of(outputs).has_model:
        fields["task"] = [outputs.task]
    if outputs.adapted_by:
        fields["adapted_by"] = [outputs.adapted_by]
    return {name: np.asarray(values) for name, values in fields.items()}


@dataclass
class ArraySource:
    """The fields of one open file. Shapes are checked before any value is read."""

    arrays: dict[str, Stored]
    rows: int
    blocks: dict[str, Array] = field(default_factory=dict)
    """The latest block of each field whose rows are read again when they are needed."""

    @classmethod
    def of(cls, stored: Mapping[str, Stored], source: object = None, task: str | None = None) -> "ArraySource":
        """With ``source``, warn of arrays that are not fields. ``task`` is the one that the user named."""
        arrays = {k: a for k, a in stored.items() if k in _FIELDS or k.startswith(("layer:", "field:", "categories:"))}
        if "task" in arrays and (arrays["task"].shape != (1,) or arrays["task"].dtype.kind in "biuf"):
            del arrays["task"]  # A column of the user's own.
        if task is not None:
            arrays["task"] = Stored.holding(np.array([task]))
        if not arrays.keys() & {*_SCORES, "predictions", "member_predictions", "embeddings", "task"}:
            raise MissingError(
                f"no model output is among the arrays ({listing(stored)}). Name it logits or probs, or predictions "
                "for regression, as in numpy.savez(file, logits=..., labels=...). "
                "For rows without a model, give --task anomalies."
            )
        if source and (others := [name for name in stored if name not in arrays]):
            warn(f"{source}: not used, since they are not fields of Outputs: {listing(others)}.")
        sizes: dict[str, Any] = {}
        for name, array in arrays.items():
            axis = int(name in MEMBER_FIELDS)
            if len(array.shape) <= axis:
                raise InputError(f"{name} has shape {array.shape}, which has too few axes.")
            if name in _LIMITS and (len(array.shape) > axis + 1 or name == "classes"):
                check_width(array.shape[-1], name, *_LIMITS[name])
            if not name.startswith(_NAMES):
                sizes[name] = range(array.shape[axis])
        return cls(arrays, same_rows(**sizes))

    @property
    def holds_counts(self) -> bool:
        """Whether the task keeps only counts of each row, so that the file need never be held whole."""
        task = TASKS.get(str(self.arrays["task"].whole()[0])) if "task" in self.arrays else None
        return task is not None and task.holds_counts

    @property
    def cells(self) -> int:
        return sum(math.prod(array.shape) for array in self.arrays.values())

    def spans(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, int]]:
        stop = stop or self.rows
        size = max(1, min(2**18, BLOCK_CELLS * self.rows // max(1, self.cells)))
        return ((at, min(at + size, stop)) for at in range(start, stop, size))

    @property
    def has_model(self) -> bool:
        """Or else a named task, which says itself what its labels are."""
        return bool(self.arrays.keys() & {*_SCORES, "predictions", "member_predictions", "task"})

    def distinct(self, name: str) -> Array:
        found = [np.unique(_sortable(self.arrays[name].rows(*span))) for span in self.spans()]
        return np.unique(np.concatenate(found))

    def numbers_are_names(self) -> set[str]:
        """The fields whose numbers do not all fit as positions, which one block alone might not show."""
        if "classes" not in self.arrays or "task" in self.arrays:
            return set()
        names = self.arrays["classes"].shape[0]
        numeric = [k for k in ("labels", "predictions") if k in self.arrays and self.arrays[k].dtype.kind in "iuf"]
        known = set(as_texts(self.arrays["classes"].whole(), "classes"))
        values = {name: self.distinct(name) for name in numeric}
        return {
            name
            for name, found in values.items()
            if (found >= names).any() and set(as_texts(found[found >= 0], name)) <= known
        }

    def has_signs(self) -> bool:
        """Whether the labels of two unnamed classes are -1 and 1."""
        scores = self.arrays.get("logits") or self.arrays.get("probs")
        labels = self.arrays.get("labels")
        if (
            scores is None
            or labels is None
            or self.arrays.keys() & {"classes", "task"}
            or labels.dtype.kind not in "if"
        ):
            return False
        binary = scores.shape[1:] in ((), (1,), (2,))
        return binary and are_signs(np.nan_to_num(labels.rows(0, min(self.rows, BLOCK_CELLS)), nan=-2))

    def without_output(self, start: int, stop: int) -> Array:
        """Which of these rows have NaN for a score or a prediction."""
        empty = np.zeros(stop - start, bool)
        for name in () if self.holds_counts else self.arrays.keys() & {"logits", "probs", "predictions", "confidence"}:
            if self.arrays[name].dtype.kind == "f":
                empty |= np.isnan(self.arrays[name].rows(start, stop)).reshape(stop - start, -1).any(axis=1)
        return empty

    def outputs(
        self, start: int, stop: int, as_names: set[str], source: str, classes: Array | None, kept: Array | None = None
    ) -> Outputs:
        fields: dict[str, Any] = {"layers": {}, "task_fields": {}, "categories": {}, "classes": classes}
        for name, array in self.arrays.items():
            values = array.whole() if name.startswith(_NAMES) else array.rows(start, stop, int(name in MEMBER_FIELDS))
            if kept is not None and not name.startswith(_NAMES):
                values = values.compress(kept, axis=int(name in MEMBER_FIELDS))
            if name in ("probs", "logits", "labels") and kept is None and self.holds_counts:
                self.blocks[name] = values
                again = partial(_rows_again, Path(source).resolve(), name, start, stop)
                values = as_objects(RowArray(InBlock(values, row, again)) for row in range(len(values)))
            prefix, colon, key = name.partition(":")
            if colon:
                fields[_PREFIXES[prefix]][key] = values
            else:
                fields[name] = as_texts(values.ravel(), name) if name in as_names else values
        for name in fields.keys() & {"adapted_by", "task"}:
            fields[name] = str(fields[name][0])
        return Outputs(**fields, source=source)


def _rows_again(path: Path, name: str, start: int, stop: int) -> Array:
    return _block(path, path.stat().st_mtime_ns, name, start, stop)


@lru_cache(maxsize=4)
def _block(path: Path, modified: int, name: str, start: int, stop: int) -> Array:
    with open_arrays(path) as stored:
        return stored[name].rows(start, stop)


def _sortable(values: Array) -> Array:
    return as_texts(values.ravel(), "labels").astype(str) if values.dtype == object else values


def label_classes(labels: list[Array]) -> Array:
    """The classes of files that have embeddings and labels but no classifier."""
    joined = np.concatenate(labels)
    names = np.array(classes_from_labels(joined), str)
    return names.astype(joined.dtype) if joined.dtype.kind in "iuf" else names


def with_options(outputs: Outputs, options: Options) -> Outputs:
    """Apply the options that name columns to the features of an array file. Its other fields have fixed names."""
    names = outputs.feature_names
    changes: dict[str, Any] = {}
    if wanted := [name for name in options.group if find_column(name, outputs.group_names) is None]:
        own = () if outputs.groups is None else outputs.groups.reshape(len(outputs), -1).T
        groups = dict(zip(outputs.group_names, own, strict=True))
        for name in wanted:
            groups[name] = _feature(outputs, name, "group")
        changes["groups"] = groups
    for flag, column in (("unit", options.unit), ("weight", options.weight), ("amount", options.amount)):
        if column and (getattr(outputs, f"{flag}s") is None or find_column(column, names)):
            changes[f"{flag}s"] = _feature(outputs, column, flag)
    left_out = filter(None, (*options.ignore, options.unit, options.weight))
    if ignored := {find_column(name, names) for name in left_out} - {None}:
        kept = [i for i, name in enumerate(names) if name not in ignored]
        changes["features"] = outputs._require("features")[:, kept] if kept else None
        changes |= {"feature_names": [names[i] for i in kept], "categories": outputs.categories}
    return _with_types(outputs.replace(**changes) if changes else outputs, options)


def _with_types(outputs: Outputs, options: Options) -> Outputs:
    """Numeric features that the user declared to be categories."""
    names = [name for name in outputs.feature_names if options.type_of(name) == "category"]
    if not (names := [name for name in names if name not in outputs.categories]):
        return outputs
    columns = dict(zip(outputs.feature_names, outputs._require("features").T, strict=True))
    columns |= {name: as_texts(columns[name], name) for name in names}
    return outputs.replace(features=columns, categories=outputs.categories)


def _feature(outputs: Outputs, name: str, flag: str) -> Array:
    """The values of the feature that a flag names, or of the ids."""
    if outputs.ids is not None and name in ("id", "ids"):
        return outputs.ids
    feature = str(find_column(name, outputs.feature_names, flag))
    values = outputs._require("features")[:, outputs.feature_names.index(feature)]
    if feature in outputs.categories:
        return np.array([*outputs.categories[feature], ""])[np.nan_to_num(values, nan=-1).astype(int)]
    return values
