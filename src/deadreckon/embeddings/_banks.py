"""Normalising similarities by banks of training items, so that no gallery item answers every query."""

import math
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp

from deadreckon._base.errors import OptionError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.blocks import PRODUCT_CELLS, row_blocks
from deadreckon._numerics.neighbours import largest
from deadreckon.embeddings._inputs import check_count, directions
from deadreckon.embeddings._stored import Stored


@saveable("embeddings.querybank")
class QueryBank(Stored):
    """QB-Norm's dynamic inverted softmax (Bogolin, Croitoru, Jin, Liu, Albanie 2022).

    Each item's score is divided by its appeal to a bank of training queries. With ``dynamic``, that happens only for
    queries whose best match is among the best ``k`` of some bank query. The bank must resemble the later queries and
    hold none of them, and ``beta`` must suit the spread of the cosines.

    >>> bank = dr.embeddings.QueryBank(beta=1).fit([[1, 0], [0, 1]], [[1, 0], [1, 0]])
    >>> bank.transform([[0.6, 0.5]]).argmax(axis=1)
    array([1])
    """

    def __init__(self, *, beta: float = 20.0, k: int = 1, dynamic: bool = True) -> None:
        self.beta = _check_beta("beta", beta)
        self.k = check_count("k", k)
        self.dynamic = dynamic

    def fit(self, gallery: Any, bank: Any) -> Self:
        items = directions(gallery, "gallery")
        self.log_sums_, self.hubs_ = _appeal(items, directions(bank, "bank", items.shape[1]), self.beta, self.k)
        self.gallery_ = items
        return self

    def transform(self, queries: Any) -> Array:
        """(queries, gallery) scores to rank by, largest first. Those of different queries are not comparable."""
        cosines = directions(queries, "queries", self.gallery_.shape[1]) @ self.gallery_.T
        fires = self.hubs_[cosines.argmax(axis=1)] | (not self.dynamic)
        return np.where(fires[:, None], self.beta * cosines - self.log_sums_, cosines)


@saveable("embeddings.dualbank")
class DualBank(Stored):
    """DBNorm (Wang, Jian, Xue 2023): the product of two inverted softmaxes, one for a bank of each modality.

    With ``dynamic``, a factor is the raw similarity where the best match is not among that bank's hubs. Cosines are
    mapped to (1 + cosine) / 2 there, since a negative factor would reverse the order. The defaults are the authors';
    tune both betas on labelled queries.

    >>> bank = dr.embeddings.DualBank().fit([[1, 0], [0, 1]], [[1, 0]], [[1, 0.1]])
    >>> bank.transform([[0.6, 0.5]]).argmax(axis=1)
    array([1])
    """

    def __init__(
        self, *, query_beta: float = 1 / 1.99, gallery_beta: float = 3.0, k: int = 1, dynamic: bool = True
    ) -> None:
        self.query_beta = _check_beta("query_beta", query_beta)
        self.k = check_count("k", k)
        self.dynamic = dynamic
        self.gallery_beta = _check_beta("gallery_beta", gallery_beta)

    def fit(self, gallery: Any, query_bank: Any, gallery_bank: Any) -> Self:
        items = directions(gallery, "gallery")
        self.banks_ = [
            _appeal(items, directions(query_bank, "query_bank", items.shape[1]), self.query_beta, self.k),
            _appeal(items, directions(gallery_bank, "gallery_bank", items.shape[1]), self.gallery_beta, self.k),
        ]
        self.gallery_ = items
        return self

    def transform(self, queries: Any) -> Array:
        """(queries, gallery) log-scores to rank by, largest first. Those of different queries are not comparable."""
        cosines = directions(queries, "queries", self.gallery_.shape[1]) @ self.gallery_.T
        raw = np.log(np.maximum((1 + cosines) / 2, 1e-30))
        best = cosines.argmax(axis=1)
        first, second = (
            np.where((hubs[best] | (not self.dynamic))[:, None], beta * cosines - log_sums, raw)
            for beta, (log_sums, hubs) in zip((self.query_beta, self.gallery_beta), self.banks_, strict=True)
        )
        return first + second


def _appeal(items: Array, bank: Array, beta: float, k: int) -> tuple[Array, Array]:
    """Each item's log-sum-exp over the bank, and whether some bank row has it among its best ``k``."""
    log_sums = np.full(len(items), -np.inf)
    hubs = np.zeros(len(items), bool)
    for block in row_blocks(len(bank), len(items), PRODUCT_CELLS):
        cosines = bank[block] @ items.T
        log_sums = np.logaddexp(log_sums, logsumexp(beta * cosines, axis=0))
        hubs[largest(cosines, min(k, len(items)))] = True
    return log_sums, hubs


def _check_beta(name: str, beta: float) -> float:
    if not 0 < beta < math.inf:
        raise OptionError(f"{name} must be positive and finite, not {beta}.")
    return float(beta)
