"""The results of the ``embeddings`` commands: a page about retrieval, and a table of matches."""

from typing import Any

import numpy as np

from deadreckon._base.progress import step
from deadreckon._numerics.arrays import unit_rows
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
from deadreckon.results.retrieval import (
    Curve,
    Declining,
    DoubtfulQuery,
    Gallery,
    Hub,
    LabelledSource,
    QueryMap,
    QueryShift,
    RetrievalRecord,
    SearchRecord,
    SetSizes,
)
from deadreckon.results.selection import Source
from deadreckon.workflows._result import Document

MAP_POINTS = 1000
CURVE_POINTS = 100
LISTED = 8
DECLINED = (0.0, 0.1, 0.25, 0.5)


def evaluate(
    gallery: Outputs, queries: Outputs | None, *, head: UncertaintyHead | None, draw: bool, show_rows: bool, rng: int
) -> Document[RetrievalRecord]:
    """Score retrieval. The map takes seconds, and is made only with ``draw``."""
    scored = measure(gallery, queries, head=head, rng=rng)
    asked = gallery if queries is None else queries
    used = {"safe_search", "r_auroc", "map_at_r", "hubness"} | ({"head"} if head else set())
    curve = risk_coverage(-scored.uncertainty, scored.wrong)
    points = np.unique(np.searchsorted(curve.coverage, np.linspace(0, 1, CURVE_POINTS + 1)[2:]))
    doubtful = np.argsort(-scored.uncertainty, kind="stable")[:LISTED]
    hubs = np.argsort(-scored.occurrences, kind="stable")[:LISTED]
    record = RetrievalRecord(
        gallery=_about(gallery),
        queries=None if queries is None else _about(queries),
        scored=len(scored.rows),
        recall=scored.recall,
        map_at_r=scored.map_at_r,
        r_auroc=scored.r_auroc,
        hubness=scored.hubness,
        declining=tuple(_declining(scored, share) for share in DECLINED),
        risk_coverage=Curve(curve.coverage[points], curve.risk[points]),
        doubtful=tuple(
            DoubtfulQuery(*_item(asked, scored.rows[i], show_rows), scored.uncertainty[i], scored.wrong[i])
            for i in doubtful
        ),
        hubs=tuple(
            Hub(*_item(gallery, row, show_rows), int(count))
            for row, count in zip(np.flatnonzero(gallery.labelled)[hubs], scored.occurrences[hubs], strict=True)
        ),
        mean_retrieved=scored.occurrences.mean(),
        map=_map(asked, scored, rng) if draw else None,
        methods_used=tuple(method for method in METHODS if method.name in used),
    )
    return Document(record, page, summary)


def _about(outputs: Outputs) -> LabelledSource:
    return LabelledSource(outputs.source, len(outputs), int(outputs.labelled.sum()))


def _item(outputs: Outputs, row: int, show_rows: bool) -> tuple[int, str, str]:
    """Its position, name and label."""
    one = outputs.take([row])
    fields = (one.texts, one.ids, one.paths) if show_rows else (one.ids,)
    return int(row), next((str(field[0])[:120] for field in fields if field is not None), ""), label_names(one)[0]


def _declining(scored: Retrieval, share: float) -> Declining:
    kept = scored.uncertainty <= np.quantile(scored.uncertainty, 1 - share)
    return Declining(1 - kept.mean(), binomial_interval(scored.wrong[kept].sum(), kept.sum()))


def _map(asked: Outputs, scored: Retrieval, rng: int) -> QueryMap:
    from sklearn.manifold import TSNE

    step("Drawing the map")
    shown = some_rows(len(scored.rows), MAP_POINTS, rng)
    x = unit_rows(asked._require("embeddings")[scored.rows[shown]])
    layout = TSNE(perplexity=min(30, len(x) / 3), init="random", max_iter=500, random_state=rng % 2**32)
    places = layout.fit_transform(x).astype(float) if len(x) > 2 else np.eye(2)[: len(x)]
    return QueryMap(places.round(2), scored.uncertainty[shown].round(3), scored.wrong[shown])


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
) -> SearchRecord:
    """What a search did, and what it promises."""
    sizes = [] if found.sets is None else [len(rows) for rows in found.sets]
    return SearchRecord(
        gallery=Gallery(gallery.source, len(gallery), len(gallery) - len(search.kept_)),
        queries=Source(queries.source, len(queries)),
        accepted=None if found.accepted is None else int(found.accepted.sum()),
        calibration=search.risk_,
        sets=SetSizes(coverage, float(np.mean(sizes)), max(sizes)) if sizes else None,
        shift=None if found.shifted is None else QueryShift(found.shifted),
    )
