"""Benchmark items that tell models apart, and those that do not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr

from deadreckon._base.errors import OptionError
from deadreckon._numerics.arrays import Array
from deadreckon.evaluation._scores import check_known, marks

WEAK = 0.1
"""The correlation below which an item does not discriminate."""
SIGNIFICANCE = 0.05
CONSENSUS = 0.9
FRONTIER = 0.2
"""The largest share of a subset that is kept for items which every model fails."""


@dataclass(frozen=True)
class ItemReview:
    """One value an item in each field."""

    mean: Array
    discrimination: Array
    """The correlation, over models, of the item with the other items' total. NaN if all models score alike."""
    flag: Array
    """Empty, or ``all_pass``, ``all_fail``, ``weak``, ``reversed`` or ``other_answer``."""

    def subset(self, size: int, *, verified: Sequence[int] = (), exclude: Sequence[int] = ()) -> Array:
        """The positions of DatBench's subset: the items that discriminate best, and some that no model has solved.

        It ranks models, but its mean score is not the benchmark's: ``Disco`` estimates that.

        Args:
            verified: items that every model fails and that you have read and found sound. They fill up to a fifth.
            exclude: items to leave out, such as those that can be answered without reading the input.

        >>> review_items([[1, 0, 0, 0], [1, 0, 0, 0], [1, 0, 1, 0], [1, 0, 1, 1]]).subset(2)
        array([2, 3])
        """
        items = np.arange(len(self.flag))
        allowed = ~np.isin(items, exclude)
        frontier = items[allowed & np.isin(items, verified) & (self.mean == 0)][: int(FRONTIER * size)]
        useful = items[allowed & (self.discrimination > 0) & (self.flag != "other_answer")]
        if not 1 <= size <= len(useful) + len(frontier):
            raise OptionError(f"size must be from 1 to {len(useful) + len(frontier):,}, the items that discriminate.")
        best = useful[np.argsort(-self.discrimination[useful], kind="stable")]
        return np.sort(np.r_[frontier, best[: size - len(frontier)]])


def review_items(scores: Any, *, labels: Any = None) -> ItemReview:
    """Flag items that do not discriminate or look mislabelled, from the inputs of ``Disco.fit``.

    As in DatBench (Joshi et al. 2026), discrimination is the point-biserial correlation, and an item that every model
    fails is suspect. ``reversed`` items are passed more often by weaker models (one-sided p < 0.05, item by item).
    With probabilities, ``other_answer`` marks items on which 90% of the models give the same wrong class. A flag is a
    reason to read the item: no judge looks at it here, and a hard item fails everyone too.

    >>> review_items([[1, 0, 0, 0], [1, 0, 0, 0], [1, 0, 1, 0], [1, 0, 1, 1]]).flag.tolist()
    ['all_pass', 'all_fail', '', '']
    """
    results, answers = check_known(scores, labels)
    table = marks(results, answers)
    own = table - table.mean(axis=0)
    rest = own.sum(axis=1, keepdims=True) - own
    scale = np.linalg.norm(own, axis=0) * np.linalg.norm(rest, axis=0)
    r = np.divide((own * rest).sum(axis=0), scale, out=np.full(len(scale), np.nan), where=scale > 1e-9).clip(-1, 1)
    p = stdtr(len(table) - 2, r * np.sqrt((len(table) - 2) / np.maximum(1 - r**2, 1e-12)))
    agreed = np.zeros(len(r), bool)
    if answers is not None:
        votes = np.zeros(results.shape[1:])
        np.add.at(votes, (np.arange(len(r)), results.argmax(axis=2)), 1)
        agreed = (votes.max(axis=1) >= CONSENSUS * len(table)) & (votes.argmax(axis=1) != answers)
    flags = {
        "other_answer": agreed,
        "all_fail": table.max(axis=0) == 0,
        "all_pass": table.min(axis=0) == 1,
        "reversed": p < SIGNIFICANCE,
        "weak": ~(r >= WEAK),
    }
    return ItemReview(table.mean(axis=0), r, np.select(list(flags.values()), list(flags), ""))
