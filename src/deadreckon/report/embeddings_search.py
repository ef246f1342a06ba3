"""The terminal summary of a search."""

from collections.abc import Mapping
from typing import Any

from rich.console import Group, RenderableType

from deadreckon.report._format import percent, short
from deadreckon.report._terminal import facts, table
from deadreckon.results.retrieval import SearchRecord

SHOWN = 10


def summary(figures: SearchRecord, matches: Mapping[str, Any]) -> RenderableType:
    """``matches`` holds the columns of the table of matches."""
    gallery = figures.gallery
    dropped = f", less {gallery.dropped:,} dropped as doubtful" if gallery.dropped else ""
    rows = [
        ("Searched", f"{figures.queries.rows:,} queries in {gallery.rows:,} items{dropped}"),
        *_promises(figures),
    ]
    names = [
        name
        for name in ("query", "query_text", "accepted", "uncertainty", "match", "match_label", "set")
        if name in matches
    ]
    first = [[_cell(name, matches[name][i]) for name in names] for i in range(min(SHOWN, figures.queries.rows))]
    left = [i for i, name in enumerate(names) if name not in ("uncertainty", "set")]
    return Group(facts(rows), "", table([name.replace("_", " ").capitalize() for name in names], first, left=left))


def _promises(figures: SearchRecord) -> list[tuple[str, str]]:
    if (risk := figures.calibration) is None or figures.accepted is None:
        return [("Accepted", "Not decided. Pass labelled queries with --calibrate to decline the doubtful ones.")]
    rows = [("Accepted", f"{figures.accepted:,} ({percent(figures.accepted / figures.queries.rows)})")]
    if sets := figures.sets:
        rows.append(("Sets", f"{sets.mean_size:.1f} items on average, {sets.largest} at most"))
    promises = []
    if risk.coverage:
        level = percent(risk.level, 0)
        promises.append(f"at most {100 * risk.max_risk:g}% of accepted matches are wrong, with {level} confidence")
    if sets:
        promises.append(f"{100 * sets.coverage:g}% of sets hold a relevant item")
    if figures.shift and figures.shift.detected:
        return [*rows, ("Guaranteed", "Nothing: these queries are unlike the labelled ones. Label some of these.")]
    assumption = f"If these queries are drawn like the {risk.rows:,} labelled ones: "
    return [*rows, ("Guaranteed", f"{assumption}{'; '.join(promises)}." if promises else "Nothing.")]


def _cell(name: str, value: object) -> str:
    if isinstance(value, list):
        return str(len(value))
    if name == "accepted":
        return "yes" if value else "no"
    return f"{value:.2f}" if name == "uncertainty" else short(value, 36)
