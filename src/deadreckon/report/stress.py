"""A stress test, as a page and as a terminal summary."""

from collections import defaultdict
from collections.abc import Sequence

from matplotlib.axes import Axes
from rich.console import Group, RenderableType

from deadreckon.paired import StressFindings, StressResult
from deadreckon.report._charts import LEVELS, REFERENCE, TARGET, as_percent, chart
from deadreckon.report._figures import ends, figure, ranged
from deadreckon.report._format import percent, short
from deadreckon.report._page import render, with_code
from deadreckon.report._paired_words import change_text, example_table, margin_text, signed
from deadreckon.report._terminal import facts, table, text

MOST_SHOWN = 12
REMEDIES = {
    "augmentation": "Train with this change as augmentation. `dr.perturbations` applies it to a batch.",
    "spelling": "Correct the spelling before the model, or train on mistyped copies from `dr.perturbations`.",
    "normalise_text": "Normalise case and punctuation in the same way in training and in service.",
    "length": "Check the length limits between the source and the model, or train on shortened copies.",
    "style_shift": "Shift the style back with `dr.nn.robustness.StyleShift`, or train with colour augmentation.",
    "crop_selection": "Choose the crop by content with `dr.nn.robustness.CropSelection`, or train on random crops.",
    "column": "Validate this column before the model, and train with it sometimes missing.",
    "category": "Give rare and unseen categories a shared level in training.",
    "class_mix": "Correct the priors once the mix is known: `deadreckon adapt` estimates it without labels.",
}


def ladders(found: StressFindings) -> list[list[StressResult]]:
    """Each perturbation's results: those that do harm first, and among those the largest loss first."""
    by_name: dict[str, list[StressResult]] = defaultdict(list)
    for result in found.results:
        by_name[result.perturbation].append(result)
    return sorted(
        by_name.values(), key=lambda ladder: (not _worst(ladder).worse, -_worst(ladder).changes[0].loss.value)
    )


def _worst(ladder: Sequence[StressResult]) -> StressResult:
    return max(ladder, key=lambda result: (result.worse, result.changes[0].loss.value))


def _failed(result: StressResult) -> str:
    change = next((change for change in result.changes if change.gate == "fail"), result.changes[0])
    return change_text(change) if change is result.changes[0] else f"{change.title} {change_text(change)}"


def headline(found: StressFindings) -> str:
    every = ladders(found)
    if not every:
        return "The model raised an error on every perturbation, so nothing was measured."
    if not found.breaking_points:
        return f"None of {len(every)} perturbations clearly hurts the model, on {found.rows:,} rows."
    worst = _worst(every[0])
    return (
        f"{len(found.breaking_points)} of {len(every)} perturbations hurt the model. The worst is "
        f"{short(worst.perturbation, 40)}: {_failed(worst)}."
    )


def audit_sentence(found: StressFindings) -> str:
    if found.rehearsal is None:
        return "There are too few rows to rehearse the audit."
    missed: dict[str, list[str]] = defaultdict(list)
    for result in found.results:
        if result.missed:
            missed[short(result.perturbation, 40)].append(str(result.strength))
    if not missed:
        return "An audit without labels would have flagged every loss that exceeds its tolerance."
    named = "; ".join(f"{name} at strength {', '.join(strengths)}" for name, strengths in missed.items())
    return f"An audit without labels would have missed these, so only labels will show them in service: {named}."


def _classes_hit(result: StressResult) -> str:
    return ", ".join(f"{short(loser.name)} {signed(-loser.rise, True)}" for loser in result.classes[:3])


def _overview(found: StressFindings) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for ladder in ladders(found)[: len(found.breaking_points)]:
        first = next(result for result in ladder if result.worse)
        worst = _worst(ladder)
        verdict = "missed" if any(result.missed for result in ladder) else worst.audit or ""
        breaking = f"{first.strength}: {first.setting}"
        rows.append((short(first.perturbation, 40), breaking, _failed(worst), _classes_hit(worst), verdict))
    return rows


