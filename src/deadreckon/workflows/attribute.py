"""From some predictions back to the training rows: who helps, who harms, what is missing and what is mislabelled."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from deadreckon._base.errors import InputError, listing
from deadreckon._base.results import FORMAT_VERSION
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.head import predicted
from deadreckon.attribution import (
    IN_DOUBT,
    RETRAININGS,
    Problem,
    check_options,
    doubts,
    explain,
    has_label,
    paired,
    shared_failures,
    sparse_regions,
)
from deadreckon.io import PathLike
from deadreckon.outputs import Outputs
from deadreckon.report.attribute import page, summary
from deadreckon.workflows._catalogue import cited
from deadreckon.workflows._result import Document, columns_of

TABLES = ("scores.csv", "label-errors.csv")
FAILURES, UNSURE, DOUBTED = 40, 10, 20
"""How many failures, least sure predictions and doubted labels are listed."""


def attribute(
    train: Outputs,
    queries: Outputs,
    *,
    asked: Sequence[str],
    top: int,
    method: str,
    retrainings: int | None,
    workers: int,
    resume: PathLike | None,
    rng: Seed,
) -> Document:
    check_options(method, retrainings, workers, resume)
    train, queries = paired(train, queries)
    generator, named = np.random.default_rng(rng), _named(queries, asked)
    problem = Problem.of(train, queries, rng=generator)
    design, own = problem.design_of(queries), problem.predictions(queries)
    said = own if queries.task == "embedding" else queries.predictions
    wrong, why, rows = _failures(problem, queries, design, said), "asked", named
    if not len(rows):
        why, rows = ("failures", wrong[:FAILURES]) if len(wrong) else ("unsure", _least_sure(problem, queries, design))
    chosen = queries.take(rows)
    found = explain(problem, chosen, method, retrainings, workers, resume, generator)
    wanted, errors = problem.wanted(chosen), doubts(problem, generator)
    train_row, query_row = _describer(train), _describer(queries)

    def name(value: Any) -> Any:
        return float(value) if problem.regression else train.classes[value]

    def trained(at: int) -> dict[str, Any]:
        doubt = {"doubt": errors.doubt[at], "in_doubt": errors.doubt[at] > IN_DOUBT}
        return train_row(problem.rows[at]) | doubt | {"suggested": name(errors.suggested[at])}

    def query(row: int) -> dict[str, Any]:
        return query_row(row) | {"prediction": name(said[row]), "head": name(own[row])}

    def strongest(at: int, sign: int) -> list[dict[str, Any]]:
        scores, spread = found.scores[at], found.spread[at]
        order = [i for i in np.argsort(-sign * scores, kind="stable")[:top] if sign * scores[i] > 0]
        return [trained(i) | {"score": scores[i], "spread": spread[i], "noise": noise[at, i]} for i in order]

    noise, failing = found.noise, np.flatnonzero(np.isin(rows, wrong))
    groups = shared_failures(problem, found.scores[failing], design[rows[failing]], wanted[failing])
    regions = sparse_regions(problem.design, design, generator)
    by_doubt, doubted = np.argsort(-errors.doubt, kind="stable"), int((errors.doubt > IN_DOUBT).sum())
    body: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "task": "regression" if problem.regression else "classification",
        "method": method,
        "retrainings": retrainings or RETRAININGS[method],
        "explained": None if found.explained is None else np.median(found.explained),
        "train": {"source": train.source, "rows": len(problem.rows), "without_label": len(train) - len(problem.rows)},
        "target": {"source": queries.source, "rows": len(queries)},
        "head": {
            "inputs": problem.space.field,
            "stands_in": queries.task == "embedding",
            "agreement": _agreement(problem, queries, own),
        },
        "chosen_as": why,
        "failures": len(wrong) if has_label(queries).any() else None,
        "queries": [
            query(row)
            | {
                "towards": None if problem.regression else name(wanted[at].argmax()),
                "harmful": strongest(at, -1),
                "helpful": strongest(at, 1),
            }
            for at, row in enumerate(rows)
        ],
        "shared_failures": [
            {
                "queries": list(map(query, rows[failing[group.queries]])),
                "harmful": list(map(trained, group.rows)),
                "loss": group.loss,
                "loss_without": group.loss_without,
            }
            for group in groups
        ],
        "sparse_regions": [
            {
                "rows": len(region.queries),
                "training_rows": region.training_rows,
                "predicted": None
                if problem.regression
                else name(Counter(said[region.queries].tolist()).most_common(1)[0][0]),
                "examples": list(map(query, region.queries[:5])),
            }
            for region in regions
        ],
        "label_errors": {"doubted": doubted, "rows": list(map(trained, by_doubt[: min(DOUBTED, doubted)]))},
        "methods_used": cited({"attribution": [method, "spread"]}),
    }
    ranked = list(map(trained, by_doubt))
    columns = [
        key for key in ("row", "id", "label", "suggested", "doubt", "text", "path") if ranked[0][key] is not None
    ]
    tables = _scores(body["queries"]), columns_of(ranked, columns)
    return Document(body, page, summary, dict(zip(TABLES, tables, strict=True)))


def _scores(queries: list[dict[str, Any]]) -> dict[str, list[Any]]:
    rows = [
        {"query": query["row"], "query_id": query["id"], **row}
        for query in queries
        for row in (*query["harmful"], *query["helpful"])
    ]
    return columns_of(rows, ("query", "query_id", "row", "id", "label", "score", "spread", "noise"))


def _named(queries: Outputs, asked: Sequence[str]) -> Array:
    """The positions of the rows that the user named: by id where there are ids, else by position."""
    names = list(map(str, range(len(queries)) if queries.ids is None else queries.ids)) if asked else []
    known = set(names)
    asked = [part.strip() for given in asked for part in ([given] if given in known else given.split(","))]
    if absent := [name for name in asked if name not in known]:
        how = (
            f"Give positions from 0 to {len(queries) - 1}"
            if queries.ids is None
            else f"Give ids such as {listing(names[:1])}"
        )
        raise InputError(queries._about(f"there is no row {listing(absent)}. {how}."))
    return np.array([at for name in dict.fromkeys(asked) for at, own in enumerate(names) if own == name], np.int64)


def _confidence(problem: Problem, queries: Outputs, design: Array) -> Array:
    return (queries.probs if queries.task == "classification" else predicted(design @ problem.theta)).max(axis=1)


def _failures(problem: Problem, queries: Outputs, design: Array, said: Array) -> Array:
    """The wrong predictions, most confident first. For regression, the tenth with the largest errors."""
    rows = np.flatnonzero(has_label(queries))
    if not len(rows):
        return rows
    labels = queries._require("labels")
    if problem.regression:
        return rows[np.argsort(-np.abs(said - labels)[rows], kind="stable")][: -(-len(rows) // 10)]
    rows = rows[said[rows] != labels[rows]]
    return rows[np.argsort(-_confidence(problem, queries, design)[rows], kind="stable")]


def _least_sure(problem: Problem, queries: Outputs, design: Array) -> Array:
    return np.argsort(_confidence(problem, queries, design), kind="stable")[:UNSURE]


def _agreement(problem: Problem, queries: Outputs, own: Array) -> float | None:
    """How often the head predicts the model's class, or the share of the variance of its values that it explains."""
    if queries.task == "embedding":
        return None
    if not problem.regression:
        return float(np.mean(own == queries.predictions))
    spread = queries.predictions.var()
    return max(0.0, float(1 - np.mean((own - queries.predictions) ** 2) / spread)) if spread else None


def _describer(outputs: Outputs) -> Callable[[int], dict[str, Any]]:
    """A function from a row's position to its id, text, path and label."""
    labelled, regression = outputs.labelled, outputs.task == "regression"
    labels = outputs.labels if regression or outputs.labels is None else outputs.label_names

    def describe(row: int) -> dict[str, Any]:
        id_, text, path = (
            None if own is None else str(own[row]) for own in (outputs.ids, outputs.texts, outputs.paths)
        )
        label = None
        if labels is not None and labelled[row]:
            label = float(labels[row]) if regression else str(labels[row]) or "an unknown class"
        return {"row": int(row), "id": id_ and id_[:300], "text": text and text[:300], "path": path, "label": label}

    return describe
