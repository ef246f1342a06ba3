"""A uniform sample of a file of any size, in bounded memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._base import progress
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.hashing import mixed
from deadreckon.io._distinct import distinct_blocks
from deadreckon.io._options import Options
from deadreckon.io._sources import Source, local
from deadreckon.outputs import Outputs, concatenate

MOST_BYTES = 2**27
FEWEST_ROWS = 30_000
MOST_ROWS = 250_000


@dataclass(frozen=True)
class Sampled:
    outputs: Outputs
    positions: Array
    """Of those rows in the file, in order."""
    total: int


def read_sampled(path: Source, seed: int = 0, **options: Any) -> Sampled:
    """Every row of a small file. Of a large one, 30,000 to 250,000 random rows: more if they are narrow."""
    path = local(path)
    parts: list[Outputs] = []
    notes: dict[str, None] = {}
    positions = np.empty(0, np.int64)
    total = 0
    limit = 0
    highest = np.uint64(2**64 - 1)

    def thin() -> None:
        nonlocal parts, positions, highest
        keys = mixed(positions, seed)
        highest = np.partition(keys, limit - 1)[limit - 1]
        kept = np.split(keys <= highest, np.cumsum([len(part) for part in parts])[:-1])
        parts = [concatenate([part.take(rows) for part, rows in zip(parts, kept, strict=True) if rows.any()])]
        positions = positions[keys <= highest]

    for block in distinct_blocks(path, Options.of(**options), whole=False):
        progress.step(f"Reading {path}: {total:,} rows")
        notes |= dict.fromkeys(block.notes)
        limit = limit or int(np.clip(MOST_BYTES // row_bytes(block), FEWEST_ROWS, MOST_ROWS))
        rows = np.flatnonzero(mixed(total + np.arange(len(block)), seed) <= highest)
        if len(rows):
            parts.append(block if len(rows) == len(block) else block.take(rows))
        positions = np.append(positions, total + rows)
        total = total + len(block)
        if len(positions) > 1.5 * limit:
            thin()
    if len(positions) > limit:
        thin()
    return Sampled(concatenate(parts)._evolve(source=str(path), notes=tuple(notes)), positions, total)


def row_bytes(outputs: Outputs) -> int:
    """The size of a row's numbers, as if each took eight bytes, so that the file's type does not matter."""
    fields = [*outputs.take(slice(1)).fields().values(), *outputs.take(slice(1)).layers.values()]
    own = [np.ravel(values[:100]) for values in outputs.task_fields.values()]
    # A task's own fields may hold whole texts, which count by their length.
    size = sum(len(item) if isinstance(item, str) else 8 for values in own for item in values) // min(len(outputs), 100)
    return size + 8 * sum(values.size for values in fields if isinstance(values, np.ndarray))
