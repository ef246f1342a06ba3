"""Tables of tasks whose output is not one class or number. Their own columns are read here, and the rest as usual."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from deadreckon._base.errors import MissingError, UnsupportedError, listing
from deadreckon._numerics.arrays import Array
from deadreckon.io import _cells
from deadreckon.io._files import TASK_COLUMN
from deadreckon.io._from_table import finite, shared_names
from deadreckon.io._options import Options
from deadreckon.io._roles import _CLASS_COLUMN, find_column, label_column
from deadreckon.outputs import Outputs, RowArray, as_objects, find_names, read_pixels, task_of

STAND_IN = "predicted_value"
"""A column of zeros, with which the other columns read as a regressor's do."""
TRUTH_VALUES = {"1": 1.0, "1.0": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "0.0": 0.0, "false": 0.0, "no": 0.0}

Fields = dict[str, Any]
Taken = tuple[list[str], Callable[[pa.Table], Fields]]
"""The task's own columns, and how to read them from some rows of the table."""


@dataclass(frozen=True)
class TaskTable:
    """A table, parted into a task's own columns and the others."""

    task: str
    others: pa.Table
    options: Options
    """For the other columns."""
    note: str
    own: Callable[[], Fields]

    @classmethod
    def of(cls, table: pa.Table, options: Options, path: Path) -> "TaskTable | None":
        """None for the table of a classifier, a regressor or an encoder."""
        task = options.task or (str(table[TASK_COLUMN][0]) if TASK_COLUMN in table.column_names else None)
        if task is None:
            return None
        if task not in COLUMNS:
            raise UnsupportedError(f"A table cannot hold {task[:40]!r} outputs. Give a .npz file.")
        taken, read = COLUMNS[task](
            table, replace(options, decimal=options.decimal or _cells.decimal_mark(table)), path
        )
        others = table.drop_columns([name for name in table.column_names if name in (*taken, TASK_COLUMN, STAND_IN)])
        others = others.append_column(STAND_IN, pa.array(np.zeros(len(table))))
        plain = replace(options, label=None, score=None, scores=(), confidence=None, prediction=STAND_IN, task=None)
        return cls(
            task, others, plain, f"Read the task {task}, with {listing(taken, 4) or 'no labels'}", partial(read, table)
        )

    def reading(self, note: str) -> str:
        """The note on what was taken for what, from that on the other columns."""
        return self.note + note.partition("as predicted values")[2]

    def joined(self, others: Outputs) -> Outputs:
        return others.replace(**{"predictions": None, "labels": None} | self.own(), task=self.task)


def _of_labels(table: pa.Table, options: Options, path: Path) -> Taken:
    """``prob_<label>`` or ``logit_<label>``, beside ``label_<label>`` flags or a ``label`` column of names."""
    kind, scores = _score_columns(table.column_names, options)
    sides = {"labels": ("label|true|y", label_column(table.column_names, options))}
    sides["predictions"] = ("pred|prediction", find_column(options.prediction or "prediction", table.column_names))
    flags = {field: _flag_columns(table, prefix, scores) for field, (prefix, _) in sides.items()}
    lists = {field: column for field, (_, column) in sides.items() if column and not flags[field]}
    named = find_column("classes", table.column_names) if "" in scores else None

    def read(rows: pa.Table) -> Fields:
        columns = [finite(rows, column, options.decimal) for column in scores.values()]
        classes = (named and shared_names(rows, named)) if "" in scores else list(scores)
        fields = {kind: np.column_stack(columns), "classes": classes}
        fields |= {field: np.column_stack([_flags(rows, name) for name in own]) for field, own in flags.items() if own}
        return fields | {field: _cells_of_labels(rows[column]) for field, column in lists.items()}

    others = [column for _, column in sides.values() if column] + ([named] if named else [])
    return [*scores.values(), *flags["labels"], *flags["predictions"], *filter(None, others)], read


