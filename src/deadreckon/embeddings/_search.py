"""Retrieval that says how sure it is, and can decline."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.stats import ks_2samp

from deadreckon._base.errors import MissingError, OptionError, TooFewError, check_fraction
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, Seed, unit_rows
from deadreckon._numerics.quantile import LEVEL, conformal_quantile
from deadreckon.conformal import RiskThreshold, control_risk
from deadreckon.embeddings._head import UncertaintyHead, checksums
from deadreckon.embeddings._index import Index
from deadreckon.embeddings._inputs import (
    as_outputs,
    centre_and_spread,
    check_count,
    check_unseen,
    directions,
    label_codes,
    label_names,
    matrix,
    relevant,
    some_rows,
)
from deadreckon.embeddings._stored import Stored

HEAD_WEIGHT = 0.5
LARGEST_SET = 100
STANDARDISING_ROWS = 2000
SAME = 1e-5
"""A cosine distance below this is rounding error between two copies of one row."""
COPY = 1 - SAME / 10
SHIFT_ALARM = 0.01

_indexes: "WeakKeyDictionary[SafeSearch, Index]" = WeakKeyDictionary()
"""Kept outside the objects, because an index is rebuilt instead of saved."""


@dataclass(frozen=True)
class Matches:
    """What ``SafeSearch.search`` found. The last three fields are None until the search is calibrated."""

    positions: Array
    """(n, k) rows of the gallery as it was given, best first."""
    similarities: Array
    """(n, k) cosines."""
    uncertainty: Array
    """(n,) higher where the best match may be wrong, near 0 for a typical gallery item. It is no probability."""
    accepted: Array | None = None
    """(n,) whether to act on the best match."""
    sets: list[Array] | None = None
    """For each query, its best few gallery rows: more of them the more uncertain it is."""
    shifted: bool | None = None
    """The queries' uncertainties differ from those of calibration, at the 1% level, so the promises are void.
    False proves nothing, least of all for a few queries."""


@saveable("embeddings.search")
class SafeSearch(Stored):
    """Cosine search that gives each query an uncertainty and, once calibrated, declines the doubtful ones.

    The uncertainty is the logarithm of the cosine distance to the best match, taken about the gallery's mean, plus half
    of the ``head``'s value if there is one. Both are standardised on the gallery, and neither uses its labels.
    ``drop`` is the share of the gallery to leave out as doubtful, by the head or else by each item's own uncertainty.
    ``index="faiss"`` searches a large gallery approximately.

    >>> search = dr.embeddings.SafeSearch().fit([[1, 0], [1, 0.1], [0, 1], [0.2, 1]])
    >>> found = search.search([[1, 0.02], [1, 0.9]], k=1)
    >>> found.positions.ravel(), found.uncertainty.argmax()
    (array([0, 1]), np.int64(1))
    """

    risk_: RiskThreshold | None
    set_offset_: float | None
    calibration_: Array | None

    def __init__(
        self,
        *,
        head: UncertaintyHead | None = None,
        drop: float = 0.0,
        index: Literal["exact", "faiss"] = "exact",
        rng: Seed = 0,
    ) -> None:
        if index not in ("exact", "faiss"):
            raise OptionError(f"index must be 'exact' or 'faiss', not {index!r}.")
        self.head = head
        self.drop = drop and check_fraction("drop", drop)
        self.index = index
        self.rng = rng

    def fit(self, gallery: Any) -> Self:
        """Index embeddings or ``Outputs``. ``calibrate`` needs the latter, with labels."""
        outputs = as_outputs(gallery, "gallery")
        directions(outputs, "gallery", None if self.head is None else len(self.head.centre_))
        x = matrix(outputs, "gallery")
        rows = np.arange(len(outputs))
        dropped = int(self.drop * len(x))
        if len(x) - dropped < 2:
            raise TooFewError(f"A gallery needs at least 2 items, and {len(x) - dropped} would be left.")
        if dropped:
            if self.head is None:
                self._store(x)
            uncertainty = self._search_own(rows, 1).uncertainty if self.head is None else self.head.predict(x)
            rows = np.sort(np.argsort(uncertainty, kind="stable")[:-dropped])
        self._store(x[rows])
        self.kept_ = rows
        self.labels_ = label_names(outputs)[rows]
        self.risk_ = self.set_offset_ = self.calibration_ = None
        return self

    def calibrate(self, queries: Any, *, max_risk: float = 0.05, coverage: float = 0.9, level: float = LEVEL) -> Self:
        """Set both promises from labelled queries. An item is relevant to a query if they share a label.

        With probability ``level``, the best match is wrong for at most ``max_risk`` of the accepted queries. A share
        ``coverage`` of all queries, on average, has a relevant item in its set. Both hold for later queries that are
        drawn like these, which must not be in the gallery or the head's reference. Include queries that have no answer,
        under a label that the gallery lacks, as often as you expect them.
        """
        coverage = check_fraction("coverage", coverage)
        labelled = as_outputs(queries, "queries")._labelled_rows("Calibration")
        if not (self.labels_ != "").any():
            raise MissingError("Calibration needs a gallery with class labels, to tell which matches are right.")
        found = self._search(labelled, LARGEST_SET)
        check_unseen(int((found.similarities[:, 0] > COPY).sum()), len(labelled), "the gallery")
        if self.head is not None and len(known := self.head.seen_):
            copies = np.intersect1d(known, checksums(directions(labelled, "queries")))
            check_unseen(len(copies), min(len(known), len(labelled)), "the head's reference")
        hits = relevant(
            label_codes(label_names(labelled), self.labels_), label_codes(self.labels_, self.labels_)[found.positions]
        )
        self.risk_ = control_risk(found.uncertainty, ~hits[:, 0], max_risk=max_risk, level=level)
        scores = np.where(hits.any(axis=1), np.log(hits.argmax(axis=1) + 1) - found.uncertainty, np.inf)
        # Every set holds the best match, so a right one asks for no room at all.
        offset = conformal_quantile(np.where(hits[:, 0], -np.inf, scores), coverage)
        self.set_offset_ = None if offset == np.inf else offset
        self.calibration_ = np.sort(found.uncertainty)
        if not self.risk_.coverage:
            warnings.warn(
                f"{len(labelled):,} labelled queries, {np.mean(~hits[:, 0]):.1%} of them wrongly matched, cannot show "
                f"an error within {100 * max_risk:g}%, so every query is declined. Label more, or allow more risk.",
                stacklevel=2,
            )
        if self.set_offset_ is None:
            warnings.warn(
                f"No sets are given: {hits.any(axis=1).sum():,} of {len(labelled):,} labelled queries have a relevant "
                f"item among their best {hits.shape[1]}, too few to show {100 * coverage:g}% coverage.",
                stacklevel=2,
            )
        return self

    def search(self, queries: Any, *, k: int = 10) -> Matches:
        """The ``k`` best gallery items for each query, or all of them if there are fewer."""
        k = check_count("k", k)
        found = self._search(queries, k if self.set_offset_ is None else max(k, LARGEST_SET))
        positions = self.kept_[found.positions]
        uncertainty = found.uncertainty
        best = positions[:, :k].copy(), found.similarities[:, :k].copy(), uncertainty
        if self.risk_ is None:
            return Matches(*best)
        sets = None
        if self.set_offset_ is not None:
            sizes = np.exp(np.clip(self.set_offset_ + uncertainty, 0, np.log(LARGEST_SET))) * (1 + 1e-9)
            sets = [row[:size].copy() for row, size in zip(positions, sizes.astype(int), strict=True)]
        shifted = bool(ks_2samp(uncertainty, self.calibration_).pvalue < SHIFT_ALARM)
        return Matches(*best, self.risk_.accepts(uncertainty), sets, shifted)

    def _store(self, x: Array) -> None:
        self.gallery_ = x.astype(np.float32)
        self.centre_ = x.mean(axis=0, dtype=np.float64).astype(np.float32)
        _indexes.pop(self, None)
        rows = some_rows(len(x), STANDARDISING_ROWS, self.rng)
        distance, *rest = self._parts(self.gallery_[rows], self._index().search_own(rows, 1)[0])
        self.standards_ = [centre_and_spread(part) for part in (distance[distance > np.log(2 * SAME)], *rest)]

    def _index(self) -> Index:
        if self not in _indexes:
            _indexes[self] = Index(self.gallery_, self.index)
        return _indexes[self]

    def _search(self, queries: Any, k: int) -> Matches:
        positions, cosines = self._index().search(directions(queries, "queries", len(self.centre_)), k)
        return Matches(positions, cosines, self._uncertainty(matrix(queries, "queries"), positions))

    def _search_own(self, rows: Array, k: int) -> Matches:
        positions, cosines = self._index().search_own(rows, k)
        return Matches(positions, cosines, self._uncertainty(self.gallery_[rows], positions))

    def _parts(self, x: Array, positions: Array) -> list[Array]:
        gap = unit_rows(x - self.centre_) - unit_rows(self.gallery_[positions[:, 0]] - self.centre_)
        distance = np.log(np.einsum("ij,ij->i", gap, gap, dtype=np.float64) / 2 + SAME)
        return [distance] if self.head is None else [distance, self.head.predict(x)]

    def _uncertainty(self, x: Array, positions: Array) -> Array:
        parts = zip(self._parts(x, positions), self.standards_, (1, HEAD_WEIGHT), strict=False)
        return np.sum([weight * (part - centre) / spread for part, (centre, spread), weight in parts], axis=0)
