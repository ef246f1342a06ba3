"""Labels that arrive later than the predictions, joined to them by id."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deadreckon._base.errors import InputError, MissingError, UnsupportedError, listing, naming
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon.io._options import Options
from deadreckon.io._repeats import id_hashes
from deadreckon.io._roles import find_column, id_column, label_column
from deadreckon.io._sources import Source, local
from deadreckon.outputs import Outputs, align, task_of

NO_IDS = "Outcomes are joined by id, and these rows have none. Name the column with --id."


@dataclass(frozen=True)
class OutcomeCounts:
    """Of distinct ids among the outcomes."""

    matched: int
    unmatched: int
    conflicting: int
    """Given two labels at once, and so left out; or given another label than the log's, which it replaces."""
    revised: int
    """Given another label than in an earlier run."""
    shared: int
    """Found in more than one prediction, all of which get the label."""


@saveable("outcomes")
@dataclass(frozen=True)
class Outcomes:
    keys: Array
    """Hashes of the ids, in order."""
    labels: Array
    """In the reference's classes. An id that was given two labels at once has none."""
    revised: int = 0

    @classmethod
    def read(cls, source: Source, reference: Outputs, **options: Any) -> "Outcomes":
        from deadreckon.io import _cells
        from deadreckon.io._table import read_table

        task = task_of(reference)
        given = Options.of(**options)
        path = local(source)
        if task.holds_counts:
            raise UnsupportedError(
                f"Outcomes cannot be joined to {task.name}. Give the labels beside the model's scores."
            )
        table = read_table(path, text=True)
        with naming(path):
            key, label = _columns(table.column_names, given)
            if isinstance(task.no_label, float):
                labels = _cells.numbers(table[label], label, given.decimal or _cells.decimal_mark(table))
            else:
                names, codes = _cells.encoded(table[label])
                known = [_label(name, reference, _cells.LABEL_GAPS) for name in names]
                labels = np.array([*known, *task.blank_labels(reference, 1)])[codes]
        keys = id_hashes(_cells.texts(table[key]))
        kept = task.labelled(labels) & (keys != 0)
        keys, first, inverse = np.unique(keys[kept], return_index=True, return_inverse=True)
        labels, settled = labels[kept], labels[kept][first]
        settled[inverse[_differ(labels, settled[inverse])]] = task.no_label
        return cls(keys, settled)

    def after(self, earlier: "Outcomes | None") -> "Outcomes":
        """With the earlier outcomes of the ids that these lack."""
        if earlier is None:
            return self
        _, mine, theirs = np.intersect1d(self.keys, earlier.keys, assume_unique=True, return_indices=True)
        old = earlier.labels[theirs]
        new = self.labels[mine]
        revised = int(_differ(old, new).sum())
        keys, first = np.unique(np.concatenate([self.keys, earlier.keys]), return_index=True)
        return Outcomes(keys, np.concatenate([self.labels, earlier.labels])[first], revised)

    def label(self, rows: Outputs, keys: Array) -> Outputs:
        """The rows, which are aligned to the reference, with the outcomes of their hashed ids."""
        found, at = self._find(rows, keys)
        if not found.any():
            return rows
        labels = task_of(rows).blank_labels(rows, len(rows)) if rows.labels is None else rows.labels.copy()
        labels[found] = self.labels[at[found]]
        return rows._evolve(labels=labels, _outside=None)

    def counts(self, parts: list[tuple[Outputs, Array]], reference: Outputs) -> OutcomeCounts:
        """``parts`` hold every row with an id once, before the join, with its hashed id."""
        usable = task_of(reference).labelled(self.labels)
        matches = np.zeros(len(self.keys), np.int64)
        conflicting = ~usable
        for rows, keys in parts:
            found, at = self._find(rows, keys)
            np.add.at(matches, at[found], 1)
            if (both := found & rows.labelled).any():
                differs = _differ(rows._require("labels")[both], self.labels[at[both]], 1e-6)
                conflicting[at[both][differs]] = True
        unmatched = usable & (matches == 0)
        counts = (matches > 0).sum(), unmatched.sum(), conflicting.sum(), self.revised, (matches > 1).sum()
        return OutcomeCounts(*map(int, counts))

    def joined(self, target: Outputs, reference: Outputs) -> tuple[Outputs, OutcomeCounts]:
        """For a target whose classes may be in another order than the reference's."""
        if target.ids is None:
            raise MissingError(target._about(NO_IDS))
        own = self
        if self.labels.ndim > 1:
            each = target.take([0])._evolve(labels=np.arange(len(target.classes))[None])
            own = replace(self, labels=self.labels[:, np.argsort(align(each, reference)._require("labels")[0])])
        elif classes := len(target.classes):
            each = target.take(np.zeros(classes, int))._evolve(labels=np.arange(classes), _outside=None)
            positions = np.argsort(align(each, reference)._require("labels"))
            own = replace(self, labels=np.where(self.labels >= 0, positions[self.labels.clip(0)], self.labels))
        keys = id_hashes(target.ids)
        return own.label(target, keys), own.counts([(target, keys)], reference)

    def _find(self, rows: Outputs, keys: Array) -> tuple[Array, Array]:
        if not len(self.keys):
            return np.zeros(len(keys), bool), np.zeros(len(keys), np.int64)
        at = np.searchsorted(self.keys, keys) % len(self.keys)
        return (self.keys[at] == keys) & task_of(rows).labelled(self.labels[at]), at


def _differ(one: Array, other: Array, rounding: float = 0.0) -> Array:
    differs = ~np.isclose(one, other, rtol=rounding, atol=0, equal_nan=True)
    return differs if differs.ndim == 1 else np.asarray(differs.any(axis=1))


def _columns(header: list[str], options: Options) -> tuple[str, str]:
    if (key := id_column(header, options) or find_column("id", header)) is None:
        raise MissingError(f"there is no id among the columns {listing(header, 30)}. Name it with --id.")
    others = [name for name in header if name not in (key, "index")]
    label = label_column(header, options) or find_column("label", header) or (others[0] if len(others) == 1 else None)
    if label is None:
        raise MissingError(f"there is no label among the columns {listing(header, 30)}. Name it with --label.")
    return key, label


def _label(name: str, reference: Outputs, gaps: Any) -> Any:
    task = task_of(reference)
    if name.lower() in gaps and name not in reference.classes:
        return task.blank_labels(reference, 1)[0]
    try:
        return task.read_label(name, reference)
    except InputError as error:
        raise InputError(f"a label is {error}") from None
