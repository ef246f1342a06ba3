"""One array a row, such as an image's probabilities, which may stay in its file until it is needed."""

import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from deadreckon._numerics.arrays import Array


class RowArray:
    """Rows are taken and joined without copying what these hold."""

    def __init__(self, load: Callable[[], Array], name: str = "") -> None:
        self.load = load
        self.name = name
        self.counts: Array | None = None
        """What its task has reduced it to, so that outputs are rebuilt without reading it again."""
        self.counted_for: object = None

    def __repr__(self) -> str:
        return f"<RowArray {self.name} {None if self.counts is None else self.counts.tobytes().hex()}>"


class Held:
    """A loader of an array that is in memory."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __call__(self) -> Array:
        return self.array


class InBlock:
    """A loader of one row of a block. It keeps the block alive no longer than the block's reader does."""

    def __init__(self, block: Array, row: int, read_again: Callable[[], Array]) -> None:
        self.block = weakref.ref(block)
        self.row = row
        self.read_again = read_again

    def __call__(self) -> Array:
        block = self.block()
        return np.array((self.read_again() if block is None or not len(block) else block)[self.row])

    def __reduce__(self) -> tuple[Any, ...]:
        return InBlock, (np.empty(0), self.row, self.read_again)


def as_objects(items: Iterable[Any]) -> Array:
    """(n,) whatever the items' own shapes are."""
    return np.fromiter(items, object)


def stacked(arrays: list[Array]) -> Array:
    """One array if all have one shape, and otherwise an array of arrays."""
    return np.stack(arrays) if len({array.shape for array in arrays}) == 1 else as_objects(arrays)
