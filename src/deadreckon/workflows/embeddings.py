"""The results of the ``embeddings`` commands: a page about retrieval, and a table of matches."""

from typing import Any

import numpy as np

from deadreckon._base.progress import step
from deadreckon._base.results import FORMAT_VERSION, plain
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.quantile import binomial_interval
from deadreckon.embeddings import (
    METHODS,
    Matches,
    Retrieval,
    SafeSearch,
    UncertaintyHead,
    label_names,
    measure,
    some_rows,
)
from deadreckon.metrics import risk_coverage
from deadreckon.outputs import Outputs
from deadreckon.report.embeddings import page, summary
from deadreckon.workflows._result import Document

MAP_POINTS, CURVE_POINTS, LISTED = 1000, 100, 8
DECLINED = (0.0, 0.1, 0.25, 0.5)


def evaluate(
    gallery: Outputs, queries: Outputs | None, *, head: UncertaintyHead | None, draw: bool, rng: int
) -> Document:
    """Score retrieval. The map takes seconds, and is made only with ``draw``."""
    scored, asked = measure(gallery, queries, head=head, rng=rng), gallery if queries is None else queries
    used = {"safe_search", "r_auroc", "map_at_r", "hubness"} | ({"head"} if head else set())
    curve = risk_coverage(-scored.uncertainty, scored.wrong)
    points = np.unique(np.searchsorted(curve.coverage, np.linspace(0, 1, CURVE_POINTS + 1)[2:]))
    doubtful = np.argsort(-scored.uncertainty, kind="stable")[:LISTED]
    hubs = np.argsort(-scored.occurrences, kind="stable")[:LISTED]
    return Document(
        {
            "format_version": FORMAT_VERSION,
            "gallery": _about(gallery),
            "queries": None if queries is None else _about(queries),
            "scored": len(scored.rows),
            **{name: getattr(scored, name) for name in ("recall", "map_at_r", "r_auroc", "hubness")},
            "declining": [_declining(scored, share) for share in DECLINED],
            "risk_coverage": {"coverage": curve.coverage[points], "risk": curve.risk[points]},
            "doubtful": [
                _item(asked, scored.rows[i]) | {"uncertainty": scored.uncertainty[i], "wrong": scored.wrong[i]}
                for i in doubtful
            ],
            "hubs": [
                _item(gallery, row) | {"retrieved": count}
                for row, count in zip(np.flatnonzero(gallery.labelled)[hubs], scored.occurrences[hubs], strict=True)
            ],
            "mean_retrieved": scored.occurrences.mean(),
            "map": _map(asked, scored, rng) if draw else None,
            "methods_used": [method for method in METHODS if method.name in used],
        },
        page,
        summary,
    )


def _about(outputs: Outputs) -> dict[str, Any]:
    return {"source": outputs.source, "rows": len(outputs), "labelled_rows": outputs.labelled.sum()}


def _item(outputs: Outputs, row: int) -> dict[str, Any]:
    one = outputs.take([row])
    name = next((str(field[0])[:120] for field in (one.texts, one.ids, one.paths) if field is not None), "")
    return {"row": row, "name": name, "label": label_names(one)[0]}


def _declining(scored: Retrieval, share: float) -> dict[str, Any]:
    kept = scored.uncertainty <= np.quantile(scored.uncertainty, 1 - share)
    return {"declined": 1 - kept.mean(), "error": binomial_interval(scored.wrong[kept].sum(), kept.sum())}


def _map(asked: Outputs, scored: Retrieval, rng: int) -> dict[str, Array]:
    from sklearn.manifold import TSNE

    step("Drawing the map")
    shown = some_rows(len(scored.rows), MAP_POINTS, rng)
    x = unit_rows(asked._require("embeddings")[scored.rows[shown]])
    layout = TSNE(perplexity=min(30, len(x) / 3), init="random", max_iter=500, random_state=rng % 2**32)
    places = layout.fit_transform(x).astype(float) if len(x) > 2 else np.eye(2)[: len(x)]
    return {"places": places.round(2), "uncertainty": scored.uncertainty[shown].round(3), "wrong": scored.wrong[shown]}


def match_table(gallery: Outputs, queries: Outputs, found: Matches) -> dict[str, Any]:
    """One row a query. Rows are named by their ids where a file has them, and otherwise by position."""
    names = np.arange(len(gallery)) if gallery.ids is None else gallery.ids
    best = found.positions[:, 0]
    columns = {
        "query": np.arange(len(queries)) if queries.ids is None else queries.ids,
        "query_text": queries.texts,
        "accepted": found.accepted,
        "uncertainty": found.uncertainty,
        "match": names[best],
        "match_label": None if gallery.labels is None else label_names(gallery)[best],
        "match_text": None if gallery.texts is None else gallery.texts[best],
        "neighbours": names[found.positions],
        "similarities": found.similarities,
        "set": None if found.sets is None else [names[rows].tolist() for rows in found.sets],
    }
    return {name: values for name, values in columns.items() if values is not None}


def search_figures(
    search: SafeSearch, gallery: Outputs, queries: Outputs, found: Matches, coverage: float
) -> dict[str, Any]:
    """What a search did, and what it promises."""
    sizes = None if found.sets is None else [len(rows) for rows in found.sets]
    return plain(
        {
            "format_version": FORMAT_VERSION,
            "gallery": {"source": gallery.source, "rows": len(gallery), "dropped": len(gallery) - len(search.kept_)},
            "queries": {"source": queries.source, "rows": len(queries)},
            "accepted": None if found.accepted is None else found.accepted.sum(),
            "calibration": search.risk_,
            "sets": sizes and {"coverage": coverage, "mean_size": np.mean(sizes), "largest": max(sizes)},
            "shift": None if found.shifted is None else {"detected": found.shifted},
        }
    )
