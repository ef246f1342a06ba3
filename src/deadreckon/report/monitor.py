"""A timeline's page."""

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from deadreckon.metrics import Metric
from deadreckon.report import _monitor_trends as trends
from deadreckon.report import _monitor_words as words
from deadreckon.report._audit_charts import ESTIMATED
from deadreckon.report._charts import LEVELS, REFERENCE, TARGET, as_percent, chart, tick
from deadreckon.report._figures import figure
from deadreckon.report._page import render, with_code
from deadreckon.results.monitoring import Monitoring

MOST_OPENED = 1_000
MOST_FEATURES = 8


def page(result: Monitoring) -> str:
    flagged = words.positions(result, "caution", "alarm")
    audited = words.positions(result, "ok", "caution", "alarm")
    worst = (words.positions(result, "alarm") or flagged or audited)[-1]
    verdict = result.windows[worst].verdict
    to_look_at = words.rows(result, flagged[-20:], detail=True)
    assert verdict is not None
    for row in to_look_at:
        row[2] = Markup('<span class="badge {0}">{0}</span>').format(row[2])
    effects: dict[str, dict[int, float]] = {}
    for at, window in enumerate(result.windows):
        for feature in window.shift.features if window.shift else ():
            effects.setdefault(feature.name, {})[at] = feature.effect
    strongest = dict(sorted(effects.items(), key=lambda pair: -max(pair[1].values()))[:MOST_FEATURES])
    return render(
        "monitor.html",
        result=result,
        words=words,
        show=figure,
        latest=audited[-1],
        worst=worst,
        steps=list(map(with_code, verdict.next_steps)),
        flagged=to_look_at,
        opened=words.notable(result, MOST_OPENED),
        trends=trends,
        timelines=[_timeline(result, metric) for metric in words.metrics(result)],
        features=_features(result, strongest) if strongest else None,
    )


@chart("Estimated and measured performance, window by window", (8.4, 2.7))
def _timeline(axes: Axes, result: Monitoring, metric: type[Metric]) -> None:
    windows = result.windows

    def series(key: str, end: str) -> list[float]:
        figures = [(getattr(window, key) or {}).get(metric.name) for window in windows]
        values = [getattr(interval, end, np.nan) for interval in figures]
        return [value if np.isfinite(value) else np.nan for value in values]

    x = np.arange(len(windows))
    dense = len(windows) > 200
    low = np.repeat(series("estimate", "low"), 2)
    high = np.repeat(series("estimate", "high"), 2)
    edges = np.repeat(x, 2) + np.tile([-0.5, 0.5], len(x))
    axes.fill_between(edges, low, high, color=ESTIMATED, alpha=0.16, linewidth=0, rasterized=dense)
    axes.plot(series("estimate", "value"), ".-", color=ESTIMATED, label="estimated, with its range", rasterized=dense)
    if not np.isnan(series("measured", "value")).all():
        axes.plot(
            series("measured", "value"),
            "o",
            color=TARGET,
            markersize=1 if dense else 3.5,
            label="measured",
            rasterized=dense,
        )
    if np.isfinite(before := result.reference[metric.name]):
        axes.axhline(before, color=REFERENCE, linestyle="--", linewidth=1.2, label="reference")
    for level in ("caution", "alarm"):
        if found := words.positions(result, level):
            spans = [(at - 0.5, 1.0) for at in found]
            place = axes.get_xaxis_transform()
            axes.broken_barh(
                spans, (0, 0.03), transform=place, color=LEVELS[level], linewidth=0, label=level, rasterized=dense
            )
    axes.set_ylabel(metric.title)
    axes.margins(y=0.1)
    axes.figure.legend(loc="outside upper right", ncols=5)
    _by_window(axes, result)
    if metric.is_share:
        as_percent(axes, "y")


@chart("How far each feature moved, window by window", (8.4, 2.2))
def _features(axes: Axes, result: Monitoring, effects: dict[str, dict[int, float]]) -> None:
    grid = [[row.get(at, np.nan) for at in range(len(result.windows))] for row in effects.values()]
    cells = axes.imshow(grid, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    axes.figure.colorbar(cells, format=lambda share, _: f"{share:.0%}", pad=0.01)
    axes.set_yticks(range(len(effects)), [tick(name, 14) for name in effects])
    axes.grid(visible=False)
    _by_window(axes, result)


def _by_window(axes: Axes, result: Monitoring) -> None:
    count = len(result.windows)
    ticks = [
        int(at) for at in MaxNLocator(6, integer=True, steps=[1, 2, 3, 6, 10]).tick_values(0, count) if 0 <= at < count
    ]
    axes.set_xticks(ticks, [words.name(result, at) for at in ticks])
    axes.set_xlim(-0.5, count - 0.5)
