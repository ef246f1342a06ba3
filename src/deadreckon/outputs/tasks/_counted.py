"""Rows of so many items that each is reduced to histograms of its scores. Memory does not grow with a row's size."""

import base64
import zlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base.errors import InputError, MismatchError, MissingError
from deadreckon._numerics.arrays import Array, as_array, row_name, same_rows
from deadreckon.outputs._labels import unique_names
from deadreckon.outputs._row_arrays import Held, RowArray, as_objects, stacked
from deadreckon.outputs.tasks._sets import Items, SetTask

if TYPE_CHECKING:
    from deadreckon.outputs._outputs import Outputs

EDGES = np.concatenate([[0], np.logspace(-6, -2, 33)[:-1], np.arange(1, 100) / 100, [0.995, 0.999, 0.9999]])
EDGES = EDGES.astype(np.float32)
"""The lower ends of the bins. They are finer near 0, where the thresholds of sets lie."""
BIN_SCORES = np.tile(EDGES, 2)
ON_TOP = np.repeat([False, True], len(EDGES))
"""Every bin occurs twice: for items that the model does not predict by default, and for those that it does."""
COUNTED = "counted:"
"""The start of a sheet's cell that holds an earlier round's label as its counts."""


class CountedTask(SetTask):
    """``_probs`` holds (n, classes, bins) counts of items, and ``predictions`` says which bins are predicted.

    ``labels`` is (n, 2, classes, bins): the items that are not ignored, and the true ones. So a label belongs to one
    model's scores. The arrays themselves are in ``task_fields``.
    """

    holds_counts = True
    task_fields = text_fields = ("scores", "truths")

    @abstractmethod
    def default_classes(self, scores: Array) -> tuple[str, ...]:
        """For one row's scores that come without names."""

    @abstractmethod
    def row_probs(self, scores: Array, logits: bool, classes: tuple[str, ...]) -> Array:
        """One row's scores as checked probabilities."""

    @abstractmethod
    def row_items(self, probs: Array, classes: tuple[str, ...]) -> tuple[Array, Array]:
        """(item classes, m) the scores of one row's items, and whether each is predicted by default."""

    @abstractmethod
    def row_truth(self, label: Array, probs: Array, classes: tuple[str, ...]) -> tuple[Array, Array] | None:
        """(m,) which items count, and (item classes, m) which are true. None for a row without a label."""

    @abstractmethod
    def label_in(self, text: str, row: "Outputs") -> Array:
        """The label that a sheet's cell gives for this one row."""

    @abstractmethod
    def to_arrays(self, outputs: "Outputs") -> dict[str, Array]:
        """``probs`` and ``labels`` as the arrays of a file."""

    def check(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        if (fields["probs"] is None) == (fields["logits"] is None) or fields["predictions"] is not None:
            raise MissingError(f"The task {self.name} needs either probs or logits, and takes no predictions.")
        name = "logits" if fields["probs"] is None else "probs"
        rows = _row_arrays(fields[name], name)
        same_rows(**{name: rows})
        if any(row is None for row in rows):
            raise InputError(f"{name} is empty in {row_name([row is None for row in rows].index(True))}.")
        named = fields["classes"] is not None
        classes = unique_names(fields["classes"], "classes") if named else self.default_classes(rows[0].load())
        truths = as_objects([None] * len(rows)) if fields["labels"] is None else _row_arrays(fields["labels"], "labels")
        same_rows(**{name: rows, "labels": truths})
        rows = as_objects(_as_probabilities(self, row, name == "logits", classes) for row in rows)
        counts, labels = self._reduced(rows, truths, classes)
        state = {"_probs": counts, "labels": None if fields["labels"] is None else labels}
        return state | {"classes": classes, "_named": named, "task_fields": {"scores": rows, "truths": truths}}

    def _reduced(self, rows: Array, truths: Array, classes: tuple[str, ...]) -> tuple[Array, Array]:
        shape = len(self.item_classes(classes)), len(BIN_SCORES)
        labels = np.full((len(rows), 2, *shape), self.no_label, np.int32)
        for at, (row, truth) in enumerate(zip(rows, truths, strict=True)):
            if row.counts is None or (truth is not None and truth.counted_for is not row):
                with _naming_row(at, row):
                    self._count(row, truth, classes)
            if truth is not None and truth.counts is not None:
                labels[at] = truth.counts
        return np.stack([row.counts for row in rows]), labels

    def _count(self, row: RowArray, truth: RowArray | None, classes: tuple[str, ...]) -> None:
        probs = row.load()
        scores, on_top = self.row_items(probs, classes)
        bins = np.searchsorted(EDGES, scores, "right") - 1 + len(EDGES) * on_top
        row.counts = _histograms(bins)
        if truth is None:
            return
        truth.counts = None
        truth.counted_for = row
        if (found := self.row_truth(truth.load(), probs, classes)) is not None:
            kept, true = found
            judged = row.counts if kept.all() else _histograms(bins[:, kept])
            truth.counts = np.stack([judged, _histograms([own[flags] for own, flags in zip(bins, true, strict=True)])])

    def arguments(self, outputs: "Outputs", fields: dict[str, Any]) -> dict[str, Any]:
        own = fields.pop("task_fields", None)
        if own is None:
            return fields
        fields.pop("predictions", None)
        return fields | {"probs": own["scores"]} | ({} if outputs.labels is None else {"labels": own["truths"]})

    def probs(self, outputs: "Outputs") -> Array:
        return stacked([row.load() for row in self.rows_of(outputs)])

    def rows_of(self, outputs: "Outputs") -> Array:
        if "scores" not in outputs.task_fields:
            raise MissingError(outputs._about(f"only counts of the {self.item} are left. Read the rows again."))
        return outputs.task_fields["scores"]

    def truths_of(self, outputs: "Outputs") -> list[Array | None]:
        """Each row's label as it was given."""
        pairs = zip(outputs.task_fields["truths"], outputs.labelled, strict=True)
        return [truth.load() if known and truth is not None else None for truth, known in pairs]

    def with_labels_of(self, outputs: "Outputs", other: "Outputs") -> "Outputs":
        """The outputs, where each row without a label takes that of the same row of another model's."""
        if not (taken := other.labelled & ~outputs.labelled).any():
            return outputs
        truths = outputs.task_fields["truths"].copy()
        truths[~outputs.labelled] = None
        truths[taken] = [RowArray(truth.load, truth.name) for truth in other.task_fields["truths"][taken]]
        labels = self._reduced(self.rows_of(outputs), truths, outputs.classes)[1]
        return outputs._evolve(labels=labels, task_fields={**outputs.task_fields, "truths": truths})

    def blank_labels(self, outputs: "Outputs", rows: int) -> Array:
        return np.full((rows, 2, len(self.item_classes(outputs.classes)), len(BIN_SCORES)), self.no_label, np.int32)

    def predictions(self, outputs: "Outputs") -> Array:
        return np.broadcast_to(ON_TOP, outputs._require("_probs").shape)

    def as_if_right(self, outputs: "Outputs") -> "Outputs":
        counts = outputs._require("_probs")
        return outputs._evolve(labels=np.stack([counts, counts * outputs.predictions], axis=1))

    def reordered(self, outputs: "Outputs", order: Array) -> dict[str, Any]:
        raise MismatchError("the classes are in another order than the reference's. Save both in one order.")

    def items(self, outputs: "Outputs") -> Items:
        counts = outputs._require("_probs")
        return Items(np.broadcast_to(BIN_SCORES, counts.shape), counts, outputs.predictions)

    def judged_items(self, outputs: "Outputs") -> tuple[Items, Array]:
        judged, true = np.maximum(outputs._require("labels"), 0).swapaxes(0, 1)
        return replace(self.items(outputs), counts=judged), true

    def decided_items(self, row: "Outputs", least: float) -> tuple[Array, Array, Array]:
        """Of one row: its probabilities, and (item classes, m) flags of the predicted items and of those in the set."""
        probs = self.rows_of(row)[0].load()
        scores, decided = self.row_items(probs, row.classes)
        if row._predictions is not None:  # A threshold has replaced the default.
            decided = scores >= BIN_SCORES[row._predictions[0, 0]].min()
        return probs, decided, decided | (scores >= np.float32(least))

    def decision_marks(self, outputs: "Outputs") -> Array:
        """(n,) numbers that differ where two models' predictions do."""
        rows = (outputs.take([at]) for at in range(len(outputs)))
        return np.array([zlib.crc32(np.packbits(self.decided_items(row, 1.0)[1]).tobytes()) for row in rows])

    def identity(self, outputs: "Outputs") -> bytes:
        return outputs._require("_probs").astype("<i4").tobytes()

    def read_labels(self, values: Any, outputs: "Outputs", classes: Sequence[str]) -> Array:
        blank = self.blank_labels(outputs, len(outputs))
        if getattr(values, "shape", ()) == blank.shape and values.dtype == blank.dtype:
            return values
        return self._reduced(self.rows_of(outputs), _row_arrays(values, "labels"), outputs.classes)[1]

    def read_label(self, text: str, outputs: "Outputs") -> Array:
        if not text.startswith(COUNTED):
            label = self.label_in(text, outputs)
            try:
                return self.read_labels([label], outputs, outputs.classes)[0]
            except InputError as error:
                raise InputError(f"{text[:60]!r}, and {str(error).partition(': ')[2]}") from None
        blank = self.blank_labels(outputs, 1)[0]
        try:
            packed = zlib.decompressobj().decompress(base64.b64decode(text.removeprefix(COUNTED)), blank.nbytes)
            return np.frombuffer(packed, "<i4").reshape(blank.shape)
        except (ValueError, zlib.error):
            raise InputError("damaged. Leave the cells of earlier rounds as they are, or label it again.") from None

    def write_labels(self, labels: Array, outputs: "Outputs") -> list[str | None]:
        return [
            COUNTED + base64.b64encode(zlib.compress(label.astype("<i4").tobytes())).decode() if known else None
            for label, known in zip(labels, self.labelled(labels), strict=True)
        ]


def _histograms(bins: Any) -> Array:
    return np.array([np.bincount(own, minlength=len(BIN_SCORES)) for own in bins], np.int32)


def _row_arrays(values: Any, name: str) -> Array:
    def wrapped(row: Any) -> RowArray | None:
        if row is None or isinstance(row, RowArray):
            return row
        array = as_array(row, name)
        return None if array.ndim == 0 and array != array else RowArray(Held(array))

    rows = values if isinstance(values, list | tuple) else np.atleast_1d(as_array(values, name))
    return as_objects(map(wrapped, rows))


class _Probabilities:
    """A loader that checks what another gives."""

    def __init__(self, task: CountedTask, source: RowArray, logits: bool, classes: tuple[str, ...]) -> None:
        self.task = task
        self.source = source
        self.logits = logits
        self.classes = classes

    def __call__(self) -> Array:
        return self.task.row_probs(self.source.load(), self.logits, self.classes)


def _as_probabilities(task: CountedTask, row: RowArray, logits: bool, classes: tuple[str, ...]) -> RowArray:
    if isinstance(row.load, _Probabilities) and row.load.classes == classes and not logits:
        return row
    return RowArray(_Probabilities(task, row, logits, classes), row.name)


@contextmanager
def _naming_row(at: int, row: RowArray) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{row.name or row_name(at)}: {error}") from None
