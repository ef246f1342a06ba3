"""Condense a benchmark: its few most telling items, what they predict, and its faulty items."""

from dataclasses import fields

import numpy as np

from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.quantile import LEVEL, conformal_quantile
from deadreckon.evaluation import Disco, marks, review_items
from deadreckon.io import Scores
from deadreckon.report.condense import page, summary
from deadreckon.results.condensation import Condensation, Item, KnownModel, NewModel
from deadreckon.workflows._catalogue import cited
from deadreckon.workflows._result import Document, columns_of

TABLES = ("items.csv", "flags.csv")


def condense(known: Scores, new: Scores | None, *, items: int, method: str, rng: Seed) -> Document[Condensation]:
    results = known.on(known.items)
    labels = None if known.outputs is None else known.outputs.labels
    disco = Disco(items, method=method, rng=rng).fit(results, labels=labels)
    review = review_items(results, labels=labels)
    errors = np.abs(disco.held_out_ - disco.totals_)

    def describe(rows: Array) -> tuple[Item, ...]:
        return tuple(Item(known.items[i], review.mean[i], review.discrimination[i], review.flag[i]) for i in rows)

    weakest_first = np.argsort(np.nan_to_num(review.discrimination), kind="stable")
    record = Condensation(
        source=known.source,
        method=method,
        items=len(known.items),
        error=errors.mean(),
        margin=conformal_quantile(errors, LEVEL),
        random_error=_random_error(marks(results, labels), items, np.random.default_rng(rng)),
        chosen=describe(disco.items_),
        flagged=describe(weakest_first[review.flag[weakest_first] != ""]),
        models=tuple(map(KnownModel, known.models, disco.totals_, disco.held_out_)),
        new=() if new is None else _predicted(disco, known, new),
        methods_used=tuple(cited({"evaluation": [method, "jsd" if method == "joint" else method, "discrimination"]})),
    )
    columns = [field.name for field in fields(Item)]
    tables = (columns_of(rows, columns) for rows in (record.chosen, record.flagged))
    return Document(record, page, summary, dict(zip(TABLES, tables, strict=True)))


def _random_error(scores: Array, items: int, rng: np.random.Generator) -> float:
    """The mean error of the plain average over as many random items."""
    totals = scores.mean(axis=1)
    draws = (rng.choice(scores.shape[1], items, replace=False) for _ in range(200))
    return float(np.mean([np.abs(scores[:, draw].mean(axis=1) - totals) for draw in draws]))


def _predicted(disco: Disco, known: Scores, new: Scores) -> tuple[NewModel, ...]:
    results = new.on([known.items[i] for i in disco.items_])
    beyond = np.logical_or(*disco._at_edges(results))
    return tuple(
        NewModel(name, interval, outside, name in known.models)
        for name, interval, outside in zip(new.models, disco.intervals(results), beyond, strict=True)
    )
