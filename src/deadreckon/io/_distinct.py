"""The rows of several files, each once."""

import itertools
from collections.abc import Iterator

import numpy as np

from deadreckon._base.notes import noting
from deadreckon._numerics.arrays import Array
from deadreckon.io._atomic import PathLike
from deadreckon.io._options import Options
from deadreckon.io._repeats import check_overlap, contents, details, joined_sketch, repeated_rows, sketch
from deadreckon.io._stream import consistent, file_pieces
from deadreckon.outputs import Outputs, task_of


def distinct_blocks(path: PathLike, options: Options, *, whole: bool) -> Iterator[Outputs]:
    """The blocks of all the files, with each row that has an id taken from one file only."""
    files = file_pieces(path, options)
    blocks = consistent(block for piece in files for block in (piece.held() if whole else piece.blocks()))
    first = next(blocks)
    blocks = itertools.chain([first], blocks)
    if len(files) == 1 or not task_of(first).predicts:
        yield from blocks
    elif first.ids is None:
        yield from _watching_for_overlap(blocks)
    else:
        yield from _without(blocks, repeated_rows(piece.blocks() for piece in files))


def _watching_for_overlap(blocks: Iterator[Outputs]) -> Iterator[Outputs]:
    """The last block carries the note, so each waits for the next."""
    sketches: dict[str, tuple[int, ...]] = {}
    waiting = None
    for block in blocks:
        sketches[block.source] = joined_sketch(sketches.get(block.source, ()), sketch(details(block, contents(block))))
        if waiting is not None:
            yield waiting
        waiting = block
    with noting() as notes:
        check_overlap(sketches)
    if waiting is not None:
        yield waiting._evolve(notes=(*waiting.notes, *notes))


def _without(blocks: Iterator[Outputs], repeats: Array) -> Iterator[Outputs]:
    note = f"{len(repeats):,} rows have the id, time and score of a row in another file, and were counted once."
    start = 0
    for block in blocks:
        kept = np.ones(len(block), bool)
        kept[repeats[slice(*np.searchsorted(repeats, [start, start + len(block)]))] - start] = False
        start += len(block)
        if kept.any():
            block = block if kept.all() else block.take(kept)
            yield block._evolve(notes=(*block.notes, note)) if len(repeats) else block
