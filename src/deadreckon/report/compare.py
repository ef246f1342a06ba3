"""A comparison's page."""

import math
from collections.abc import Iterator

from matplotlib.axes import Axes

from deadreckon._base.results import Interval
from deadreckon.report import compare_text as words
from deadreckon.report._charts import INK, REFERENCE, SERIES, TARGET, as_percent, chart, tick
from deadreckon.report._format import Json
from deadreckon.report._page import render
from deadreckon.results.comparison import ComparisonRecord, Ranking


def _bar(interval: Interval) -> list[list[float]]:
    value = interval.value
    return [[max(0, value - interval.low)], [0 if math.isinf(interval.high) else max(0, interval.high - value)]]


@chart("Each model on familiar rows against shifted rows")
def _familiar_against_shifted(axes: Axes, result: ComparisonRecord, task: str) -> None:
    on_familiar = words.values(result, task)
    on_shifted = words.values(result, f"shifted_{task}")
    points = []
    for at, model in enumerate(result.models):
        x = on_familiar[model].value
        y = on_shifted[model].value
        style: Json = {"color": SERIES[at % len(SERIES)], "marker": "osD^"[at // len(SERIES) % 4], "elinewidth": 0.8}
        points.append(axes.errorbar(x.value, y.value, _bar(y), _bar(x), linestyle="", **style)[0])
    axes.legend(points, [tick(model, 14) for model in result.models], loc="upper left", bbox_to_anchor=(1, 1))
    axes.set(xlabel=result.rankings[task].title, ylabel=result.rankings[f"shifted_{task}"].title)
    axes.locator_params(nbins=4)
    if task == "accuracy":
        as_percent(axes)


@chart("How far each model is behind the leader")
def _behind(axes: Axes, ranking: Ranking, points: bool) -> None:
    entries = ranking.entries[:12]
    unit = 100 if points else 1
    for at, entry in enumerate(entries):
        behind = Interval(*(unit * end for end in vars(entry.behind or Interval(0, 0, 0)).values()))
        colour = REFERENCE if words.is_clear(entry.behind) else TARGET
        axes.errorbar(behind.value, at, xerr=_bar(behind), color=colour, marker="o")
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.set_yticks(range(len(entries)), [tick(entry.model) for entry in entries])
    axes.set(ylim=(len(entries) - 0.5, -0.5), xlabel="Behind the leader, in points" if points else "Behind the leader")
    axes.locator_params(axis="x", nbins=5)


def _figures(result: ComparisonRecord) -> Iterator[tuple[str, str, str]]:
    task = words.main_task(result)
    rankings = result.rankings
    if len(result.models) < 2:
        return
    if f"shifted_{task}" in rankings:
        caption = "Each bar is one model's own range. Paired differences are tighter."
        yield "Familiar against shifted", _familiar_against_shifted(result, task), caption
    for name in (task, f"shifted_{task}", "shifted_nll" if "shifted_nll" in rankings else "nll"):
        if name in rankings:
            drawn = _behind(rankings[name], name.endswith("accuracy"))
            yield rankings[name].title, drawn, "Blue: the leader, and models too close to tell from it."


def _scores(result: ComparisonRecord) -> Json:
    """Every score of every model, by task, marked where it is not clearly behind the task's leader."""
    tasks = {task: ranking for task, ranking in result.rankings.items() if ranking.entries[0].score}
    cells: dict[tuple[str, str], dict[str, Json]] = {}
    for task, ranking in tasks.items():
        for entry in ranking.entries:
            cell = {"text": words.shown(task, entry.value.value), "close": not words.is_clear(entry.behind)}
            cells.setdefault((entry.model, entry.score or ""), {})[task] = cell | {"best": entry.behind is None}
    order = sorted(cells, key=lambda key: (result.models.index(key[0]), key[1]))
    return {"tasks": tasks, "rows": [(model, score.replace("_", " "), cells[model, score]) for model, score in order]}


def page(result: ComparisonRecord) -> str:
    return render("compare.html", result=result, words=words, figures=list(_figures(result)), scores=_scores(result))
