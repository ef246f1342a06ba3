"""One entry for every way to select."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._base.errors import MismatchError, MissingError, OptionError
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.selection._betr import betr
from deadreckon.selection._dpp import dpp
from deadreckon.selection._dsdm import dsdm
from deadreckon.selection._match import match
from deadreckon.selection._nearest import round_robin
from deadreckon.selection._pool import Picked, Pool, Rows
from deadreckon.selection._prune import prune
from deadreckon.selection._tarot import tarot, tarot_sized
from deadreckon.selection._text import dsir, zipfit

TARGET_ROWS = 5_000


def _random(pool: Pool, target: Rows | None, budget: int, rng: np.random.Generator) -> Picked:
    return pool.best(lambda block: rng.random(len(block)), budget)


SELECTORS: dict[str, tuple[Callable[..., Picked], tuple[str, ...]]] = {
    "match": (match, ("embeddings", "target", "labels")),
    "nearest": (round_robin, ("embeddings", "target")),
    "tarot": (tarot, ("embeddings", "target")),
    "betr": (betr, ("embeddings", "target")),
    "dsdm": (dsdm, ("embeddings", "target", "labels")),
    "dpp": (dpp, ("embeddings",)),
    "prune": (prune, ("embeddings",)),
    "dsir": (dsir, ("texts", "target")),
    "zipfit": (zipfit, ("texts", "target")),
    "random": (_random, ()),
}
"""Each method, and what it needs."""


@dataclass(frozen=True)
class Selection:
    rows: Array
    """Positions in the pool, in the order of choice."""
    scores: Array
    """Each row's score when it was chosen, on the method's own scale. Larger is better."""
    method: str


def select(pool: Any, target: Any = None, *, budget: int | None, method: str | None = None, rng: Seed = 0) -> Selection:
    """Choose ``budget`` rows of a pool to train on.

    The pool and the target are ``Outputs``, arrays of embeddings or gradients, or lists of texts. The pool may also be
    a function that yields such blocks afresh on each call, and is then never held whole. Of a target, at most 5,000
    random rows are used; keep test rows out of it. With no budget, TAROT finds one.

    The default is ``"match"`` when most of the pool has labels: it picks the rows whose ridge head best gives the
    target's labels, or without them the answers of a head trained on the pool. It assumes that a linear head on these
    embeddings resembles what you will train. Otherwise the default is ``"nearest"``, for texts ``"dsir"``, and with no
    target ``"prune"``. ``deadreckon methods`` lists the others with their papers.

    >>> pool = np.random.default_rng(0).normal(size=(500, 8))
    >>> sorted(select(pool, pool[[7, 42]], budget=2).rows.tolist())
    [7, 42]
    """
    return select_from(
        Pool(pool), None if target is None else Rows.of(target), budget, method, np.random.default_rng(rng)
    )


def select_from(
    pool: Pool, target: Rows | None, budget: int | None, method: str | None, rng: np.random.Generator
) -> Selection:
    if budget is not None and not (isinstance(budget, int | np.integer) and 1 <= budget <= pool.size):
        raise OptionError(f"The budget must be a whole number from 1 to the pool's {pool.size:,} rows, not {budget}.")
    method = method or ("tarot" if budget is None else _default(pool, target, budget))
    _check(method, pool, target)
    if target is not None and len(target) > TARGET_ROWS:
        target = target[rng.choice(len(target), TARGET_ROWS, replace=False)]
    if budget is not None:
        return Selection(*SELECTORS[method][0](pool, target, budget, rng), method)
    if method != "tarot" or target is None:
        raise OptionError(f"Only tarot can find its own budget. Give {method} a number of rows.")
    return Selection(*tarot_sized(pool, target, rng), method)


def _default(pool: Pool, target: Rows | None, budget: int) -> str:
    if pool.first.embeddings is None or (target is not None and target.embeddings is None):
        return "dsir" if pool.first.texts is not None else "nearest"
    if target is None:
        return "prune"
    return "match" if pool.labelled >= max(budget, pool.size / 2) else "nearest"


def _check(method: str, pool: Pool, target: Rows | None) -> None:
    if method not in SELECTORS:
        raise OptionError(f"The method must be one of {', '.join(SELECTORS)}, not {method!r}.")
    needs = SELECTORS[method][1]
    if "target" in needs and target is None:
        raise MissingError(f"{method} needs a target: give rows like those you want (--like).")
    if "labels" in needs and not pool.labelled:
        raise MissingError(f"{method} needs labels in the pool. Name their column with --label, or use nearest.")
    for name, rows in (("pool", pool.first), ("target", None if method == "prune" else target)):
        for field in {"embeddings", "texts"} & set(needs):
            if rows is not None and getattr(rows, field) is None:
                raise MissingError(
                    f"{method} needs {field}, and the {name} has none. Add them, or choose another method."
                )
    if target is not None and target.embeddings is not None and "embeddings" in needs:
        own = pool.first.points.shape[1]
        other = target.points.shape[1]
        if own != other:
            raise MismatchError(f"The pool has {own} dimensions and the target {other}. Embed both with one model.")
