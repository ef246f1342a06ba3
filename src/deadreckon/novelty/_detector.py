"""The default novelty score, its conformal p-values, and the share of novel rows."""

import copy
import math
from typing import Self

import numpy as np
from scipy.special import ndtri

from deadreckon._base.errors import OptionError, TooFewError, check_fraction
from deadreckon._base.fitted import Fitted
from deadreckon._base.results import Interval
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, Seed, unit_rows
from deadreckon._numerics.device import Device
from deadreckon._numerics.quantile import LEVEL, effective_size
from deadreckon._numerics.summaries import group_centres, merged_means
from deadreckon.novelty._flags import Flags, discoveries, leading_causes
from deadreckon.novelty._gaussian import Mahalanobis
from deadreckon.novelty._logits import MaxSoftmax
from deadreckon.novelty._neighbours import NearestNeighbours
from deadreckon.novelty._reconstruction import NeighbourReconstruction
from deadreckon.novelty._score import Score
from deadreckon.outputs import Outputs, Schema, Space, align, as_objects, canonical_order, drawn_rows, task_of
from deadreckon.sampling import deal

MOST_BANK_ROWS = 5_000
FEWEST_ROWS = 20
LOWEST_PART = -6.0
"""In standard deviations. A probability of exactly 1, which wild inputs often give, must not outweigh the distances."""


