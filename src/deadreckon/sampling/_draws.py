"""How each row of a labelled sample was drawn, and the strata that follow. It is all that inference needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deadreckon._numerics.arrays import Array


@dataclass(frozen=True)
class Draw:
    row: int
    round: int
    stratum: int
    size: int
    """The rows in the stratum."""
    pool: int
    """The rows that the round drew from: the target's, less those of earlier rounds."""


@dataclass(frozen=True)
class Stratum:
    members: Array
    """Positions among the labelled draws."""
    weight: float
    unseen: float


def strata(draws: Sequence[Draw], total: int) -> list[Stratum]:
    """Each round estimates the whole target, as in Des Raj 1956, and rounds are averaged by their size.

    ``draws`` are the labelled ones. A round counts the earlier rounds' rows as a stratum that is already known.
    """
    rounds = np.array([d.round for d in draws])
    cells = np.array([d.stratum for d in draws])
    pools = {d.round: d.pool for d in draws}
    shares = {r: (rounds == r).sum() / (pool - (rounds == r).sum() + 1e-9) for r, pool in pools.items()}
    found = []
    for number, pool in sorted(pools.items()):
        sizes = {d.stratum: d.size for d in draws if d.round == number}
        parts = [(np.flatnonzero((rounds == number) & (cells == cell)), size) for cell, size in sorted(sizes.items())]
        parts += [(np.flatnonzero(rounds < number), total - pool), (np.empty(0, int), pool - sum(sizes.values()))]
        share = shares[number] / sum(shares.values())
        found += [
            Stratum(members, share * size / total, (size - len(members)) / max(size - 1, 1))
            for members, size in parts
            if size and share > 1e-6
        ]
    return found
