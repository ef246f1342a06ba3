"""A pool that is read again and again in blocks, and never held whole."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._base.errors import InputError, MismatchError, MissingError, TooFewError
from deadreckon._base.progress import step
from deadreckon._numerics.arrays import Array, as_array
from deadreckon._numerics.blocks import row_blocks
from deadreckon.outputs import Outputs, task_of

BLOCK_ROWS = 4096
SAMPLE_ROWS = 10_000
"""The rows that stand for a larger pool when something is fitted."""

Picked = tuple[Array, Array]
"""Positions in the pool and their scores, best first."""


@dataclass(frozen=True)
class Rows:
    """Some rows of a pool or a target."""

    embeddings: Array | None = None
    texts: Array | None = None
    labels: Array | None = None
    """Class names, empty where there is none, or outcomes with NaN for gaps."""

    @classmethod
    def of(cls, data: Any) -> "Rows":
        if isinstance(data, Rows):
            return data
        if isinstance(data, str):
            raise InputError("Give rows, not one string: an array, a list of texts, or Outputs from dr.read.")
        if not isinstance(data, Outputs):
            if not len(data):
                raise TooFewError("The pool and the target must each have rows.")
            if isinstance(next(iter(data)), str) and not hasattr(data, "columns"):
                return cls(texts=np.array([text if isinstance(text, str) else "" for text in data], object))
            data = Outputs(embeddings=as_array(data, "embeddings"))
        labels = data.labels if data.labels is None or not task_of(data).has_classes else data.label_names
        return cls(data.embeddings, data.texts, labels)

    def __len__(self) -> int:
        return next((len(values) for values in (self.embeddings, self.texts) if values is not None), 0)

    def __getitem__(self, rows: Any) -> "Rows":
        return Rows(*(None if values is None else values[rows] for values in vars(self).values()))

    @property
    def points(self) -> Array:
        if self.embeddings is None:
            raise MissingError("Some rows have no embeddings. Save every part of the pool alike.")
        return self.embeddings.astype(np.float32, copy=False)

    @property
    def labelled(self) -> Array:
        if self.labels is None:
            return np.zeros(len(self), bool)
        return ~np.isnan(self.labels) if self.labels.dtype.kind == "f" else self.labels != ""


class Pool:
    """``source`` is rows, or a function that yields blocks of them, the same on every call."""

    def __init__(self, source: Any, name: str = "The pool") -> None:
        self._blocks: Callable[[], Iterable[Any]] = source if callable(source) else [Rows.of(source)].copy
        self.size = 0
        self.labelled = 0
        for start, block in self.blocks():
            if not start:
                self.first = block[np.arange(1)]
            self.size = start + len(block)
            self.labelled = self.labelled + int(block.labelled.sum())
        if not self.size:
            raise MissingError(f"{name} has no rows with embeddings or texts.")

    def blocks(self) -> Iterator[tuple[int, Rows]]:
        """Each block, after its first row's position."""
        start = 0
        for rows in map(Rows.of, self._blocks()):
            for part in row_blocks(len(rows), 1, BLOCK_ROWS):
                step("Reading the pool", start + part.start, max(self.size, start + len(rows)))
                yield start + part.start, rows[part]
            start += len(rows)
        if start < self.size:
            raise MismatchError(
                "The pool gave fewer rows on a second reading. Its function must start afresh each time."
            )

    def take(self, positions: Array) -> Rows:
        """The rows at some positions, in that order."""
        ordered = np.sort(positions)
        parts = [
            block[ordered[slice(*np.searchsorted(ordered, [start, start + len(block)]))] - start]
            for start, block in self.blocks()
        ]
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        joined = (None if any(part is None for part in field) else np.concatenate(field) for field in fields)
        return Rows(*joined)[np.searchsorted(ordered, positions)]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Random positions, in pool order."""
        return np.sort(rng.choice(self.size, min(count, self.size), replace=False))

    def best(self, score: Callable[[Rows], Array], count: int) -> Picked:
        """The rows of highest score. Of equal scores, the earlier row wins."""
        rows = np.zeros(0, np.int64)
        scores = np.zeros(0)
        for start, block in self.blocks():
            rows = np.append(rows, start + np.arange(len(block)))
            scores = np.append(scores, score(block))
            keep = np.argsort(-scores, kind="stable")[:count]
            rows = rows[keep]
            scores = scores[keep]
        return rows, scores
