"""The tables of an audit's page, each as its headers and its rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from deadreckon._base.results import Interval
from deadreckon.assessment import AuditRecord, Check, ClassFigures, FlaggedRow, GroupFigures, Thresholds
from deadreckon.estimation import Estimate, SignalWorth
from deadreckon.groups import Group
from deadreckon.metrics import METRICS
from deadreckon.report import _audit_words as words
from deadreckon.report._figures import figure, ranged
from deadreckon.report._format import number, p_value, percent, short
from deadreckon.report._thumbnails import thumbnail
from deadreckon.report.audit_json import cells_of
from deadreckon.report.checks import TITLES, evidence_of
from deadreckon.shift import Diagnosis, Move

MOST_ROWS = 12
MOST_GROUPS = 40
GUARD_FIGURES = {"overconfidence": "Overconfidence", "coverage": "Covered", "deferred": "Deferred"}
Table = tuple[list[str], list[list[Any]]]


def checks(failed: tuple[Check, ...]) -> Table:
    return ["Problem", "Evidence"], [[TITLES[check.problem], evidence_of(check)] for check in failed]


def all_metrics(record: AuditRecord) -> Table:
    columns: dict[str, Mapping[str, Interval]] = {"Reference, measured": record.reference.values}
    if record.assessment.estimate is not None:
        columns["New data, estimated"] = record.assessment.estimate.values
    if record.assessment.sample is not None:
        columns["New data, sampled"] = record.assessment.sample.values
    if record.measured is not None:
        columns["New data, measured"] = record.measured.values
    rows = [
        [title, *(ranged(column[name], is_share) if name in column else "" for column in columns.values())]
        for name, (title, is_share) in words.metric_titles(record.baseline.whole.task).items()
        if name in record.reference.values
    ]
    return ["", *columns], rows


def votes(estimate: Estimate, task: str) -> Table:
    metric = METRICS[task][0]
    rows = [
        [words.estimator_title(name), figure(estimate.methods[name], metric.is_share), percent(weight, 0)]
        for name, weight in sorted(estimate.weights.items(), key=lambda pair: -estimate.methods[pair[0]])
    ]
    return ["Estimator", metric.title, "Weight"], rows


def goals(thresholds: Thresholds) -> Table:
    rows = []
    for goal in thresholds.goals:
        cells = ["No threshold gives this", "", "", ""]
        if (point := goal.point) is not None:
            cells = [f"{point.threshold:g}", *map(percent, (point.precision, point.recall, point.flagged))]
        rows.append([words.goal_title(goal).capitalize() + ("" if goal.given else ", as on the reference"), *cells])
    return ["To get", "Threshold", "Precision", "Recall", "Flagged"], rows


def classes(found: ClassFigures) -> Table:
    def weakness(name: str) -> float:
        value = found.figures[name]["f1"].value
        return math.inf if math.isnan(value) else value

    rows = [
        [short(name), *(ranged(found.figures[name][metric], True) for metric in ("precision", "recall", "f1"))]
        for name in sorted(found.figures, key=weakness)[:MOST_ROWS]
    ]
    return ["Class", "Precision", "Recall", "F1"], rows


def mix_ups(found: ClassFigures) -> Table:
    cells = [cell for cell in cells_of(found.confusion, list(found.figures)) if cell["true"] != cell["predicted"]]
    cells.sort(key=lambda cell: -cell["share"])
    rows = [[short(c["true"] or "(new)"), short(c["predicted"]), percent(c["share"], 2)] for c in cells[:8]]
    return ["True class", "Taken for", "Share of rows"], rows


def estimated_groups(record: AuditRecord) -> Table:
    estimate = record.assessment.estimate
    titles = words.metric_titles(record.baseline.whole.task)
    if estimate is None or record.assessment.fully_labelled:
        return [], []
    groups = [(column, *entry) for column, entries in estimate.groups.items() for entry in entries.items()]
    wanted = dict.fromkeys([*record.assessment.objective.metrics, "accuracy", "precision", "recall", "mae", "rmse"])
    names = [name for name in wanted if groups and name in groups[0][2]][:4]
    rows = [
        [f"{short(column)}: {short(group or '(empty)')}", *(ranged(values[name], titles[name][1]) for name in names)]
        for column, group, values in groups[:MOST_GROUPS]
    ]
    return ["Group", *(titles[name][0] for name in names)], rows


def measured_groups(record: AuditRecord, found: GroupFigures, depth: int) -> Table:
    """Groups that are defined by ``depth`` columns, the most surely weak first."""
    judgements = record.assessment.judgements
    columns = {judgement.metric.name: (judgement.metric.title, judgement.metric.is_share) for judgement in judgements}
    if len(columns) == 1:
        columns |= {name: (title, True) for name, title in GUARD_FIGURES.items()}
    headline = judgements[0].metric

    def best_case(group: Group) -> float:
        return group[headline.name].high if headline.direction >= 0 else -group[headline.name].low

    groups = sorted((group for group in found.groups if len(group.where) == depth), key=best_case)[:MOST_ROWS]
    columns = {name: column for name, column in columns.items() if groups and name in groups[0].values}
    rows = [
        [
            ", ".join(f"{short(column)}: {short(name or '(empty)')}" for column, name in group.where.items()),
            number(group.rows),
            *(ranged(group[name], is_share) for name, (_, is_share) in columns.items()),
        ]
        for group in groups
    ]
    return ["Group", "Rows", *(title for title, _ in columns.values())], rows


def slices(found: GroupFigures, task: str) -> Table:
    metric = METRICS[task][0]
    rows = [
        [
            " and ".join(short(condition, 50) for condition in part.conditions),
            percent(part.share),
            ranged(part.error, metric.is_share),
            figure(part.elsewhere, metric.is_share),
        ]
        for part in found.worst_slices
    ]
    return ["Slice", "Share of rows", "Error" if metric.is_share else metric.title, "Other rows"], rows


def tests(diagnosis: Diagnosis) -> Table:
    rows = [[words.TESTS[name], f"{test.effect:.2f}", p_value(test.p_value)] for name, test in diagnosis.tests.items()]
    return ["Test", "Effect", "p-value"], rows


def features(diagnosis: Diagnosis, most: int) -> Table:
    moved = [feature for feature in diagnosis.features if diagnosis.detected and feature.p_value <= 0.05]
    rows = [[short(shift.name), short(shift.change, 90), percent(shift.effect, 0)] for shift in moved[:most]]
    return ["Feature", "Largest change", "Rows affected"], rows


def stability(record: AuditRecord) -> Table:
    assert record.stability is not None
    named = [("The model's score", record.stability.score), *list(record.stability.features.items())[:100]]
    rows = [
        [short(name, 40), f"{psi:.3f}", "large" if psi >= 0.25 else "moderate" if psi >= 0.1 else "small"]
        for name, psi in named
    ]
    return ["Column", "PSI", "By convention"], rows


def moves(record: AuditRecord) -> list[str]:
    def told(move: Move) -> str:
        return ", ".join(
            f"{short(name)} {number(start)} to {number(move.end[name])}" for name, start in move.start.items()
        )

    if record.explanation is None:
        return []
    sparse = record.explanation["sparse"]
    clusters = record.explanation["clusters"]
    return [
        f"A move in a few features explains {percent(max(sparse.explained, 0), 0)} of the distance: "
        f"{told(sparse.moves[0])}.",
        f"Moving {len(clusters.moves)} groups of rows explains {percent(max(clusters.explained, 0), 0)}. "
        f"The largest move is of {percent(clusters.moves[0].share, 0)} of the rows: {told(clusters.moves[0])}.",
    ]


def notable_rows(record: AuditRecord) -> Table:
    rows = record.rows_to_look_at
    columns: dict[str, list[Any]] = {
        "Row": [str(row.row) for row in rows],
        "Id": [short(row.id or "") for row in rows],
        "Input": [thumbnail(row.path) or row.text or short(row.path or "", 60) for row in rows],
        "Why": [row.why for row in rows],
        "Prediction": [number(r.prediction) if isinstance(r.prediction, float) else short(r.prediction) for r in rows],
        "Confidence": ["" if row.confidence is None else percent(row.confidence) for row in rows],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def signals(worth: Sequence[SignalWorth]) -> Table:
    rows = [[short(signal.name, 40), f"{signal.auroc:.2f}", percent(signal.weight, 0)] for signal in worth]
    return ["Signal", "AUROC alone", "Weight in the combination"], rows


def flagged_rows(rows: Sequence[FlaggedRow]) -> Table:
    def causes(row: FlaggedRow) -> str:
        values = [f" = {short(value)}" for value in row.values] or [""] * len(row.causes)
        return ", ".join(short(name) + value for name, value in zip(row.causes, values, strict=True))

    columns = {
        "Row": [str(row.row) for row in rows],
        "Id": [short(row.id or "") for row in rows],
        "Causes": [causes(row) for row in rows],
        "p-value": [p_value(row.p_value) for row in rows],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]
