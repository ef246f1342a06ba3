"""Split conformal prediction sets: LAC, APS and RAPS."""

from typing import Any, Literal, Self

import numpy as np

from deadreckon._base.errors import MissingError, OptionError, check_fraction, listing
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.blocks import map_rows
from deadreckon._numerics.quantile import conformal_quantile
from deadreckon._numerics.softmax import softmax_block
from deadreckon.conformal._adaptive import Adaptive, uniforms
from deadreckon.conformal._threshold import Per, Thresholds, warn_if_too_few
from deadreckon.outputs import Outputs, Schema, align, drawn_rows
from deadreckon.shift import known_rows

METHODS = ("lac", "aps", "raps")
PENALTIES = (0.001, 0.01, 0.1, 0.2, 0.5)
TUNING_SHARE = 0.3
TUNING_ROWS = 1_000


class Sets(Fitted):
    """Sets of classes that hold the true one with probability ``coverage``, for rows exchangeable with the reference's.

    A set can be empty. Rows of a class that the model lacks are left out. If the probabilities were calibrated, do it
    on other rows than these.

    Args:
        method: ``lac`` gives the smallest sets (Sadinle, Lei, Wasserman 2019). ``aps`` gives hard rows larger ones
            (Romano, Sesia, Candès 2020). ``raps`` adds ``penalty`` for each rank past ``free_ranks`` (Angelopoulos et
            al. 2021); whichever is not given is tuned on 30% of the rows, at most 1,000.
        per: ``class`` or ``group`` makes the coverage hold in each class, or in each intersection of the groups.
        randomised: whether APS and RAPS draw the share of the last class, without which they cover too much. The draw
            is a hash of the row's scores and ``rng``, so a row's set does not depend on its batch.

    >>> reference = dr.Outputs(probs=[[0.6, 0.3, 0.1]] * 20, labels=[0] * 12 + [1] * 7 + [2])
    >>> dr.conformal.Sets(coverage=0.9).fit(reference).predict(dr.Outputs(probs=[[0.1, 0.5, 0.4]]))
    array([[False,  True,  True]])
    """

    def __init__(
        self,
        *,
        method: Literal["lac", "aps", "raps"] = "lac",
        coverage: float = 0.9,
        per: Per = None,
        randomised: bool = True,
        penalty: float | None = None,
        free_ranks: int | None = None,
        rng: Seed = 0,
    ) -> None:
        if method not in METHODS:
            raise OptionError(f"method must be one of {listing(METHODS)}, not {method!r}.")
        if per not in (None, "class", "group"):
            raise OptionError(f"per must be 'class', 'group' or None, not {per!r}.")
        if any(value is not None and not (method == "raps" and value >= 0) for value in (penalty, free_ranks)):
            raise OptionError("penalty and free_ranks are for method='raps', and cannot be negative.")
        self.method = method
        self.coverage = check_fraction("coverage", coverage)
        self.per = per
        self.randomised = randomised
        self.penalty = penalty
        self.free_ranks = free_ranks
        self.rng = rng

    def fit(self, reference: Outputs, *, weights: Any = None) -> Self:
        """``weights`` are each row's density ratio of target to reference, for weighted conformal prediction.

        With true ratios the coverage holds on the target (Tibshirani et al. 2019); with estimated ones, roughly.
        ``effective_rows_`` tells how many rows the weights leave.
        """
        rows = known_rows(reference)
        rng = np.random.default_rng(self.rng)
        kept = reference._require("labels") >= 0
        self.schema_ = Schema.of(rows)
        self.seed_ = int(rng.integers(2**63))
        self.score_ = Adaptive(self.penalty or 0.0, self.free_ranks or 0)
        used = np.ones(len(rows), bool)
        if self.method == "raps" and None in (self.penalty, self.free_ranks):
            tuning = drawn_rows(rows, min(TUNING_ROWS, int(TUNING_SHARE * len(rows))), rng, by_labels=True)
            if len(tuning):
                self.score_ = self._tuned(rows.take(tuning))
            used[tuning] = False
            kept[kept] = used
        scores = map_rows(lambda z, y: self._true_scores(z, y, rows), _given(rows), rows._require("labels"))
        labelled = rows._evolve(logits=None, _probs=None, embeddings=None, features=None).take(used)
        self.thresholds_ = Thresholds(scores[used], labelled, self.coverage, self.per, weights, kept)
        self.effective_rows_ = self.thresholds_.effective_rows
        warn_if_too_few(self.thresholds_, "sets that always hold those classes" if self.per == "class" else "full sets")
        return self

    def predict(self, outputs: Outputs, *, weights: Any = None) -> Array:
        """(n, k) flags. ``weights`` are (n,), or (n, k) where the ratio depends on the class, as under label shift."""
        rows = align(outputs, self.schema_)

        def block(given: Array, thresholds: Array) -> Array:
            probs = _probs(given, rows)
            if self.method == "lac":
                return -probs <= thresholds
            return self.score_.sets(probs, self._draws(given), thresholds)

        return map_rows(block, _given(rows), self.thresholds_.of(rows, weights))

    def _true_scores(self, given: Array, labels: Array, rows: Outputs) -> Array:
        probs = _probs(given, rows)
        if self.method == "lac":  # Minus the probability ranks as one less it does, and keeps small ones apart.
            return -probs[np.arange(len(probs)), labels].astype(np.float64)
        return self.score_.of(probs, self._draws(given), labels)

    def _draws(self, given: Array) -> Array:
        return uniforms(given, self.seed_) if self.randomised else np.ones(len(given))

    def _tuned(self, rows: Outputs) -> Adaptive:
        probs = rows.probs
        labels = rows._require("labels")
        draws = self._draws(_given(rows))
        ranks = (probs >= probs[np.arange(len(probs)), labels, None]).sum(axis=1)
        free = int(min(conformal_quantile(ranks, self.coverage), probs.shape[1]))
        free = free if self.free_ranks is None else self.free_ranks

        def size(score: Adaptive) -> int:
            threshold = conformal_quantile(score.of(probs, draws, labels), self.coverage)
            return int(score.sets(probs, draws, np.full((len(probs), 1), threshold)).sum())

        return min((Adaptive(p, free) for p in (PENALTIES if self.penalty is None else [self.penalty])), key=size)


def _given(rows: Outputs) -> Array:
    if rows.task != "classification":
        raise MissingError(rows._about("Sets need a classifier's scores: give logits or probs."))
    return rows.probs if rows.logits is None else rows.logits


def _probs(given: Array, rows: Outputs) -> Array:
    """A block at a time, so that the whole matrix of probabilities is never held."""
    given = np.ascontiguousarray(given)
    return given if rows.logits is None else softmax_block(given)
