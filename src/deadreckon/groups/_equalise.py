"""Post-processing that gives every group the same error rates."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from deadreckon._base.errors import MismatchError, OptionError, TooFewError, UnsupportedError, listing
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.softmax import TINY
from deadreckon.conformal import cells_of
from deadreckon.outputs import Outputs, Schema, align

GRID = np.linspace(0, 1, 1001)


@dataclass(frozen=True)
class Rule:
    """Say yes above ``strict``, and with chance ``between`` above ``loose``; a share ``ignored`` tosses a coin."""

    strict: float
    loose: float
    between: float
    ignored: float = 0.0
    coin: float = 0.0

    def chances(self, scores: Array) -> Array:
        own = np.where(scores > self.strict, 1, np.where(scores > self.loose, self.between, 0))
        return (1 - self.ignored) * own + self.ignored * self.coin


class EqualisedOdds(Fitted):
    """The most accurate rule on a two-class score whose true and false positive rates are the same in every group.

    With ``equalise="opportunity"`` only the true positive rates are. The second class is the positive one, and a group
    is an intersection of all the group columns, which new rows must have too. The rule is randomised. Rates are equal
    on the fitting rows, and on new ones up to sampling noise. Hardt, Price, Srebro 2016.
    """

    def __init__(self, *, equalise: Literal["odds", "opportunity"] = "odds") -> None:
        if equalise not in ("odds", "opportunity"):
            raise OptionError(f"equalise must be 'odds' or 'opportunity', not {equalise!r}.")
        self.equalise = equalise

    def fit(self, reference: Outputs) -> Self:
        if reference.task != "classification" or len(reference.classes) != 2:
            raise UnsupportedError(reference._about("Equalised odds is for a classifier of two classes."))
        reference = reference._labelled_rows("Equalised odds")
        reference = reference.take(reference._require("labels") >= 0)
        self.schema_ = Schema.of(reference)
        self.columns_ = reference.group_names
        (names, codes) = cells_of(reference, self.columns_)
        labels = reference._require("labels")
        counts = np.bincount(2 * codes + labels, minlength=2 * len(names)).reshape(-1, 2)
        if lacking := [", ".join(name) for name, count in zip(names, counts, strict=True) if not count.all()]:
            raise TooFewError(
                reference._about(f"{listing(lacking)} must have rows of both classes. Merge small groups.")
            )
        scores = _scores(reference)
        hulls = [_hull(scores[codes == at], labels[codes == at]) for at in range(len(names))]
        rules = (_equal_odds if self.equalise == "odds" else _equal_opportunity)(hulls, counts)
        self.rules_ = dict(zip(names, rules, strict=True))
        return self

    def chances(self, outputs: Outputs) -> Array:
        """Each row's chance of being given the second class."""
        outputs = align(outputs, self.schema_)
        (names, codes) = cells_of(outputs, self.columns_)
        scores = _scores(outputs)
        chances = np.empty(len(outputs))
        if unseen := [", ".join(name) for name in names if name not in self.rules_]:
            raise MismatchError(
                outputs._about(f"the reference has no group {listing(unseen)}. Fit on rows that include it.")
            )
        for at, name in enumerate(names):
            chances[codes == at] = self.rules_[name].chances(scores[codes == at])
        return chances

    def predict(self, outputs: Outputs, *, rng: Seed = 0) -> Array:
        """Class positions, drawn with those chances. Pass one generator to all calls, or each repeats the draws."""
        return (np.random.default_rng(rng).random(len(outputs)) < self.chances(outputs)).astype(np.int64)


def _scores(outputs: Outputs) -> Array:
    logits = outputs._as_logits(TINY)
    return logits[:, 1].astype(np.float64) - logits[:, 0]


def _hull(scores: Array, labels: Array) -> Array:
    """False positive rates, true positive rates and thresholds at the corners of the ROC curve's upper hull."""
    from scipy.optimize import isotonic_regression

    levels, point = np.unique(-scores, return_inverse=True)
    sizes = np.bincount(point)
    hits = np.bincount(point, labels)
    # The hull's segments are the blocks of the isotonic fit of the labels on the scores.
    corners = isotonic_regression(hits / sizes, weights=sizes, increasing=False).blocks
    false, true = (np.append(0, part.cumsum())[corners] / part.sum() for part in (sizes - hits, hits))
    return np.stack([false, true, np.r_[np.inf, -(levels[1:] + levels[:-1]) / 2, -np.inf][corners]])


def _along(hull: Array, axis: int, rates: Array) -> tuple[Array, Array, Array]:
    """At each rate on one axis: the best rate on the other, the corner before it, and the way to the next corner."""
    own = hull[axis]
    other = hull[1 - axis]
    start = np.clip(np.searchsorted(own, rates, side="left" if axis else "right") - 1, 0, len(own) - 2)
    gap = own[start + 1] - own[start]
    way = np.divide(rates - own[start], gap, out=np.full(len(rates), 1.0 - axis), where=gap > 0)
    return other[start] + way * (other[start + 1] - other[start]), start, way


def _equal_odds(hulls: list[Array], counts: Array) -> list[Rule]:
    points = [_along(hull, 0, GRID) for hull in hulls]
    lowest = np.min([true for true, _, _ in points], axis=0)
    best = int(np.argmin(counts[:, 0].sum() * GRID + counts[:, 1].sum() * (1 - lowest)))
    rules = []
    for hull, (true, start, way) in zip(hulls, points, strict=True):
        ignored = (true[best] - lowest[best]) / (true[best] - GRID[best]) if true[best] > GRID[best] + 1e-12 else 0.0
        rules.append(Rule(hull[2, start[best]], hull[2, start[best] + 1], way[best], ignored, GRID[best]))
    return rules


def _equal_opportunity(hulls: list[Array], counts: Array) -> list[Rule]:
    points = [_along(hull, 1, GRID) for hull in hulls]
    best = int(np.argmin(counts[:, 0] @ np.array([false for false, _, _ in points]) + counts[:, 1].sum() * (1 - GRID)))
    return [Rule(h[2, at[best]], h[2, at[best] + 1], way[best]) for h, (_, at, way) in zip(hulls, points, strict=True)]
