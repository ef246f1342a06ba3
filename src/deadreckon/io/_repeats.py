"""Rows that were delivered twice. With ids they are found exactly. Without, overlapping files can only be suspected."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from deadreckon._base.errors import listing
from deadreckon._base.notes import warn
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.hashing import mixed
from deadreckon.outputs import Outputs, task_of

RUN_ROWS = 8
SKETCH_RUNS = 512
TELLING_RUNS = 3


def contents(block: Outputs) -> Array:
    """A hash of each row's time and top score."""
    columns = block.logits if block.logits is not None else block._probs
    scores = (task_of(block).score_columns(block) if columns is None or columns.ndim > 2 else columns).max(axis=1)
    clock = block.times.astype(np.int64) if block.times is not None else 0
    content = mixed(scores.astype(np.float32).view(np.uint32), clock)
    if task_of(block).derives_features or not task_of(block).has_model:  # No one score tells such rows apart.
        for values in (block.features, block.embeddings):
            if values is not None:
                filled = np.nan_to_num(values.astype(np.float32, order="C") + 0)
                content = mixed(content, _weighted_sum(filled.view(np.uint32)))
    return content


def details(block: Outputs, content: Array) -> Array:
    """``contents`` with the decision and the numeric inputs, which tell rows apart where scores are coarse."""
    decisions = block.predictions if task_of(block).has_classes else 0
    numeric = [at for at, name in enumerate(block.feature_names) if name not in block.categories]
    if block.features is None or not numeric:
        return mixed(content, decisions)
    inputs = np.nan_to_num(block.features[:, numeric].astype(np.float32, order="C") + 0)
    return mixed(content, decisions, _weighted_sum(inputs.view(np.uint32)))


def row_names(block: Outputs) -> Array:
    """A hash of each row's id and time. It is 0 for a row without an id."""
    if block.ids is None:
        return np.zeros(len(block), np.uint64)
    names = id_hashes(block.ids)
    clock = 0 if block.times is None else block.times.astype(np.int64)
    return np.where(names == 0, np.uint64(0), mixed(names, clock) | np.uint64(1))


def id_hashes(ids: Array) -> Array:
    """It is 0 for an empty id."""
    texts = np.ascontiguousarray(ids.astype(str))
    # Padding is zero, so the sum does not depend on the longest id of the block.
    return _weighted_sum(texts.view(np.uint32).reshape(len(texts), texts.itemsize // 4))


def _weighted_sum(rows: Array) -> Array:
    return np.einsum("ij,j->i", rows, mixed(np.arange(rows.shape[1])), dtype=np.uint64)


def best_copies(names: Array, content: Array, ranks: Array, *, timed: bool) -> Array:
    """For each row, the position of the row of highest rank that has its name and content.

    Without times, ids that mostly come back with other scores only number each file's rows, and name no copies.
    """
    order = np.lexsort([-ranks, content, names])
    same_name = (np.diff(names[order]) == 0) & (names[order][1:] != 0)
    same_row = same_name & (np.diff(content[order]) == 0)
    best = np.arange(len(names))
    if same_row.any() and (timed or 2 * same_row.sum() > same_name.sum()):
        best[order] = order[np.maximum.accumulate(np.where(np.append(False, same_row), 0, best))]
    return best


def sketch(content: Array) -> tuple[int, ...]:
    """The smallest hashes of runs of consecutive rows, which differ enough for no two to match by chance."""
    if len(content) < RUN_ROWS:
        return ()
    runs = np.lib.stride_tricks.sliding_window_view(content, RUN_ROWS)
    hashes = _weighted_sum(runs)
    chosen = np.argpartition(hashes, min(SKETCH_RUNS, len(hashes) - 1))[:SKETCH_RUNS]
    varied = (np.diff(np.sort(runs[chosen], axis=1), axis=1) != 0).sum(axis=1) >= RUN_ROWS - 2
    return tuple(np.unique(hashes[chosen[varied]]).tolist())


def joined_sketch(first: Sequence[int], second: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted({*first, *second})[:SKETCH_RUNS])


def overlapping(sketches: Sequence[Sequence[int]]) -> tuple[int, int] | None:
    """The positions of two sketches that share runs of rows."""
    owners: dict[int, int] = {}
    for at, runs in enumerate(sketches):
        shared = Counter(owners.setdefault(run, at) for run in runs)
        for other, count in shared.items():
            if other != at and count >= TELLING_RUNS:
                return other, at
    return None


def repeated_rows(files: Iterable[Iterable[Outputs]]) -> Array:
    """The positions, among all the files' rows, of those with the id, time and score of a row in another file.

    Of such copies, the last file's that has a label stays, or else the last file's.
    """
    columns = []
    timed = False
    for number, blocks in enumerate(files):
        for block in blocks:
            columns.append((row_names(block), contents(block).astype(np.uint32), block.labelled, number))
            timed |= block.times is not None
    # Only the few names that occur twice need the full comparison.
    names = np.concatenate([names for names, *_ in columns])
    names.sort()
    twice = np.unique(names[1:][(names[1:] == names[:-1]) & (names[1:] != 0)])
    if not len(twice):
        return np.empty(0, np.int64)
    suspects = []
    start = 0
    for names, content, labelled, number in columns:
        rows = np.flatnonzero(twice[np.searchsorted(twice, names) % len(twice)] == names)
        suspects.append((start + rows, names[rows], content[rows], labelled[rows], np.full(len(rows), number)))
        start += len(names)
    positions, names, content, labelled, file = map(np.concatenate, zip(*suspects, strict=True))
    return positions[file != file[best_copies(names, content, labelled * 2**32 + file, timed=timed)]]


def check_overlap(sketches: Mapping[str, Sequence[int]]) -> None:
    if pair := overlapping(list(sketches.values())):
        names = listing(Path(list(sketches)[at]).name for at in pair)
        warn(f"{names} share runs of rows, which count twice. If they are the same rows, add an id column.")
