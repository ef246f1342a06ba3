"""A repair's page and summary."""

from rich.console import Group, RenderableType

from deadreckon._base.results import Interval
from deadreckon.report._format import percent, span
from deadreckon.report._terminal import facts, table, text
from deadreckon.results.repair import Change, RepairRecord

HEADERS = ("Group", "Rows", "Before", "After", "Gain in points")
IN_TERMINAL = 12
ON_PAGE = 100


def _points(gain: Interval) -> str:
    return f"{100 * gain.value:+.1f} ({100 * gain.low:+.1f} to {100 * gain.high:+.1f})"


def _move(before: Change, after: Change) -> str:
    return f"{percent(before.before.value, 0)} to {percent(after.after.value, 0)}"


def _worst(result: RepairRecord) -> tuple[Change, Change] | None:
    """None if the groups that go against their class are too small to be among those judged."""
    if result.worst_before is None or result.worst_after is None:
        return None
    if result.unusual and result.unusual.before.value < result.worst_before.before.value:
        return None
    return result.worst_before, result.worst_after


def _headline(result: RepairRecord) -> str:
    mix = f"the original mix from {_move(result.original_mix, result.original_mix)}"
    if worst := _worst(result):
        return (
            f"Accuracy on the worst {'group' if result.attributes else 'class'} goes from {_move(*worst)}, and on {mix}"
        )
    if result.unusual:
        return f"Accuracy on the rare groups goes from {_move(result.unusual, result.unusual)}, and on {mix}"
    return f"Accuracy goes on {mix}"


def _advice(result: RepairRecord) -> str:
    worst = _worst(result)
    aim = worst[0] if worst else result.unusual
    if aim is None or aim.gain.low <= 0 or (worst and worst[1].after.value <= worst[0].before.value):
        return "The held-out rows show no clear gain for the worst group. Keep the model as it is."
    if result.mirrors_decision:
        return (
            "The rare groups are nearly the same rows as the model's errors, so any other head would gain on them. "
            "Use the new head only if the examples of explain show a real attribute."
        )
    if result.original_mix.gain.value >= 0:
        return "The new head lost nothing on the original mix."
    return "Use the new head if the rare groups matter as much as the others, or will be commoner in new data."


def _facts(result: RepairRecord) -> list[tuple[str, str]]:
    rows = []
    if worst := _worst(result):
        rows.append(("Worst before", f"{worst[0].name}: {_points(worst[0].gain)} points."))
        rows.append(("Worst after", f"{worst[1].name}: {percent(worst[1].after.value)} ({span(worst[1].after)})."))
    if result.unusual:
        rows.append(("Rare groups", f"{_points(result.unusual.gain)} points, on {result.unusual.rows:,} rows."))
    mix = result.original_mix
    rows.append(("Original mix", f"{_points(mix.gain)} points, on {mix.rows:,} rows."))
    rows.append(("Method", f"{result.method.name}: {result.method.summary}"))
    basis = "Each reference row was judged by a head that was tuned and fitted without it."
    if result.inferred:
        basis += " The groups are inferred, so the attribute's true groups can fare differently."
    return [*rows, ("Basis", basis)]


def _group_rows(result: RepairRecord, most: int) -> list[tuple[str, ...]]:
    shown = sorted(result.groups, key=lambda group: group.before.high)[:most]
    return [(g.name, f"{g.rows:,}", percent(g.before.value), percent(g.after.value), _points(g.gain)) for g in shown]


def summary(result: RepairRecord) -> RenderableType:
    groups = table(HEADERS, _group_rows(result, IN_TERMINAL))
    return Group(text(_headline(result), "bold"), text(_advice(result)), "", facts(_facts(result)), "", groups)


def page(result: RepairRecord) -> str:
    from deadreckon.report._page import render

    words = {"headline": _headline(result), "advice": _advice(result), "facts": _facts(result)}
    return render("repair.html", result=result, headers=HEADERS, groups=_group_rows(result, ON_PAGE), **words)
