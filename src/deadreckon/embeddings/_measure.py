"""How good retrieval is on labelled rows, and how well its uncertainty foresees the errors."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._base.errors import MismatchError, UnsupportedError
from deadreckon._base.progress import track
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array, Seed, as_floats, same_rows
from deadreckon._numerics.blocks import PRODUCT_CELLS, row_blocks
from deadreckon._numerics.quantile import binomial_interval
from deadreckon.embeddings._head import UncertaintyHead
from deadreckon.embeddings._inputs import (
    as_outputs,
    check_unseen,
    directions,
    label_codes,
    label_names,
    relevant,
    some_rows,
)
from deadreckon.embeddings._search import COPY, SafeSearch
from deadreckon.metrics import auroc_interval, share_interval

DEPTHS = (1, 5, 10)
MOST_QUERIES = 10_000


@dataclass(frozen=True)
class Retrieval:
    """The figures of ``measure``. The 90% intervals treat queries as independent, and the gallery as fixed."""

    recall: dict[int, Interval]
    """For k of 1, 5 and 10, the share of queries with a relevant item among their best k."""
    map_at_r: Interval
    """Mean average precision over each query's best R, where R items are relevant. Queries with none are left out."""
    r_auroc: dict[str, Interval]
    """For each uncertainty, the chance that a wrongly matched query has the larger. NaN unless both kinds occur."""
    hubness: float
    """The skewness of how often each item is among the best 10. It compares equal numbers of queries only."""
    rows: Array
    """The positions of the queries that were scored. The next two fields follow them."""
    uncertainty: Array
    """That of ``SafeSearch``."""
    wrong: Array
    occurrences: Array
    """How often each labelled gallery item is among the best 10."""


def measure(
    gallery: Any, queries: Any = None, *, head: UncertaintyHead | None = None, uncertainty: Any = None, rng: Seed = 0
) -> Retrieval:
    """Score cosine retrieval on labelled ``Outputs``, where an item is relevant to a query if they share a label.

    Without ``queries`` each item searches the others, as in the URL benchmark (Kirchhof, Mucsanyi, Oh, Kasneci 2023).
    Rows without a label are left out, and a random 10,000 stand for more queries. R-AUROC is given for ``search``, the
    uncertainty of ``SafeSearch``; the ``distance`` to the best match; the ``head``; and as ``given``, for an
    ``uncertainty`` of your own with one value a query.

    >>> items = dr.Outputs(embeddings=[[1, 0], [1, 0.1], [0, 1], [1, 1]], labels=["a", "a", "b", "b"])
    >>> dr.embeddings.measure(items).recall[1].value
    0.75
    """
    own = queries is None
    items = as_outputs(gallery, "gallery")
    asked = items if own else as_outputs(queries, "queries")
    if "regression" in (items.task, asked.task):
        raise UnsupportedError("Retrieval is scored by shared class labels, and these are a regressor's outputs.")
    items = items._labelled_rows("Scoring retrieval")
    chosen = some_rows(len(asked._labelled_rows("Scoring retrieval")), MOST_QUERIES, rng)
    rows = np.flatnonzero(asked.labelled)[chosen]
    search = SafeSearch(head=head, rng=rng).fit(items)
    directions(asked, "queries", len(search.centre_))
    x = asked._require("embeddings")[rows]
    item_codes = label_codes(search.labels_, search.labels_)
    codes = label_codes(label_names(asked)[rows], search.labels_)
    counts = np.where(codes < 0, 0, np.bincount(item_codes + 1)[codes + 1] - own) if codes.max() >= 0 else codes * 0
    if not counts.any():
        raise MismatchError("No query shares its label with another gallery item. Check that the labels name classes.")

    parts = []
    depth = int(max(*DEPTHS, counts.max()))
    for block in track(row_blocks(len(rows), depth, PRODUCT_CELLS // 8), "Searching"):
        found = search._search_own(chosen[block], depth) if own else search._search(x[block], depth)
        hits = relevant(codes[block], item_codes[found.positions])
        first = np.where(hits.any(axis=1), hits.argmax(axis=1), np.inf)
        precision = _average_precision(hits, counts[block])
        best = found.positions[:, : max(DEPTHS)].copy()
        parts.append((first, precision, found.uncertainty, -found.similarities[:, 0], best))
    first, precision, of_search, distance, best = map(np.concatenate, zip(*parts, strict=True))
    if not own:
        check_unseen(int((-distance > COPY).sum()), len(rows), "the gallery")

    scores = {"search": of_search, "distance": distance} | ({} if head is None else {"head": head.predict(x)})
    if uncertainty is not None:
        given = as_floats(uncertainty, "uncertainty", ndim=(1,))
        same_rows(queries=asked.labelled, uncertainty=given)
        scores["given"] = given[rows]
    precision = precision[counts > 0]
    occurrences = np.bincount(best.ravel(), minlength=len(items))
    return Retrieval(
        recall={k: binomial_interval(int((first < k).sum()), len(rows)) for k in DEPTHS},
        map_at_r=share_interval(float(precision.mean()), precision.var() / len(precision), len(precision)),
        r_auroc={name: auroc_interval(first > 0, values) for name, values in scores.items()},
        hubness=skewness(occurrences),
        rows=rows,
        uncertainty=of_search,
        wrong=first > 0,
        occurrences=occurrences,
    )


def _average_precision(hits: Array, counts: Array) -> Array:
    """Musgrave, Belongie and Lim's (2020) precision at each hit among the best R, divided by R."""
    ranks = np.arange(1, hits.shape[1] + 1)
    return (hits * (ranks <= counts[:, None]) * hits.cumsum(axis=1) / ranks).sum(axis=1) / np.maximum(counts, 1)


def skewness(counts: Array) -> float:
    centred = counts - counts.mean()
    return float(np.mean(centred**3) / math.pow(np.mean(centred**2), 1.5)) if centred.any() else 0.0
