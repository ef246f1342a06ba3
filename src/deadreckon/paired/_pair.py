"""Bring two versions' outputs to the same rows, in the same order."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from deadreckon._base.errors import InputError, MismatchError, UnsupportedError
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.neighbours import most_similar
from deadreckon.outputs import CountedTask, Masks, Outputs, Tokens, align, task_of

ROUNDING = 1e-6
"""Values that differ by less, relative to their size, are the same value stored in another precision."""
GRADED = frozenset({"answers"})
"""Tasks whose label grades the output, so that each version has labels of its own."""
SHARED = ("units", "weights", "amounts", "ids")


def nearest_rows(outputs: Outputs, count: int = 1) -> Array:
    points = unit_rows(outputs._require("embeddings"))
    return most_similar(points, points, count, skip_self=True)[0]


DECISIONS: dict[str, Callable[[Outputs], Array]] = {
    "answers": lambda outputs: task_of(outputs).write_predictions(outputs),
    "embedding": nearest_rows,
    "masks": Masks().decision_marks,
    "tokens": Tokens().decision_marks,
}
"""What counts as a row's decision, where that is not its prediction."""


def flips(old: Outputs, new: Outputs) -> Array:
    """Which rows' decisions differ."""
    before, after = map(DECISIONS.get(old.task, lambda outputs: outputs.predictions), (old, new))
    differs = ~np.isclose(before, after, rtol=ROUNDING, atol=0) if before.dtype.kind == "f" else before != after
    if old.task in GRADED:
        differs |= (before == "") & (after == "")  # Answers that were not logged may differ.
        if old.labels is not None and new.labels is not None:
            differs |= old.labelled & new.labelled & (old.labels != new.labels)
    return np.count_nonzero(np.reshape(differs, (len(old), -1)), axis=1) > 0


@dataclass(frozen=True)
class Pair:
    """Row ``i`` of ``old`` and of ``new`` is the same input. Both have every label that either came with."""

    old: Outputs
    new: Outputs
    positions: Array
    """Of these rows in the new version's outputs as they were given."""
    unmatched: tuple[int, int]
    """The rows that only the old, and only the new, version has."""

    @classmethod
    def of(cls, old: Outputs, new: Outputs) -> "Pair":
        if old.task != new.task:
            raise MismatchError(f"The old outputs are {old.task} and the new are {new.task}. Give two of one task.")
        if not task_of(old).has_model:
            raise UnsupportedError(
                "diff compares two models, and these rows have none. To compare two sets of rows, use audit."
            )
        old_rows, new_rows = _matching(old, new)
        unmatched = len(old) - len(old_rows), len(new) - len(new_rows)
        old = old.take(old_rows)
        new = new.take(new_rows)
        # A new version may have embeddings of another width.
        new = align(new._evolve(embeddings=None) if task_of(new).predicts else new, old._evolve(embeddings=None))
        if isinstance(task := task_of(old), CountedTask):
            old, new = _with_counted_labels(task, old, new)
        elif old.task not in GRADED:
            old, new = _with_shared_labels(old, new)
        shared = {name: getattr(new if getattr(old, name) is None else old, name) for name in SHARED}
        return cls(old._evolve(**shared), new._evolve(**shared), new_rows, unmatched)


def _matching(old: Outputs, new: Outputs) -> tuple[Array, Array]:
    if old.task in GRADED and old.ids is not None and new.ids is not None and not np.isin(old.ids, new.ids).any():
        old, new = map(_named_by_question, (old, new))
    if old.ids is not None and new.ids is not None and not np.array_equal(old.ids, new.ids):
        for side in (old, new):
            names, counts = np.unique(side._require("ids"), return_counts=True)
            if counts.max() > 1:
                repeated = str(names[counts.argmax()])
                raise InputError(side._about(f"the id {repeated!r} is on several rows, so they cannot be matched."))
        _, old_rows, new_rows = np.intersect1d(old.ids, new.ids, return_indices=True)
        if not len(old_rows):
            raise MismatchError("The two versions share no id. Run both on the same rows.")
        order = np.argsort(new_rows)
        return old_rows[order], new_rows[order]
    if len(old) != len(new):
        raise MismatchError(
            f"There are {len(old):,} old rows and {len(new):,} new. Give the same rows, or ids on both."
        )
    if old.ids is None or new.ids is None:
        _check_order(old, new)
    return np.arange(len(old)), np.arange(len(new))


def _named_by_question(log: Outputs) -> Outputs:
    """A server gives every reply a new id, so two of its logs share only their questions."""
    if log.texts is None:
        return log
    return log.replace(ids=[f"{text} ({unit})" for text, unit in zip(log.texts, log._require("units"), strict=True)])


def _check_order(old: Outputs, new: Outputs) -> None:
    """Without ids, whatever else both know of the inputs must agree. A pipeline may change some columns, not all."""
    agreeing = []
    if old.texts is not None and new.texts is not None:
        agreeing.append(np.mean(old.texts == new.texts))
    if old.features is not None and new.features is not None and old.task not in GRADED:
        new = align(new._evolve(embeddings=None), old)
        for at, name in enumerate(new.feature_names):
            before = old.features[:, old.feature_names.index(name)]
            if (before != before[0]).any():
                agreeing.append(np.isclose(before, new._require("features")[:, at], 1e-3, equal_nan=True).mean())
    if agreeing and max(agreeing) < 0.99:
        raise MismatchError("The two versions' inputs differ row by row. Give them in the same order, or with ids.")


def _with_counted_labels(task: CountedTask, old: Outputs, new: Outputs) -> tuple[Outputs, Outputs]:
    if (both := old.labelled & new.labelled).any():
        sizes = [task.overlaps(side)[:, 2] for side in (old, new)]
        if (clash := both & (sizes[0] != sizes[1]).any(axis=1)).any():
            raise _disagreement(clash)
    return task.with_labels_of(old, new), task.with_labels_of(new, old)


def _disagreement(clash: Array) -> InputError:
    return MismatchError(
        f"The two versions disagree on {clash.sum():,} labels, first in row {clash.argmax()}. Give the same "
        "rows in the same order, or with ids, or keep the labels in one file only."
    )


def _with_shared_labels(old: Outputs, new: Outputs) -> tuple[Outputs, Outputs]:
    if old.labels is None or new.labels is None:
        labels = new.labels if old.labels is None else old.labels
    else:
        same = np.isclose(old.labels, new.labels, rtol=ROUNDING, atol=0, equal_nan=True).reshape(len(old), -1)
        if (clash := old.labelled & new.labelled & ~same.all(axis=1)).any():
            raise _disagreement(clash)
        labels = old.labels.copy()
        labels[~old.labelled] = new.labels[~old.labelled]
    return old._evolve(labels=labels, _outside=None), new._evolve(labels=labels, _outside=None)
