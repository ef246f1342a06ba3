"""Round-robin nearest neighbours."""

from collections.abc import Callable, Iterator

import numpy as np

from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.neighbours import largest
from deadreckon.selection._pool import Picked, Pool, Rows


def ranked(pool: Pool, target: Array, depth: int, embed: Callable[[Array], Array]) -> tuple[Array, Array]:
    """Each target row's ``depth`` most similar pool rows and their inner products after ``embed``, best first."""
    target = embed(target)
    rows = np.zeros((len(target), 0), np.int64)
    cosines = np.zeros((len(target), 0), np.float32)
    for start, block in pool.blocks():
        products = target @ embed(block.points).T
        top = largest(products, min(depth, len(block)))
        rows = np.hstack([rows, start + top])
        cosines = np.hstack([cosines, np.take_along_axis(products, top, axis=1)])
        keep = np.argsort(-cosines, axis=1, kind="stable")[:, :depth]
        rows = np.take_along_axis(rows, keep, axis=1)
        cosines = np.take_along_axis(cosines, keep, axis=1)
    return rows, cosines


def deepening(pool: Pool, target: Array, budget: int, embed: Callable[[Array], Array]) -> Iterator[tuple[Array, Array]]:
    """Ever deeper rankings, for when the target rows' lists overlap. The last is as deep as the budget."""
    depth = 32 + 16 * budget // len(target)
    while depth < budget:
        yield ranked(pool, target, depth, embed)
        depth *= 4
    yield ranked(pool, target, budget, embed)


def round_robin(pool: Pool, target: Rows, budget: int, rng: np.random.Generator) -> Picked:
    """Target rows, in a random order, take turns to claim their most similar unclaimed row. The score is its cosine."""
    for rows, cosines in deepening(pool, target.points[rng.permutation(len(target))], budget, unit_rows):
        taken: dict[int, float] = {}
        offers = [zip(own, similar, strict=True) for own, similar in zip(rows, cosines, strict=True)]
        while len(taken) < budget:
            claim = next((offer for offer in offers[len(taken) % len(offers)] if offer[0] not in taken), None)
            if claim is None:
                break
            taken[claim[0]] = claim[1]
        if len(taken) == budget:
            break
    return np.array(list(taken)), np.array(list(taken.values()))


def shortlist(pool: Pool, target: Rows, count: int, rng: np.random.Generator) -> Array:
    """Candidates for a method that must hold them all: a small pool whole, or else the rows nearest the target."""
    return np.arange(pool.size) if pool.size <= count else np.sort(round_robin(pool, target, count, rng)[0])
