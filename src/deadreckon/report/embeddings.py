"""The page and the terminal summary of a retrieval evaluation."""

import numpy as np
from matplotlib.axes import Axes
from rich.console import Group, RenderableType

from deadreckon.report._charts import INK, REFERENCE, TARGET, as_percent, chart
from deadreckon.report._format import number, percent, span
from deadreckon.report._page import render
from deadreckon.report._terminal import table, text
from deadreckon.results.retrieval import Curve, QueryMap, RetrievalRecord

UNCERTAINTIES = {
    "search": "safe search",
    "distance": "distance to the best match",
    "head": "the head alone",
}


def page(result: RetrievalRecord) -> str:
    return render(
        "embeddings.html",
        result=result,
        headline=_headline(result),
        finding=_finding(result),
        left_out=_left_out(result),
        figures=_figures(result),
        declining=_declining(result),
        curve=_curve(result.risk_coverage),
        map=result.map and _map(result.map),
    )


def summary(result: RetrievalRecord) -> RenderableType:
    return Group(
        text(_headline(result), "bold"),
        *map(text, [_finding(result), *_left_out(result), ""]),
        table(["Measured", "Value", "90% range"], _figures(result)),
        "",
        table(["Queries declined", "Error of the rest", "90% range"], _declining(result)),
    )


def _headline(result: RetrievalRecord) -> str:
    return f"The best match is right for {percent(result.recall[1].value)} of {result.scored:,} queries"


def _finding(result: RetrievalRecord) -> str:
    area = result.r_auroc["search"]
    (before, after, *_) = result.declining
    if np.isnan(area.value):
        return "Uncertainty cannot be judged without both right and wrong matches."
    if area.low <= 0.5:
        return "These queries do not show that uncertainty predicts wrong matches."
    return (
        f"Declining the most uncertain {percent(after.declined, 0)} takes the error "
        f"from {percent(before.error.value)} to {percent(after.error.value)}."
    )


def _left_out(result: RetrievalRecord) -> list[str]:
    notes = [
        f"{about.rows - about.labelled_rows:,} rows of the {name} have no label, and were left out."
        for name, about in (("gallery", result.gallery), ("queries", result.queries))
        if about and about.labelled_rows < about.rows
    ]
    labelled = (result.queries or result.gallery).labelled_rows
    if result.scored < labelled:
        notes.append(f"The queries are a random sample of {labelled:,}.")
    return notes


def _figures(result: RetrievalRecord) -> list[list[str]]:
    shares = {f"Recall@{k}": value for k, value in result.recall.items()} | {"mAP@R": result.map_at_r}
    rows = [[name, percent(share.value), span(share)] for name, share in shares.items()]
    rows += [
        [f"R-AUROC, {UNCERTAINTIES[name]}", number(area.value), "" if np.isnan(area.value) else span(area, False)]
        for name, area in result.r_auroc.items()
    ]
    return [*rows, ["Hubness", number(result.hubness), ""]]


def _declining(result: RetrievalRecord) -> list[list[str]]:
    return [[percent(row.declined, 0), percent(row.error.value), span(row.error)] for row in result.declining]


@chart("Error of the best match against the share of queries answered", (4.2, 3.3))
def _curve(axes: Axes, curve: Curve) -> None:
    axes.axhline(curve.risk[-1], color=REFERENCE, linestyle="--", linewidth=1.2, label="declining at random")
    axes.plot(curve.coverage, curve.risk, color=TARGET, label="declining the most uncertain")
    axes.set(xlabel="Queries answered", ylabel="Wrong best matches", xlim=(0, 1))
    axes.set_ylim(0, max(0.01, 1.3 * max(curve.risk)))
    axes.legend(loc="upper left")
    as_percent(axes)


@chart("A map of the queries, drawn by uncertainty", (4.2, 3.3))
def _map(axes: Axes, drawn: QueryMap) -> None:
    uncertainty = drawn.uncertainty
    places = drawn.places
    wrong = drawn.wrong
    order = np.argsort(uncertainty)
    ranks = np.searchsorted(np.sort(uncertainty), uncertainty) / len(uncertainty)
    x, y = places.T
    look = {"cmap": "viridis_r", "vmin": 0, "vmax": 1, "linewidths": 0, "rasterized": True}
    dots = axes.scatter(x[order], y[order], s=5 + 30 * ranks[order] ** 4, c=ranks[order], alpha=0.8, **look)  # type: ignore[arg-type]
    axes.scatter(
        x[wrong], y[wrong], s=9, marker="x", color="#e5381d", linewidths=0.7, rasterized=True, label="wrong match"
    )
    axes.legend(loc="upper left", bbox_to_anchor=(0, 0), borderpad=0, handletextpad=0, labelcolor=INK)
    axes.set_axis_off()
    bar = axes.figure.colorbar(dots, ax=axes, shrink=0.7, ticks=[0, 1])
    bar.set_ticklabels(["sure", "doubtful"])
    bar.ax.set_frame_on(False)
