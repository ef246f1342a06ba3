"""An online guard and its latest update, for the terminal."""

from rich.console import Group, RenderableType

from deadreckon.report._format import number, percent
from deadreckon.report._terminal import facts, text
from deadreckon.results.guarding import OnlineState, OnlineTally


def summary(state: OnlineState) -> RenderableType:
    ahead = ", ".join(map(str, state.horizons[:8])) + ("…" if len(state.horizons) > 8 else "")
    promise = f"In the long run, {100 * state.coverage:g}% of each series' outcomes lie in their intervals."
    rows: list[tuple[str, object]] = [
        ("Series", f"{state.series:,}. Steps ahead: {ahead}. Steps by which outcomes are late: {state.delay}."),
        ("Learned", f"{state.outcomes:,} outcomes, up to {state.latest}. Newer ones count from the next forecast."),
        ("Waiting", f"{state.waiting:,} forecasts have no outcome yet."),
        ("Coverage", text("") + text("Guaranteed: ", "bold green") + text(promise)),
        ("Assumes", "Outcomes keep arriving, and errors stay bounded. Any short stretch may be covered less."),
    ]
    return Group(text("Online guard for forecasts", "bold"), text(""), facts(rows))


def tally(result: OnlineTally) -> RenderableType:
    rows: list[tuple[str, object]] = [("Rows", f"{result.rows:,}"), ("Median width", number(result.median_width))]
    if result.coverage is not None:
        rows.append(("Coverage", f"{percent(result.coverage)}, measured on {result.labelled:,} outcomes"))
    if result.too_old:
        warning = f"{result.too_old:,} rows have no interval, since the guard has already learned from later outcomes."
        rows.append(("Warning", text(warning, "yellow")))
    rows.append(("Learned", f"{result.guard.outcomes:,} outcomes in all, up to {result.guard.latest}"))
    return facts(rows)
