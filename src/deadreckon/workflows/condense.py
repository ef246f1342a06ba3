"""Condense a benchmark: its few most telling items, what they predict, and its faulty items."""

from typing import Any

import numpy as np

from deadreckon._base.results import FORMAT_VERSION
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.quantile import LEVEL, conformal_quantile
from deadreckon.evaluation import Disco, marks, review_items
from deadreckon.io import Scores
from deadreckon.report.condense import page, summary
from deadreckon.workflows._catalogue import cited
from deadreckon.workflows._result import Document, columns_of

TABLES = ("items.csv", "flags.csv")


def condense(known: Scores, new: Scores | None, *, items: int, method: str, rng: Seed) -> Document:
    results, labels = known.on(known.items), None if known.outputs is None else known.outputs.labels
    disco = Disco(items, method=method, rng=rng).fit(results, labels=labels)
    review, errors = review_items(results, labels=labels), np.abs(disco.held_out_ - disco.totals_)

    def describe(rows: Array) -> list[dict[str, Any]]:
        return [
            {
                "item": known.items[i],
                "mean": review.mean[i],
                "discrimination": review.discrimination[i],
                "flag": review.flag[i],
            }
            for i in rows
        ]

    models = zip(known.models, disco.totals_, disco.held_out_, strict=True)
    by_doubt = np.argsort(np.nan_to_num(review.discrimination), kind="stable")
    chosen, flagged = describe(disco.items_), describe(by_doubt[review.flag[by_doubt] != ""])
    return Document(
        {
            "format_version": FORMAT_VERSION,
            "source": known.source,
            "method": method,
            "items": len(known.items),
            "error": errors.mean(),
            "margin": conformal_quantile(errors, LEVEL),
            "random_error": _random_error(marks(results, labels), items, np.random.default_rng(rng)),
            "chosen": chosen,
            "flagged": flagged,
            "models": [{"model": name, "score": score, "held_out": held_out} for name, score, held_out in models],
            "new": [] if new is None else _predicted(disco, known, new),
            "methods_used": cited({"evaluation": [method, "jsd" if method == "joint" else method, "discrimination"]}),
        },
        page,
        summary,
        {name: columns_of(rows, chosen[0]) for name, rows in zip(TABLES, (chosen, flagged), strict=True)},
    )


def _random_error(scores: Array, items: int, rng: np.random.Generator) -> float:
    """The mean error of the plain average over as many random items."""
    totals, draws = scores.mean(axis=1), (rng.choice(scores.shape[1], items, replace=False) for _ in range(200))
    return float(np.mean([np.abs(scores[:, draw].mean(axis=1) - totals) for draw in draws]))


def _predicted(disco: Disco, known: Scores, new: Scores) -> list[dict[str, Any]]:
    results = new.on([known.items[i] for i in disco.items_])
    beyond = np.logical_or(*disco._at_edges(results))
    return [
        {"model": name, "score": interval, "beyond_known": outside, "among_known": name in known.models}
        for name, interval, outside in zip(new.models, disco.intervals(results), beyond, strict=True)
    ]
