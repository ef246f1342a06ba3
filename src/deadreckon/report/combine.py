"""Accuracy against cost, as a page and as a terminal summary."""

from matplotlib.axes import Axes
from rich.console import Group, RenderableType

from deadreckon.report._charts import INK, MUTED, REFERENCE, SERIES, TARGET, as_percent, chart, tick
from deadreckon.report._format import number, percent, short, span
from deadreckon.report._page import render
from deadreckon.report._terminal import facts, table, text
from deadreckon.results.combination import CombinationRecord

COLUMNS = ("", "Accuracy", "90% interval", "Answered", "Cost a question")
OPTIMISM = (
    "The same questions set the threshold, so the cascade's own figure is a little optimistic. The promise allows "
    "for that."
)


def headline(record: CombinationRecord) -> str:
    best = record.best_model
    own = record.cascade
    cost = f"{percent(own.cost / best.cost, 0)} of the cost of {short(best.name)}, the best single model"
    if record.max_risk is not None and not own.accepted:
        return f"No threshold keeps the error within {percent(record.max_risk)}, so every question is deferred."
    if record.max_risk is not None:
        return f"The cascade answers {percent(own.accepted, 0)} of the questions, at {cost}."
    if record.order == (best.name,):
        return f"Use {short(best.name)} alone: no cheaper way is shown to be as accurate."
    return f"The cascade is as accurate, within {100 * (record.tolerance or 0):g} points, at {cost}."


def _promise(record: CombinationRecord) -> str:
    if record.max_risk is not None:
        promised = f"at most {percent(record.max_risk)} of the accepted answers are wrong"
    else:
        promised = f"it loses at most {100 * (record.tolerance or 0):g} points against {short(record.best_model.name)}"
    return f"With 90% confidence, {promised}, on questions that are drawn like these."


def _rule(record: CombinationRecord) -> str:
    order = ", then ".join(map(short, record.order))
    if record.threshold > 1 or (len(record.order) == 1 and record.max_risk is None):
        return f"Ask {order}."
    if record.threshold <= 0:
        return f"Ask {short(record.order[0])}."
    return f"Ask {order}. Stop once an answer's chance of being right reaches {percent(record.threshold)}."


def _rows(record: CombinationRecord) -> list[tuple[str, ...]]:
    return [
        (short(way.name), percent(way.accuracy.value), span(way.accuracy), percent(way.accepted, 0), number(way.cost))
        for way in record.strategies
    ]


def summary(record: CombinationRecord) -> RenderableType:
    held = f"{record.held_out:,} held-out questions of {record.questions:,}. {OPTIMISM}"
    rows = [("Rule", _rule(record)), ("Promise", _promise(record)), ("Figures", held)]
    return Group(text(headline(record), "bold"), "", table(COLUMNS, _rows(record)), "", facts(rows))


@chart("Accuracy against cost", (8.5, 4.0))
def _trade_off(axes: Axes, record: CombinationRecord) -> None:
    for (name, points), colour in zip(record.curves.items(), SERIES, strict=False):
        axes.plot(*zip(*points, strict=True), color=colour, alpha=0.7, label=f"{name.capitalize()}, at any threshold")
    axes.axhline(record.best_model.accuracy.value, color=REFERENCE, linestyle="--", linewidth=1)
    for way in record.strategies:
        if way.accepted == 1:
            colour = {"model": INK, "cascade": TARGET}.get(way.kind, MUTED)
            place = way.cost, way.accuracy.value
            axes.plot(
                *place, "*" if way.kind == "cascade" else "o", color=colour, ms=13 if way.kind == "cascade" else 5
            )
            is_left = way.kind in ("cascade", "vote")
            offset = (-7, 5) if is_left else (7, -3)
            side = "right" if is_left else "left"
            if way == record.best_model:
                offset = (0, 8)
                side = "center"
            axes.annotate(tick(way.name), place, offset, textcoords="offset points", color=colour, ha=side)
    axes.set(xlabel="Cost a question", ylabel="Accuracy", xlim=(0, 1.18 * max(way.cost for way in record.strategies)))
    axes.legend(loc="lower right")
    as_percent(axes, "y")


def page(record: CombinationRecord) -> str:
    return render(
        "combine.html",
        record=record,
        headline=headline(record),
        rule=_rule(record),
        promise=_promise(record),
        chart=_trade_off(record),
        columns=COLUMNS,
        rows=_rows(record),
        optimism=OPTIMISM,
    )
