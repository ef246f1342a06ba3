"""Select rows from a pool's file, write them, and say how well they match the target."""

from collections import Counter
from typing import Any

import numpy as np

from deadreckon._base.errors import InputError
from deadreckon._base.results import FORMAT_VERSION, plain
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.evaluation import fidelity
from deadreckon.io import PathLike, PoolFile
from deadreckon.selection import TARGET_ROWS, Pool, Rows, select_from
from deadreckon.workflows._catalogue import catalogue

FEWEST_DISTINCT = 10
"""Fewer rows on either side give no fidelity figures."""


def select_file(
    source: PoolFile, like: PoolFile | None, out: PathLike, *, budget: str, method: str | None, rng: Seed
) -> dict[str, Any]:
    source.check_output(out)
    generator, pool = np.random.default_rng(rng), Pool(source.blocks, str(source.path))
    target, about = None, None
    if like is not None:
        whole = Pool(like.blocks, str(like.path))
        target = whole.take(whole.draw(TARGET_ROWS, np.random.default_rng(rng)))
        about = {"source": str(like.path), "rows": whole.size}
    chosen = select_from(pool, target, rows_of(budget, pool.size), method, generator)
    source.write(chosen.rows, chosen.scores, out)
    return plain(
        {
            "format_version": FORMAT_VERSION,
            "method": chosen.method,
            "pool": {"source": str(source.path), "rows": pool.size},
            "target": about,
            "chosen_rows": len(chosen.rows),
            "out": str(out),
            **_described(pool, target, chosen.rows, generator),
            "methods_used": [row for row in catalogue()["selection"] if row.name == chosen.method],
        }
    )


def rows_of(budget: str, size: int) -> int | None:
    """A number of rows from ``500``, ``10%`` or ``auto``."""
    text = budget.strip().lower()
    try:
        if text.endswith("%") and 0 < (share := float(text[:-1].replace(",", ".")) / 100) <= 1:
            return max(1, round(share * size))
        return None if text == "auto" else int(text)
    except ValueError:
        raise InputError(f"--budget must be rows such as 5000, a share such as 10%, or auto, not {budget!r}.") from None


def _described(pool: Pool, target: Rows | None, positions: Array, rng: np.random.Generator) -> dict[str, Any]:
    """The chosen rows' classes, and their fidelity beside that of as many random rows. Large choices are sampled."""
    chosen = pool.take(rng.permutation(positions)[:TARGET_ROWS])
    found: dict[str, Any] = {"classes": None, "fidelity": None}
    if chosen.labels is not None and chosen.labels.dtype.kind != "f" and chosen.labelled.any():
        counts = Counter(chosen.labels[chosen.labelled].tolist())
        found["classes"] = {name: count / counts.total() for name, count in counts.most_common()}
    if target is None or target.embeddings is None or chosen.embeddings is None:
        return found
    comparable = target.points.shape[1] == chosen.points.shape[1]
    if comparable and min(len(np.unique(target.points, axis=0)), len(chosen)) >= FEWEST_DISTINCT:
        sides = {"chosen": chosen, "random": pool.take(pool.draw(len(chosen), rng))}
        found["fidelity"] = {name: fidelity(target.points, rows.points) for name, rows in sides.items()}
    return found
