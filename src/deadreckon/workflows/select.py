"""Select rows from a pool's file, write them, and say how well they match the target."""

from collections import Counter

import numpy as np

from deadreckon._base.errors import OptionError
from deadreckon._numerics.arrays import Seed
from deadreckon.evaluation import Fidelity, fidelity
from deadreckon.io import PathLike, PoolFile
from deadreckon.results.selection import SelectionRecord, Source
from deadreckon.selection import TARGET_ROWS, Pool, Rows, select_from
from deadreckon.workflows._catalogue import catalogue

FEWEST_DISTINCT = 10
"""Fewer rows on either side give no fidelity figures."""


def select_file(
    source: PoolFile, like: PoolFile | None, out: PathLike, *, budget: str, method: str | None, rng: Seed
) -> SelectionRecord:
    source.check_output(out)
    generator = np.random.default_rng(rng)
    pool = Pool(source.blocks, str(source.path))
    target = None
    about = None
    if like is not None:
        whole = Pool(like.blocks, str(like.path))
        target = whole.take(whole.draw(TARGET_ROWS, np.random.default_rng(rng)))
        about = Source(str(like.path), whole.size)
    chosen = select_from(pool, target, rows_of(budget, pool.size), method, generator)
    source.write(chosen.rows, chosen.scores, out)
    some = pool.take(generator.permutation(chosen.rows)[:TARGET_ROWS])
    return SelectionRecord(
        method=chosen.method,
        pool=Source(str(source.path), pool.size),
        target=about,
        chosen_rows=len(chosen.rows),
        out=str(out),
        classes=_class_shares(some),
        fidelity=_fidelity(pool, target, some, generator),
        methods_used=tuple(row for row in catalogue()["selection"] if row.name == chosen.method),
    )


def rows_of(budget: str, size: int) -> int | None:
    """A number of rows from ``500``, ``10%`` or ``auto``."""
    text = budget.strip().lower()
    try:
        if text.endswith("%") and 0 < (share := float(text[:-1].replace(",", ".")) / 100) <= 1:
            return max(1, round(share * size))
        return None if text == "auto" else int(text)
    except ValueError:
        raise OptionError(
            f"--budget must be rows such as 5000, a share such as 10%, or auto, not {budget!r}."
        ) from None


def _class_shares(chosen: Rows) -> dict[str, float] | None:
    if chosen.labels is None or chosen.labels.dtype.kind == "f" or not chosen.labelled.any():
        return None
    counts = Counter(chosen.labels[chosen.labelled].tolist())
    return {name: count / counts.total() for name, count in counts.most_common()}


def _fidelity(pool: Pool, target: Rows | None, chosen: Rows, rng: np.random.Generator) -> dict[str, Fidelity] | None:
    """Of the chosen rows, beside that of as many random ones."""
    if target is None or target.embeddings is None or chosen.embeddings is None:
        return None
    comparable = target.points.shape[1] == chosen.points.shape[1]
    if not comparable or min(len(np.unique(target.points, axis=0)), len(chosen)) < FEWEST_DISTINCT:
        return None
    sides = {"chosen": chosen, "random": pool.take(pool.draw(len(chosen), rng))}
    return {name: fidelity(target.points, rows.points) for name, rows in sides.items()}
