"""The APS and RAPS score. Tied classes are ranked in column order."""

from dataclasses import dataclass

import numpy as np

from deadreckon._numerics.arrays import Array

FIRST_RANKS = 32
SLACK = 1e-12
"""Sums in another order differ by this little, which must not push a tied score over its threshold."""


@dataclass(frozen=True)
class Adaptive:
    """The mass ranked before a class, a drawn share of its own, and ``penalty`` for each rank past ``free_ranks``.

    A class of probability 0 adds no mass, so it would tie with the class before it. It scores 1 more instead.
    """

    penalty: float
    free_ranks: int

    def of(self, probs: Array, draws: Array, labels: Array) -> Array:
        """The score of one class a row, which needs no sorting."""
        own = probs[np.arange(len(probs)), labels]
        rows, columns = np.divmod(np.flatnonzero(probs >= own[:, None]), probs.shape[1])
        values = probs[rows, columns]
        before = (values > own[rows]) | (columns < labels[rows])
        ranks, mass = (np.bincount(rows, w, len(probs)) for w in (before, values * before))
        return mass + draws * own + (own == 0) + self._penalties(ranks + 1)

    def sets(self, probs: Array, draws: Array, thresholds: Array) -> Array:
        """Flags of the classes whose score is within (n, 1) or (n, k) thresholds."""
        if thresholds.shape[1] > 1:
            order = np.argsort(-probs, axis=1, kind="stable")
            scores = np.empty(probs.shape)
            np.put_along_axis(scores, order, self._scores(np.take_along_axis(probs, order, axis=1), draws), axis=1)
            return scores <= thresholds + SLACK
        # Scores rise with the rank, so a set is known by its size, and sorting values is far quicker than positions.
        ordered = np.sort(probs, axis=1)[:, ::-1]
        sizes = np.zeros(len(probs), int)
        todo = np.arange(len(probs))
        width = FIRST_RANKS
        while len(todo):
            sizes[todo] = (self._scores(ordered[todo, :width], draws[todo]) <= thresholds[todo] + SLACK).sum(axis=1)
            todo = todo[(sizes[todo] == width) & (width < probs.shape[1])]
            width = 4 * width
        at = np.arange(len(probs))
        last = np.where(sizes > 0, ordered[at, sizes - 1], np.inf)[:, None]
        sets = probs >= last
        if len(cut := np.flatnonzero((sizes < probs.shape[1]) & (ordered[at, sizes % probs.shape[1]] == last[:, 0]))):
            tied = probs[cut] == last[cut]
            room = sizes[cut] - (probs[cut] > last[cut]).sum(axis=1)
            sets[cut] &= ~tied | (tied.cumsum(axis=1) <= room[:, None])
        return sets

    def _scores(self, ordered: Array, draws: Array) -> Array:
        scores = ordered.cumsum(axis=1, dtype=np.float64)
        scores -= (1 - draws[:, None]) * ordered
        return scores + (ordered == 0) + self._penalties(np.arange(1, ordered.shape[1] + 1))

    def _penalties(self, ranks: Array) -> Array:
        return self.penalty * np.maximum(ranks - self.free_ranks, 0)


def uniforms(values: Array, seed: int) -> Array:
    """A number in [0, 1) for each row, from a hash of its values in single precision (SplitMix64's finaliser)."""
    bits = np.ascontiguousarray(values, np.float32).view(np.uint32)
    odd = np.arange(1, 2 * bits.shape[1], 2, dtype=np.uint32) * np.uint32(0x9E3779B1)
    state = np.einsum("ij,j->i", bits, odd * odd * odd).astype(np.uint64) + np.uint64(seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    return ((state ^ (state >> np.uint64(31))) >> np.uint64(11)) / 2**53
