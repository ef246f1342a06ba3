"""One window in full, and each feature and group over time. The small charts are plain SVG, so hundreds are cheap."""

import math
from collections.abc import Mapping

from markupsafe import Markup

from deadreckon.report import _monitor_words as words
from deadreckon.report._charts import REFERENCE, TARGET
from deadreckon.report._figures import figure, ranged
from deadreckon.report._format import percent, short
from deadreckon.results.monitoring import Monitoring, Window

Table = tuple[list[str], list[list[object]]]
WIDTH = 260
HEIGHT = 36
MARGIN = 4
MOST_CELLS = 100_000
MOST_LABELLED_POINTS = 60
LARGE_PSI = 0.25


def metrics_of(result: Monitoring, window: Window) -> Table:
    rows: list[list[object]] = []
    for metric in words.metrics(result):
        if (entry := words.judged(window, metric)) is not None:
            before = figure(entry.reference.value, metric.is_share)
            now = ranged(entry.current, metric.is_share)
            rows.append([metric.title, before, now, entry.basis, entry.level])
    return ["Metric", "Reference", "This window", "Basis", "Verdict"], rows


def largest_psi(window: Window) -> str:
    if window.shift is None or window.shift.psi is None:
        return ""
    named = [("the score", window.shift.psi.score), *list(window.shift.psi.features.items())[:5]]
    return "Population stability index: " + ", ".join(f"{short(name)} {value:.2f}" for name, value in named) + "."


def by_feature(result: Monitoring) -> tuple[Table, int]:
    """The features that moved most come first. The number is of those that a page has no room for."""
    scores: dict[int, float] = {}
    features: dict[str, dict[int, float]] = {}
    for at, window in enumerate(result.windows):
        if window.shift is not None and window.shift.psi is not None:
            scores[at] = window.shift.psi.score
            for name, value in window.shift.psi.features.items():
                features.setdefault(name, {})[at] = value
    shown = sorted(features.items(), key=lambda pair: -max(pair[1].values()))[: MOST_CELLS // len(result.windows)]
    rows: list[list[object]] = []
    for name, values in [("The model's score", scores), *shown] if scores else ():
        peak = max(values, key=values.__getitem__)
        line = _line(result, values, LARGE_PSI, floor=0)
        rows.append(
            [short(name, 40), line, f"{values[max(values)]:.2f}", f"{values[peak]:.2f}", words.name(result, peak)]
        )
    return (["Feature", "Window by window", "Latest", "Highest", "In"], rows), len(features) - len(shown)


def by_group(result: Monitoring) -> Table:
    metric = words.metrics(result)[0]
    found = {}
    values: dict[tuple[str, str], dict[int, float]] = {}
    for at, window in enumerate(result.windows):
        for group in window.groups:
            found[group.column, group.value] = at, group
            own = values.setdefault((group.column, group.value), {})
            if group.headline is not None and math.isfinite(group.headline.value):
                own[at] = group.headline.value
    every = [value for own in values.values() for value in own.values()]
    before = result.reference[metric.name]
    rows: list[list[object]] = [
        [
            f"{short(group.column)} = {short(group.value)}",
            _line(result, values[key], before, min(every, default=before), max(every, default=before)),
            words.name(result, at),
            percent(group.share),
            ranged(group.headline, metric.is_share),
            group.basis,
        ]
        for key, (at, group) in sorted(found.items())
    ]
    return ["Group", "Window by window", "Last seen", "Share of rows", metric.title, "Basis"], rows


def _line(result: Monitoring, values: Mapping[int, float], guide: float, floor: float, ceiling: float = 0) -> Markup:
    """A dashed line marks ``guide``."""
    if not values:
        return Markup()
    guide = guide if math.isfinite(guide) else floor
    low = min(floor, guide)
    high = max(ceiling, guide, *values.values())

    def x(at: int) -> float:
        return round(MARGIN + (WIDTH - 2 * MARGIN) * at / max(len(result.windows) - 1, 1), 1)

    def y(value: float) -> float:
        return round(HEIGHT - MARGIN - (HEIGHT - 2 * MARGIN) * (value - low) / (high - low or 1), 1)

    points = " ".join(f"{x(at)},{y(value)}" for at, value in values.items())
    parts = [
        Markup(f'<path d="M0 {y(guide)}H{WIDTH}" stroke="{REFERENCE}" stroke-dasharray="3 3"/>'),
        Markup(f'<polyline points="{points}" fill="none" stroke="{TARGET}" stroke-width="1.5"/>'),
    ]
    if len(values) <= MOST_LABELLED_POINTS:
        dot = Markup('<circle cx="{}" cy="{}" r="2.5" fill="{}"><title>{}: {:.3g}</title></circle>')
        parts += [dot.format(x(at), y(value), TARGET, words.name(result, at), value) for at, value in values.items()]
    return Markup('<svg width="{}" height="{}" role="img" style="display:block">{}</svg>').format(
        WIDTH, HEIGHT, Markup().join(parts)
    )