@saveable("novelty.detector")
class Detector(Fitted):
    """The mean of three standardised scores: top probability, nearest neighbours and Mahalanobis distance.

    Those that the outputs allow are used. Distances are fitted on ``train`` if it is given, else on half of the
    reference, and on at most 5,000 rows. The other reference rows, ``rows_``, set the scale and the p-values.

    For rows without a model, the score is ``NeighbourReconstruction`` alone. It is fitted on all the normal rows, up to
    5,000, and each is then scored without itself. ``method`` is any other score to use in their place.

    >>> x = np.random.default_rng(0).normal(size=(400, 8)) + 5
    >>> detector = dr.novelty.Detector().fit(dr.Outputs(embeddings=x))
    >>> detector.p_values(dr.Outputs(embeddings=-x[:1])) < 0.01
    array([ True])
    """

    method: Score | None = None

    def __init__(self, *, method: Score | None = None, device: Device = None, rng: Seed = 0) -> None:
        self.method = method
        self.device = device
        self.rng = rng

    def fit(self, reference: Outputs, train: Outputs | None = None) -> Self:
        rng = np.random.default_rng(self.rng)
        self.schema_ = Schema.of(reference)
        self.rows_ = np.arange(len(reference))
        self.parts_: dict[str, Score] = {}
        if self.method is not None or not task_of(reference).has_model:
            return self._fit_one(reference, train, rng)
        if task_of(reference).predicts and task_of(reference).has_classes:
            self.parts_["max_softmax"] = MaxSoftmax().fit(reference)
        if Space().fit(reference).field != "scores" and len(reference) >= FEWEST_ROWS:
            bank = self._bank(reference, None if train is None else align(train, reference), rng)
            self.parts_["neighbours"] = NearestNeighbours(device=self.device).fit(bank)
            self.parts_["mahalanobis"] = Mahalanobis(unit=True, device=self.device).fit(bank)
        if not self.parts_:
            raise TooFewError(
                reference._about(f"Novelty needs class scores, or {FEWEST_ROWS} rows with embeddings or features.")
            )
        return self._set_scale(reference)

    def _fit_one(self, reference: Outputs, train: Outputs | None, rng: np.random.Generator) -> Self:
        normal = task_of(reference).as_reference(reference)
        if len(normal) < FEWEST_ROWS:
            raise TooFewError(reference._about(f"Finding anomalies needs at least {FEWEST_ROWS} normal rows."))
        self.rows_, own = np.arange(len(normal)), NeighbourReconstruction(device=self.device)
        name, part = ("reconstruction", own) if self.method is None else ("method", copy.deepcopy(self.method))
        self.parts_[name] = part
        repeated = normal.units is not None and len(np.unique(normal.units)) < len(normal)
        if part is own and train is None and not repeated and len(normal) < 2 * MOST_BANK_ROWS:
            self.rows_ = drawn_rows(normal, MOST_BANK_ROWS, rng)
            return self._scaled(own.fit(normal.take(self.rows_))._left_out_scores()[:, None])
        if repeated and train is None:
            held = deal(len(normal), 2, units=normal.units, rng=rng) == 0
            bank = normal.take(~held)
            self.rows_ = np.flatnonzero(held)
            part.fit(bank.take(drawn_rows(bank, MOST_BANK_ROWS, rng)))
        else:
            part.fit(self._bank(normal, None if train is None else align(train, normal), rng))
        return self._set_scale(normal)

    def _summarised(self, reference: Outputs) -> "Detector":
        """A copy that holds centres of ten rows or more in place of rows, scaled again on the same reference."""
        detector = copy.deepcopy(self)
        if isinstance(part := detector.parts_.get("reconstruction"), NeighbourReconstruction):
            # A centre cannot leave one row out, so the rows that set the p-values must be others.
            detector.rows_ = np.arange(len(reference))
            part.fit(detector._bank(reference, None, np.random.default_rng(self.rng)))
            part.bank_ = group_centres(part.bank_)
        if isinstance(neighbours := detector.parts_.get("neighbours"), NearestNeighbours):
            centres = group_centres(neighbours.bank_)
            neighbours.bank_ = unit_rows(centres) if neighbours.space_.field == "embeddings" else centres
            neighbours.k_ = 1
        if isinstance(gaussian := detector.parts_.get("mahalanobis"), Mahalanobis):
            gaussian.means_ = merged_means(gaussian.means_, vars(gaussian).pop("counts_"))
        return detector._set_scale(reference)

    def _set_scale(self, reference: Outputs) -> Self:
        return self._scaled(self._parts(reference if len(self.rows_) == len(reference) else reference.take(self.rows_)))

    def _scaled(self, parts: Array) -> Self:
        # Trimming keeps one wild reference row from flattening a score.
        trimmed = np.clip(parts, *np.quantile(parts, [0.005, 0.995], axis=0))
        self.centres_ = trimmed.mean(axis=0)
        spreads = trimmed.std(axis=0)
        # A score that is the same on every row varies only by rounding, which must not be blown up.
        sizes = 1 + np.abs(self.centres_)
        self.scales_ = np.where(spreads > 1e-3 * sizes, spreads, 0.1 * sizes)
        self.scores_ = self._combined(parts)
        self.sorted_ = np.sort(self.scores_)
        return self

    def score(self, outputs: Outputs) -> Array:
        """(n,) scores, near 0 for a usual row and larger for an unusual one."""
        return self._combined(self._parts(self._aligned(outputs)))

    def flag(self, outputs: Outputs, *, false_alarms: float = 0.01, false_discoveries: float | None = None) -> Flags:
        """Flag rows so that, on average, at most ``false_alarms`` of the normal ones are flagged.

        With ``false_discoveries``, bound instead the share of the flagged rows that is normal, by Benjamini and
        Hochberg's rule on the whole batch (Bates et al. 2023). Both hold until the normal rows drift.
        """
        scores = self.score(outputs)
        known = len(self.sorted_)
        p_values = self._p_values(scores)
        if false_discoveries is not None:
            flagged = discoveries(p_values, check_fraction("false_discoveries", false_discoveries))
            fewest = math.ceil(len(outputs) / (false_discoveries * (known + 1)) - 1e-9)
        elif check_fraction("false_alarms", false_alarms) * (known + 1) < 1 - 1e-9:
            raise OptionError(f"With {known:,} rows to compare with, false_alarms must be at least 1/{known + 1}.")
        else:
            flagged = p_values <= false_alarms * (1 + 1e-12)
            fewest = 1
        return Flags(flagged, p_values, scores, self._causes(self._aligned(outputs), flagged), fewest)

    def _causes(self, outputs: Outputs, flagged: Array) -> Array:
        causes = as_objects([()] * len(outputs))
        part = self.parts_.get("reconstruction")
        if isinstance(part, NeighbourReconstruction) and part.space_.field == "features" and flagged.any():
            causes[flagged] = as_objects(leading_causes(part._column_shares(outputs.take(flagged)), part.space_.names))
        return causes

    def _aligned(self, outputs: Outputs) -> Outputs:
        """A detector that knows no model takes the inputs of any."""
        if not task_of(self.schema_).has_model:
            outputs = outputs._evolve(task=self.schema_.task, classes=(), labels=None, _outside=None)
        return align(outputs, self.schema_)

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
            own = Space().fit(reference)
            shared = Space().fit(reference, train)
            if (own.field, own.names) == (shared.field, shared.names) or shared.field == "embeddings":
                return train.take(drawn_rows(train, MOST_BANK_ROWS, rng, by_labels=True))
        # One row of each pair in order of confidence. A plain draw would pick the same ranks from every reference of
        # this size, and an unlucky seed would then leave too few doubtful rows to compare with, every time.
        order = canonical_order(reference, by_labels=True)
        pairs = len(reference) // 2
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


def excess_share(known: Array, weights: Array, scores: Array, quantile: float = 0.5) -> Interval:
    """Storey's estimate: one less the ratio of new to known rows at or below a quantile of the known rows' scores."""
    cut = np.quantile(known, quantile, weights=weights, method="inverted_cdf")
    before = np.average(known <= cut, weights=weights)
    after = np.mean(scores <= cut)
    smoothed = (after * len(scores) + 1) / (len(scores) + 2)
    of_known = (smoothed / before) ** 2 * quantile * (1 - quantile) / effective_size(weights)
    spread = np.sqrt(smoothed * (1 - smoothed) / len(scores) + of_known)
    value = 1 - after / before
    margin = ndtri((1 + LEVEL) / 2) * spread / before
    return Interval(*np.clip([value, value - margin, value + margin], 0, 1).tolist())
