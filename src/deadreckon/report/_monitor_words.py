"""What a timeline's page and its terminal summary share."""

import math
from collections.abc import Sequence

from deadreckon.metrics import Metric, metric_named
from deadreckon.report._figures import figure
from deadreckon.report._format import percent, short, span
from deadreckon.report.checks import TITLES
from deadreckon.results.monitoring import JudgedMetric, Monitoring, Window

LENGTHS = {"year": 4, "quarter": 7, "month": 7, "week": 10, "day": 10}
MOST_METRICS = 3
LEGEND = "A figure with ~ is estimated without labels."


def metrics(result: Monitoring) -> list[type[Metric]]:
    return [metric_named(name, result.task) for name in result.objective["metrics"]]


def name(result: Monitoring, at: int) -> str:
    start = result.windows[at].start
    return f"window {at + 1}" if start is None else start[: LENGTHS.get(result.every or "", 16)].replace("T", " ")


def level(window: Window) -> str:
    return window.verdict.level if window.verdict else "empty"


def positions(result: Monitoring, *levels: str) -> list[int]:
    return [at for at, window in enumerate(result.windows) if level(window) in levels]


def overall(result: Monitoring) -> tuple[str, str]:
    """The worst level, and a sentence on it."""
    audited = positions(result, "ok", "caution", "alarm")
    for worst, verb in (("alarm", "raised an alarm"), ("caution", "needed caution")):
        if found := positions(result, worst):
            which = f": {name(result, found[0])}" if len(found) == 1 else f", starting with {name(result, found[0])}"
            latest = level(result.windows[audited[-1]])
            now = {"ok": "is ok", "caution": "needs caution", "alarm": "is in alarm"}[latest]
            return worst, f"{len(found):,} of {len(audited):,} windows {verb}{which}. The latest {now}."
    return "ok", f"No sign of harm in {len(audited):,} window{'' if len(audited) == 1 else 's'}."


def notable(result: Monitoring, most: int) -> list[int]:
    """The latest window, the worst ones and the first with a shift, in order of time."""
    windows = result.windows
    onset = next((at for at, window in enumerate(windows) if window.shift and window.shift.detected), None)

    def rank(at: int) -> tuple[bool, int, bool, int]:
        shifted = at == onset
        return at == len(windows) - 1, ("empty", "ok", "caution", "alarm").index(level(windows[at])), shifted, at

    return sorted(sorted(range(len(windows)), key=rank)[-most:])


def moved(window: Window, detail: bool) -> str:
    if not window.shift:
        return ""
    if checks := window.checks:
        if detail:
            return " ".join(check.evidence for check in checks[:3])
        return f"{short(checks[0].column)}: {TITLES[checks[0].problem].lower()}"
    classes = [
        f"class {short(c['class'])} from {percent(c['reference'], 0)} to {percent(c['target'], 0)}"
        for c in window.shift.priors
    ]
    if len(classes) == 2:  # One mirrors the other, so only the rarer is named.
        classes = classes[:1] if window.shift.priors[0]["reference"] < 0.5 else classes[1:]
    features = [f"{short(f.name)} ({short(f.change, 60)})" if detail else short(f.name) for f in window.shift.features]
    return ", ".join((classes or features)[: 3 if detail or features else 1])


def headers(result: Monitoring, detail: bool) -> list[str]:
    """The terminal has room for three metrics."""
    titles = [metric.title for metric in metrics(result)][: None if detail else MOST_METRICS]
    return ["Window", "Rows", "Verdict", *titles, "Shift", "What moved"]


def left_aligned(result: Monitoring, detail: bool) -> tuple[int, ...]:
    count = len(headers(result, detail))
    return 0, 2, count - 2, count - 1


def rows(result: Monitoring, chosen: Sequence[int], detail: bool) -> list[list[object]]:
    table: list[list[object]] = []
    for at in chosen:
        window = result.windows[at]
        shown = metrics(result)[: None if detail else MOST_METRICS]
        figures = [current(window, metric, len(shown) == 1) for metric in shown]
        kind = window.shift.kind if window.shift else ""
        table.append([name(result, at), f"{window.rows:,}", level(window), *figures, kind, moved(window, detail)])
    return table


def judged(window: Window, metric: type[Metric]) -> JudgedMetric | None:
    return next((entry for entry in window.metrics if entry.name == metric.name), None)


def current(window: Window, metric: type[Metric], with_range: bool) -> str:
    """The figure that the verdict rests on. An estimate is marked with a tilde."""
    if (entry := judged(window, metric)) is None:
        return ""
    if math.isnan(entry.current.value):
        return "n/a"
    value = ("~" if entry.basis == "estimated" else "") + figure(entry.current.value, metric.is_share)
    return f"{value} ({span(entry.current, metric.is_share)})" if with_range else value
