"""An attribution's page and summary."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from rich.console import Group, RenderableType

from deadreckon.report._format import number, percent, short
from deadreckon.report._terminal import facts, table, text
from deadreckon.results.attribution import AttributionRecord, Query, Row, ScoredRow, SharedFailure, SparseRegion

UNITS = {
    "influence": "A score is the rise in the query's loss if the row were left out.",
    "representer": "A score is the row's term in the query's margin under a sparse head.",
    "datamodels": "A score is what the row adds to the query's margin when training on random halves.",
}
AGREEMENT = {
    "classification": "gives the model's answer on {} of the rows",
    "regression": "explains {} of the variance of the model's values",
}
FAITHFUL = 0.8
ON_PAGE = 12
IN_TERMINAL = 5


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _shown(value: Any) -> str:
    return number(value) if isinstance(value, float) else "no label" if value is None else short(value)


def _headline(result: AttributionRecord) -> str:
    count = len(result.queries)
    if result.chosen_as == "asked":
        return f"The training rows behind {_count(count, 'chosen prediction')}"
    if result.chosen_as == "unsure":
        return f"The training rows behind the {_count(count, 'least sure prediction')}"
    if isinstance(result.queries[0].prediction, float):
        return f"The training rows behind the {_count(count, 'largest error')}"
    failures = result.failures or count
    part = f"the {count} most confident of " if count < failures else ""
    return f"The training rows behind {part}{_count(failures, 'error')}"


def _basis(result: AttributionRecord) -> str:
    head = result.head
    sentences = [f"This explains a linear head refitted on the {head.inputs}, not the model itself."]
    if head.stands_in:
        sentences.append("The file has no model scores, so the predictions are the head's.")
    if head.agreement is not None:
        sentences.append(f"The head {AGREEMENT[result.task].format(percent(head.agreement, 0))}.")
        if head.agreement < FAITHFUL:
            sentences.append("That is too little for these scores to explain the model.")
    if result.explained is not None:
        sentences.append(f"The datamodels predict {percent(result.explained, 0)} of the variance on held-out runs.")
        if result.explained < 0.5:
            sentences.append("More --retrainings would help.")
    if skipped := result.train.without_label:
        sentences.append(f"Left out for lack of a usable label: {_count(skipped, 'training row')}.")
    return " ".join(sentences)


def _name(row: Row) -> str:
    return short(row.id) if row.id else f"row {row.row}"


def _case(query: Query) -> str:
    words = f"predicted {_shown(query.prediction)}"
    if query.label is not None:
        words = f"is {_shown(query.label)}, {words}"
    if isinstance(query.head, str) and query.head != query.prediction:
        words += f" (the head says {_shown(query.head)})"
    return words


def _group(group: SharedFailure) -> str:
    (label, predicted), times = Counter((q.label, q.prediction) for q in group.queries).most_common(1)[0]
    kind = (
        f" ({times} of them {_shown(label)} taken for {_shown(predicted)})"
        if isinstance(label, str) and times > 1
        else ""
    )
    return (
        f"{len(group.queries)} errors{kind} share {_count(len(group.harmful), 'harmful row')}. Refitted without "
        f"them, the head's loss on these errors goes from {number(group.loss)} to {number(group.loss_without)}."
    )


def _thin_share(result: AttributionRecord) -> float:
    return sum(region.rows for region in result.sparse_regions) / result.target.rows


def _thin(result: AttributionRecord) -> str:
    if not result.sparse_regions:
        return "No region holds clearly more of these rows than of the training rows."
    return f"{percent(_thin_share(result), 0)} of the rows lie in regions that the training data barely cover."


def _region(region: SparseRegion) -> str:
    called = f" (most often predicted {_shown(region.predicted)})" if region.predicted else ""
    return f"{_count(region.rows, 'similar row')}{called} among {_count(region.training_rows, 'training row')}"


def _strongest(rows: Sequence[ScoredRow]) -> str:
    return ", ".join(f"{_name(row)} ({_shown(row.label)}){'~' if row.noise else ''}" for row in rows[:3]) or "none"


def summary(result: AttributionRecord) -> RenderableType:
    queries = result.queries[:IN_TERMINAL]
    errors = result.label_errors
    rows = [(f"{_name(q)} {_case(q)}", _strongest(q.harmful), _strongest(q.helpful)) for q in queries]
    notes = [("" if at else "Shared", _group(group)) for at, group in enumerate(result.shared_failures[:3])]
    notes.append(("Thin data", _thin(result)))
    notes += [("", f"{_region(region)}. Typical: {_name(region.examples[0])}.") for region in result.sparse_regions[:3]]
    first = ", ".join(f"{_name(r)} ({_shown(r.label)}, likelier {_shown(r.suggested)})" for r in errors.rows[:3])
    notes.append(
        (
            "Labels",
            f"{errors.doubted:,} of {result.train.rows:,} are in doubt" + (f". First: {first}." if first else "."),
        )
    )
    more = " --out writes the rest." if len(result.queries) > len(queries) else ""
    return Group(
        text(_headline(result), "bold"),
        text(_basis(result)),
        "",
        table(("Query", "Most harmful", "Most helpful"), rows, left=(0, 1, 2)),
        text(f"~ marks a score within the noise of {result.retrainings:,} retrainings.{more}", "dim"),
        "",
        facts(notes),
    )


def page(result: AttributionRecord) -> str:
    from deadreckon.report._page import render
    from deadreckon.report._thumbnails import thumbnail

    @cache
    def picture(path: str | None, source: str) -> str:
        """A relative path may start from the working folder or from the file that names it."""
        return thumbnail(path) or thumbnail(path and str(Path(source).parent / path))

    words = {"shown": _shown, "name": _name, "case": _case, "grouped": _group, "located": _region, "picture": picture}
    texts = {
        "headline": _headline(result),
        "basis": _basis(result),
        "thin_share": _thin_share(result),
        "thin": _thin(result),
        "unit": UNITS[result.method],
    }
    return render("attribute.html", result=result, most=ON_PAGE, **words, **texts)
