"""From some predictions back to the training rows: who helps, who harms, what is missing and what is mislabelled."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from deadreckon._base.errors import OptionError, listing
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
from deadreckon.outputs import Outputs, task_of
from deadreckon.report.attribute import page, summary
from deadreckon.results.attribution import (
    AttributionRecord,
    DoubtedLabels,
    ExplainedQuery,
    Head,
    Query,
    ScoredRow,
    SharedFailure,
    SparseRegion,
    TrainingRow,
    TrainingSource,
)
from deadreckon.results.selection import Source
from deadreckon.workflows._catalogue import cited
from deadreckon.workflows._result import Document, columns_of

RowFields = tuple[int, str | None, str | None, str | None, str | float | None]

TABLES = ("scores.csv", "label-errors.csv")
FAILURES = 40
UNSURE = 10
DOUBTED = 20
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
) -> Document[AttributionRecord]:
    check_options(method, retrainings, workers, resume)
    train, queries = paired(train, queries)
    generator = np.random.default_rng(rng)
    named = _named(queries, asked)
    problem = Problem.of(train, queries, rng=generator)
    design = problem.design_of(queries)
    own = problem.predictions(queries)
    predicted = queries.predictions if task_of(queries).predicts else own
    why: Literal["asked", "failures", "unsure"] = "asked"
    wrong = _failures(problem, queries, design, predicted)
    rows = named
    if not len(rows):
        why, rows = ("failures", wrong[:FAILURES]) if len(wrong) else ("unsure", _least_sure(problem, queries, design))
    chosen = queries.take(rows)
    found = explain(problem, chosen, method, retrainings, workers, resume, generator)
    wanted = problem.wanted(chosen)
    errors = doubts(problem, generator)
    train_row = _describer(train)
    query_row = _describer(queries)

    def name(value: Any) -> Any:
        return float(value) if problem.regression else train.classes[value]

    def trained(at: int) -> TrainingRow:
        doubt = float(errors.doubt[at])
        return TrainingRow(*train_row(problem.rows[at]), doubt, doubt > IN_DOUBT, name(errors.suggested[at]))

    def query(row: int) -> Query:
        return Query(*query_row(row), name(predicted[row]), name(own[row]))

    def strongest(at: int, sign: int) -> tuple[ScoredRow, ...]:
        scores = found.scores[at]
        spread = found.spread[at]
        order = [i for i in np.argsort(-sign * scores, kind="stable")[:top] if sign * scores[i] > 0]
        return tuple(
            ScoredRow(**vars(trained(i)), score=scores[i], spread=spread[i], noise=noise[at, i]) for i in order
        )

    def explained(at: int, row: int) -> ExplainedQuery:
        towards = None if problem.regression else name(wanted[at].argmax())
        return ExplainedQuery(**vars(query(row)), towards=towards, harmful=strongest(at, -1), helpful=strongest(at, 1))

    def commonest(rows: Array) -> str | float | None:
        return None if problem.regression else name(Counter(predicted[rows].tolist()).most_common(1)[0][0])

    noise = found.noise
    failing = np.flatnonzero(np.isin(rows, wrong))
    groups = shared_failures(problem, found.scores[failing], design[rows[failing]], wanted[failing])
    regions = sparse_regions(problem.design, design, generator)
    ranked = tuple(map(trained, np.argsort(-errors.doubt, kind="stable")))
    doubted = int((errors.doubt > IN_DOUBT).sum())
    record = AttributionRecord(
        task="regression" if problem.regression else "classification",
        method=method,
        retrainings=retrainings or RETRAININGS[method],
        explained=None if found.explained is None else float(np.median(found.explained)),
        train=TrainingSource(train.source, len(problem.rows), len(train) - len(problem.rows)),
        target=Source(queries.source, len(queries)),
        head=Head(problem.space.field, not task_of(queries).predicts, _agreement(problem, queries, own)),
        chosen_as=why,
        failures=len(wrong) if has_label(queries).any() else None,
        queries=tuple(explained(at, row) for at, row in enumerate(rows)),
        shared_failures=tuple(
            SharedFailure(
                tuple(map(query, rows[failing[group.queries]])),
                tuple(map(trained, group.rows)),
                group.loss,
                group.loss_without,
            )
            for group in groups
        ),
        sparse_regions=tuple(
            SparseRegion(
                len(region.queries),
                region.training_rows,
                commonest(region.queries),
                tuple(map(query, region.queries[:5])),
            )
            for region in regions
        ),
        label_errors=DoubtedLabels(doubted, ranked[: min(DOUBTED, doubted)]),
        methods_used=tuple(cited({"attribution": [method, "spread"]})),
    )
    columns = ("row", "id", "label", "suggested", "doubt", "text", "path")
    by_doubt = columns_of(ranked, [column for column in columns if getattr(ranked[0], column) is not None])
    return Document(record, page, summary, dict(zip(TABLES, (_scores(record.queries), by_doubt), strict=True)))


def _scores(queries: Sequence[ExplainedQuery]) -> dict[str, list[Any]]:
    pairs = [(query, row) for query in queries for row in (*query.harmful, *query.helpful)]
    asked: dict[str, list[Any]] = {
        "query": [query.row for query, _ in pairs],
        "query_id": [query.id for query, _ in pairs],
    }
    return asked | columns_of([row for _, row in pairs], ("row", "id", "label", "score", "spread", "noise"))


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
        raise OptionError(queries._about(f"there is no row {listing(absent)}. {how}."))
    return np.array([at for name in dict.fromkeys(asked) for at, own in enumerate(names) if own == name], np.int64)


def _confidence(problem: Problem, queries: Outputs, design: Array) -> Array:
    scored = task_of(queries).predicts and not problem.regression
    return (queries.probs if scored else predicted(design @ problem.theta)).max(axis=1)


def _failures(problem: Problem, queries: Outputs, design: Array, predicted: Array) -> Array:
    """The wrong predictions, most confident first. For regression, the tenth with the largest errors."""
    rows = np.flatnonzero(has_label(queries))
    if not len(rows):
        return rows
    labels = queries._require("labels")
    if problem.regression:
        return rows[np.argsort(-np.abs(predicted - labels)[rows], kind="stable")][: -(-len(rows) // 10)]
    rows = rows[predicted[rows] != labels[rows]]
    return rows[np.argsort(-_confidence(problem, queries, design)[rows], kind="stable")]


def _least_sure(problem: Problem, queries: Outputs, design: Array) -> Array:
    return np.argsort(_confidence(problem, queries, design), kind="stable")[:UNSURE]


def _agreement(problem: Problem, queries: Outputs, own: Array) -> float | None:
    """How often the head predicts the model's class, or the share of the variance of its values that it explains."""
    if not task_of(queries).predicts:
        return None
    if not problem.regression:
        return float(np.mean(own == queries.predictions))
    spread = queries.predictions.var()
    return max(0.0, float(1 - np.mean((own - queries.predictions) ** 2) / spread)) if spread else None


def _describer(outputs: Outputs) -> Callable[[int], RowFields]:
    """A function from a row's position to that position and its id, text, path and label."""
    labelled = outputs.labelled
    regression = not task_of(outputs).has_classes
    labels = outputs.labels if regression or outputs.labels is None else outputs.label_names

    def describe(row: int) -> RowFields:
        id_, text, path = (
            None if own is None else str(own[row]) for own in (outputs.ids, outputs.texts, outputs.paths)
        )
        label: str | float | None = None
        if labels is not None and labelled[row]:
            label = float(labels[row]) if regression else str(labels[row]) or "an unknown class"
        return int(row), id_ and id_[:300], text and text[:300], path, label

    return describe