def _score_columns(header: list[str], options: Options) -> tuple[str, dict[str, str]]:
    """The field that they fill, and the columns by label. A column of lists has no label."""
    if options.scores:
        given = list(options.scores)
        if len(given) == 1 and "*" in given[0]:
            pattern = re.compile("(.+)".join(map(re.escape, given[0].split("*", 1))))
            scores = {found[1]: name for name in header if (found := pattern.fullmatch(name))}
        else:
            scores = {name: str(find_column(name, header, "scores")) for name in given}
        if scores:
            return "logits" if all(name.lower().startswith("logit") for name in scores.values()) else "probs", scores
    for kind in () if options.scores else ("prob", "logit"):
        matches = filter(None, map(_CLASS_COLUMN.fullmatch, header))
        if scores := {found[2]: found[0] for found in matches if found[1].lower() == kind}:
            return f"{kind}s", scores
        if column := find_column(f"{kind}s", header):
            return f"{kind}s", {"": column}
    raise MissingError(f"no prob_<label> columns are among {listing(header, 30)}. Name them with --scores 'PREFIX*'.")


def _flag_columns(table: pa.Table, prefix: str, scores: dict[str, str]) -> list[str]:
    """One for each label, in the scores' order. A label's bare name also holds its truth."""
    header = [name for name in table.column_names if name not in scores.values()]
    marked = {match[1]: name for name in header if (match := re.fullmatch(f"(?i)(?:{prefix})[ _.](.+)", name))}
    for columns in (marked, {name: name for name in header} if prefix.startswith("label") else {}):
        found = find_names(list(scores), list(columns))
        if (found >= 0).all():
            return [list(columns.values())[at] for at in found]
        if (found >= 0).any() and columns is marked:
            lacking = [name for name, at in zip(scores, found, strict=True) if at < 0]
            raise MissingError(
                f"there are columns such as {listing(marked.values(), 1)}, but none for {listing(lacking)}."
            )
    return []


def _flags(table: pa.Table, name: str) -> Array:
    levels, codes = _cells.encoded(_cells.without_gaps(_cells.as_text(table[name])))
    values = np.array([*(TRUTH_VALUES.get(level.lower(), np.inf) for level in levels), np.nan])[codes]
    if np.isinf(values).any():
        _cells.refuse(table[name], name, np.isinf(values), "where 0 or 1 is needed.")
    return values


def _cells_of_labels(column: _cells.Column) -> list[Any]:
    if _cells.is_list(column):
        return column.to_pylist()
    texts = _cells.texts(column).tolist()
    return [_numbers_in(text) if re.fullmatch(r"\[[01][01.,\s]+\]", text) else text for text in texts]


def _numbers_in(text: str) -> list[float]:
    return [float(cell) for cell in re.findall(r"[01](?:\.0*)?", text)]


def _of_masks(table: pa.Table, options: Options, path: Path) -> Taken:
    """``probs`` or ``logits``, and ``mask``, hold the paths of files, from the table's own folder."""
    header = table.column_names
    kind = "logits" if find_column("logits", header) and not options.score else "probs"
    scores = str(find_column(options.score or kind, header, "score"))
    masks = find_column("mask", header) if not options.label else None
    masks = masks or label_column(header, options)
    images = find_column("path", header)
    folder = path.resolve().parent

    def files(rows: pa.Table, column: str, probabilities: bool) -> Array:
        return as_objects(
            RowArray(partial(read_pixels, folder / name, probabilities=probabilities), name) if name else None
            for name in _cells.texts(rows[column]).tolist()
        )

    def read(rows: pa.Table) -> Fields:
        fields: Fields = {kind: files(rows, scores, kind == "probs"), "labels": masks and files(rows, masks, False)}
        if images:
            fields["paths"] = [name and str(folder / name) for name in _cells.texts(rows[images]).tolist()]
        return fields

    return list(filter(None, (scores, masks, find_column("label", header)))), read


def _of_anomalies(table: pa.Table, options: Options, path: Path) -> Taken:
    """At most a ``label`` column."""
    if (column := label_column(table.column_names, options)) is None:
        return [], lambda rows: {}
    return [column], lambda rows: {"labels": _cells.texts(_cells.without_gaps(_cells.as_text(rows[column])))}


COLUMNS: dict[str, Callable[[pa.Table, Options, Path], Taken]] = {
    "multilabel": _of_labels,
    "masks": _of_masks,
    "anomalies": _of_anomalies,
}


def own_columns(outputs: Outputs) -> dict[str, Any]:
    """The columns that name the task and hold its labels and predictions."""
    task = task_of(outputs)
    columns = {TASK_COLUMN: pa.repeat(outputs.task, len(outputs))}
    if outputs.labels is not None:
        columns["label"] = pa.array(task.write_labels(outputs.labels, outputs), pa.string())
    if outputs._predictions is not None and task.has_model:
        columns["prediction"] = task.write_predictions(outputs)
    return columns
