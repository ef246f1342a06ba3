"""A condensed benchmark's page and summary."""

import math
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np
from rich.console import Group, RenderableType

from deadreckon.report._format import percent, span
from deadreckon.report._terminal import facts, table, text
from deadreckon.results.condensation import Condensation, NewModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FLAGS = {
    "other_answer": "the models agree on another answer: check the label",
    "reversed": "weaker models pass more often: check the answer key",
    "all_fail": "every model fails: too hard, or the answer key is wrong",
    "all_pass": "every model passes",
    "weak": "passing says little about the full score",
}


def _points(share: float | None) -> str:
    return "n/a" if share is None else f"{100 * share:.1f} points"


def _headline(result: Condensation) -> str:
    return f"{len(result.chosen)} of {result.items:,} items predict the score to about {_points(result.error)}"


def _finding(result: Condensation) -> str:
    ranged = (
        f"9 in 10 were within {_points(result.margin)}." if math.isfinite(result.margin) else "A range needs 9 models."
    )
    lost = " Here random items do as well: use those." if result.error >= result.random_error > 0 else ""
    return (
        f"That is the mean error on {len(result.models)} models, while left out of the choice and the fit. {ranged} "
        f"The average over as many random items errs by {_points(result.random_error)}.{lost}"
    )


def _caution(model: NewModel) -> str:
    if model.among_known:
        return "It is among the known models, so this is no test."
    return "At the edge of the known models, so the range is open: run all items." if model.beyond_known else ""


def _new_rows(result: Condensation) -> list[tuple[str, ...]]:
    return [(m.model, percent(m.score.value), span(m.score), _caution(m)) for m in result.new]


def _flag_counts(result: Condensation) -> list[tuple[int, str]]:
    counts = Counter(row.flag for row in result.flagged)
    return [(counts[flag], meaning) for flag, meaning in FLAGS.items() if counts[flag]]


def summary(result: Condensation) -> RenderableType:
    rows = [("Error", _finding(result)), ("Items", ", ".join(row.item for row in result.chosen))]
    rows += [
        ("" if at else "Flagged", f"{count:,}: {meaning}") for at, (count, meaning) in enumerate(_flag_counts(result))
    ]
    if result.new:
        last: RenderableType = table(("New model", "Estimated score", "90% range", ""), _new_rows(result), left=(0, 3))
    else:
        last = text("Run a new model on these items, then repeat this command with --new FILE.")
    return Group(text(_headline(result), "bold"), "", facts(rows), "", last)


def page(result: Condensation) -> str:
    from deadreckon.report._charts import REFERENCE, TARGET, as_percent, chart
    from deadreckon.report._page import render

    @chart("Each known model's predicted score against its true score")
    def predictions(axes: "Axes") -> None:
        true, predicted = ([getattr(model, key) for model in result.models] for key in ("score", "held_out"))
        ends = [min(true), max(true)]
        margin = result.margin if math.isfinite(result.margin) else 0
        axes.fill_between(ends, [e - margin for e in ends], [e + margin for e in ends], color=TARGET, alpha=0.1, lw=0)
        axes.plot(ends, ends, color=REFERENCE, linewidth=1)
        axes.scatter(true, predicted, s=14, color=TARGET, rasterized=len(true) > 500)
        axes.set(xlabel="Score on all items", ylabel="Predicted from the chosen items")
        as_percent(axes)

    @chart("Each item's mean score against its discrimination")
    def items(axes: "Axes") -> None:
        for key, colour in (("flagged", REFERENCE), ("chosen", TARGET)):
            x, y = (
                [np.nan_to_num(getattr(row, field)) for row in getattr(result, key)]
                for field in ("mean", "discrimination")
            )
            axes.scatter(x, y, s=14, color=colour, label=key, rasterized=len(x) > 500)
        axes.set(xlabel="Mean score over models", ylabel="Correlation with the other items")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
        as_percent(axes, "x")

    return render(
        "condense.html",
        result=result,
        headline=_headline(result),
        finding=_finding(result),
        points=_points,
        new=_new_rows(result),
        counts=_flag_counts(result),
        flags=FLAGS,
        suspects=[row for flag in list(FLAGS)[:3] for row in result.flagged if row.flag == flag][:20],
        predictions=predictions(),
        items=items(),
    )
