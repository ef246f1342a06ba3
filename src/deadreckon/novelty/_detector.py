"""The default novelty score, its conformal p-values, and the share of novel rows."""

import copy
from typing import Self

import numpy as np
from scipy.special import ndtri

from deadreckon._base.errors import InputError
from deadreckon._base.fitted import Fitted
from deadreckon._base.results import Interval
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, Seed, unit_rows
from deadreckon._numerics.device import Device
from deadreckon._numerics.quantile import LEVEL, effective_size
from deadreckon._numerics.summaries import group_centres, merged_means
from deadreckon.novelty._gaussian import Mahalanobis
from deadreckon.novelty._logits import MaxSoftmax
from deadreckon.novelty._neighbours import NearestNeighbours
from deadreckon.novelty._score import Score
from deadreckon.outputs import Outputs, Schema, Space, align, canonical_order, drawn_rows, task_of

MOST_BANK_ROWS = 5_000
FEWEST_ROWS = 20
LOWEST_PART = -6.0
"""In standard deviations. A probability of exactly 1, which wild inputs often give, must not outweigh the distances."""


@saveable("novelty.detector")
class Detector(Fitted):
    """The mean of three standardised scores: top probability, nearest neighbours and Mahalanobis distance.

    Those that the outputs allow are used. Distances are fitted on ``train`` if it is given, else on half of the
    reference, and on at most 5,000 rows. The other reference rows, ``rows_``, set the scale and the p-values.

    >>> x = np.random.default_rng(0).normal(size=(400, 8)) + 5
    >>> detector = dr.novelty.Detector().fit(dr.Outputs(embeddings=x))
    >>> detector.p_values(dr.Outputs(embeddings=-x[:1])) < 0.01
    array([ True])
    """

    def __init__(self, *, device: Device = None, rng: Seed = 0) -> None:
        self.device, self.rng = device, rng

    def fit(self, reference: Outputs, train: Outputs | None = None) -> Self:
        rng = np.random.default_rng(self.rng)
        self.schema_, self.rows_ = Schema.of(reference), np.arange(len(reference))
        self.parts_: dict[str, Score] = {}
        if task_of(reference).predicts and task_of(reference).has_classes:
            self.parts_["max_softmax"] = MaxSoftmax().fit(reference)
        if Space().fit(reference).field != "scores" and len(reference) >= FEWEST_ROWS:
            bank = self._bank(reference, None if train is None else align(train, reference), rng)
            self.parts_["neighbours"] = NearestNeighbours(device=self.device).fit(bank)
            self.parts_["mahalanobis"] = Mahalanobis(unit=True, device=self.device).fit(bank)
        if not self.parts_:
            raise InputError(
                reference._about(f"Novelty needs class scores, or {FEWEST_ROWS} rows with embeddings or features.")
            )
        return self._set_scale(reference)

    def _summarised(self, reference: Outputs) -> "Detector":
        """A copy that holds centres of ten rows or more in place of rows, scaled again on the same reference."""
        detector = copy.deepcopy(self)
        if isinstance(neighbours := detector.parts_.get("neighbours"), NearestNeighbours):
            centres = group_centres(neighbours.bank_)
            neighbours.bank_ = unit_rows(centres) if neighbours.space_.field == "embeddings" else centres
            neighbours.k_ = 1
        if isinstance(gaussian := detector.parts_.get("mahalanobis"), Mahalanobis):
            gaussian.means_ = merged_means(gaussian.means_, vars(gaussian).pop("counts_"))
        return detector._set_scale(reference)

    def _set_scale(self, reference: Outputs) -> Self:
        parts = self._parts(reference if len(self.rows_) == len(reference) else reference.take(self.rows_))
        # Trimming keeps one wild reference row from flattening a score.
        trimmed = np.clip(parts, *np.quantile(parts, [0.005, 0.995], axis=0))
        self.centres_, spreads = trimmed.mean(axis=0), trimmed.std(axis=0)
        # A score that is the same on every row varies only by rounding, which must not be blown up.
        sizes = 1 + np.abs(self.centres_)
        self.scales_ = np.where(spreads > 1e-3 * sizes, spreads, 0.1 * sizes)
        self.scores_ = self._combined(parts)
        self.sorted_ = np.sort(self.scores_)
        return self

    def score(self, outputs: Outputs) -> Array:
        """(n,) scores, near 0 for a usual row and larger for an unusual one."""
        return self._combined(self._parts(align(outputs, self.schema_)))

    def p_values(self, outputs: Outputs) -> Array:
        """For each row, the share of held-out reference rows, and itself, that score at least as high.

        Of rows drawn as the reference was, about ``a`` or fewer get a p-value of at most ``a``.
        """
        return self._p_values(self.score(outputs))

    def share(self, outputs: Outputs) -> Interval:
        """The share of rows that are unlike the reference's.

        Novel rows that look as usual as the median reference row are missed, so this leans low. Any shift that
        moves rows away from the reference counts, not only new classes.
        """
        return excess_share(self.scores_, np.ones(len(self.scores_)), self.score(outputs))

    def _bank(self, reference: Outputs, train: Outputs | None, rng: np.random.Generator) -> Outputs:
        if train is not None and len(train) >= FEWEST_ROWS:
            own, shared = Space().fit(reference), Space().fit(reference, train)
            if (own.field, own.names) == (shared.field, shared.names) or shared.field == "embeddings":
                return train.take(drawn_rows(train, MOST_BANK_ROWS, rng, by_labels=True))
        # One row of each pair in order of confidence. A plain draw would pick the same ranks from every reference of
        # this size, and an unlucky seed would then leave too few doubtful rows to compare with, every time.
        order, pairs = canonical_order(reference, by_labels=True), len(reference) // 2
        rows = rng.permutation(order[2 * np.arange(pairs) + rng.integers(2, size=pairs)])[:MOST_BANK_ROWS]
        self.rows_ = np.setdiff1d(self.rows_, rows)
        return reference.take(rows)

    def _parts(self, outputs: Outputs) -> Array:
        scores = {name: part._score(outputs) for name, part in self.parts_.items()}
        if "mahalanobis" in scores:
            scores["mahalanobis"] = np.sqrt(scores["mahalanobis"])
        return np.column_stack(list(scores.values())).astype(np.float64)

    def _combined(self, parts: Array) -> Array:
        return np.maximum((parts - self.centres_) / self.scales_, LOWEST_PART).mean(axis=1)

    def _p_values(self, scores: Array) -> Array:
        below = np.searchsorted(self.sorted_, scores - 1e-9, side="left")
        return (1 + len(self.sorted_) - below) / (1 + len(self.sorted_))


def excess_share(known: Array, weights: Array, scores: Array) -> Interval:
    """Storey's estimate: one less the ratio of new to known rows at or below the known rows' median score."""
    median = np.quantile(known, 0.5, weights=weights, method="inverted_cdf")
    before, after = np.average(known <= median, weights=weights), np.mean(scores <= median)
    smoothed = (after * len(scores) + 1) / (len(scores) + 2)
    spread = np.sqrt(smoothed * (1 - smoothed) / len(scores) + (smoothed / before) ** 2 / 4 / effective_size(weights))
    value, margin = 1 - after / before, ndtri((1 + LEVEL) / 2) * spread / before
    return Interval(*np.clip([value, value - margin, value + margin], 0, 1).tolist())