OVERVIEW = ("Perturbation", "First hurts at", "At its worst", "Classes hit", "Audit")


def _errors(found: StressFindings) -> list[tuple[str, str]]:
    by_message: dict[str, list[str]] = defaultdict(list)
    for name, message in found.errors.items():
        by_message[message].append(name)
    return [(short(", ".join(names), 120), message) for message, names in by_message.items()]


def summary(found: StressFindings) -> RenderableType:
    rows: list[tuple[str, object]] = []
    if found.results:
        first = found.results[0].changes[0]
        rows.append(("Unchanged", f"{first.title} {ranged(found.clean, first.is_share)} on {found.rows:,} rows."))
    rows += [("Raises", f"{names}: {message}") for names, message in _errors(found)[:3]]
    parts: list[RenderableType] = [text(headline(found), "bold"), text("")]
    if found.breaking_points:
        parts += [table(OVERVIEW, _overview(found)[:MOST_SHOWN], left=range(5)), text("")]
        rows += [("Audit", audit_sentence(found)), ("Remedy", REMEDIES.get(ladders(found)[0][0].remedy, ""))]
    return Group(*parts, facts(rows))


@chart("The metric against the strength of the change", (4.2, 2.2))
def curve(axes: Axes, ladder: Sequence[StressResult], limits: tuple[float, float]) -> None:
    strengths = [result.strength for result in ladder]
    first = ladder[0].changes[0]
    axes.axhline(ladder[0].value, color=REFERENCE, linewidth=1, linestyle="--")
    axes.fill_between(strengths, [r.low for r in ladder], [r.high for r in ladder], color=TARGET, alpha=0.15, lw=0)
    axes.plot(strengths, [result.value for result in ladder], color=TARGET)
    colours = [LEVELS["alarm"] if result.worse else TARGET for result in ladder]
    axes.scatter(strengths, [result.value for result in ladder], color=colours, s=22, zorder=3)
    axes.set(xticks=strengths, xlabel="Strength", ylabel=first.title)
    if first.is_share:
        axes.set_ylim(*limits)
        as_percent(axes, "y")


def page(found: StressFindings) -> str:
    every = ladders(found)
    shown = [result for ladder in every[:MOST_SHOWN] for result in ladder if result.low <= result.high]
    limits = min((r.low for r in shown), default=0) - 0.01, max((r.high for r in shown), default=1) + 0.01
    curves = [
        (ladder[0].perturbation, curve(ladder, limits), f"At strength {ladder[-1].strength}: {ladder[-1].setting}.")
        for ladder in every[:MOST_SHOWN]
    ]
    failures = [
        (worst, with_code(REMEDIES.get(worst.remedy, "")), example_table(worst.examples, ("Before", "After")))
        for worst in map(_worst, every[: min(len(found.breaking_points), MOST_SHOWN)])
    ]
    everything = [
        (
            r.perturbation,
            r.strength,
            r.setting,
            figure(r.value, r.changes[0].is_share),
            _failed(r),
            percent(r.flipped),
            r.audit or "",
        )
        for ladder in every
        for r in ladder[1:]
    ]
    first = found.results[0].changes[0] if found.results else None
    is_share = first is not None and first.is_share
    missed = any(result.missed for result in found.results)
    return render(
        "stress.html",
        found=found,
        level="alarm" if missed else "caution" if found.breaking_points or found.errors else "ok",
        headline=headline(found),
        title=first.title if first else found.metric,
        clean=(figure(found.clean.value, is_share), ends(found.clean, is_share)),
        margin=margin_text(first) if first else "",
        missed=len({result.perturbation for result in found.results if result.missed}),
        audit=audit_sentence(found),
        overview=(OVERVIEW, _overview(found)),
        errors=_errors(found),
        curves=curves,
        failures=failures,
        everything=everything,
    )
