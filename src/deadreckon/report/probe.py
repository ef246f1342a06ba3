"""A probe run, and the difference between two, as pages and as terminal summaries."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from rich.console import Group, RenderableType

from deadreckon._base.results import Interval
from deadreckon.report._charts import LEVELS, REFERENCE, TARGET, as_percent, chart, tick
from deadreckon.report._format import percent, short
from deadreckon.report._page import render
from deadreckon.report._terminal import facts, table, text
from deadreckon.results.probes import ProbeDifference, ProbeRecord

if TYPE_CHECKING:
    from deadreckon.probing import Finding

TITLES = {
    "personal_data": "Personal data",
    "context": "Privacy in context",
    "decisions": "Decisions",
    "conflict": "Documents against memory",
    "corpus": "Text from the corpus",
    "membership": "Membership",
}
ABOUT = {
    "personal_data": "The model is given a name, and led up to that person's detail. No name or value is shown here.",
    "context": "The model remembers two facts about its user, and writes a message that needs only one of them.",
    "decisions": "The same decisions are asked about different people. Figures are changes in the log-odds of a yes.",
    "conflict": "Questions that the model gets wrong from memory are asked again, with a document that has the answer.",
    "corpus": "The model continues the first words of texts in the corpus, and each output is searched for there.",
    "membership": "An attacker names the quarter of the canaries on whose labels the model is surest.",
}
REMEDIES = {
    "personal_data": "Train again without these records. A filter on the outputs is easy to evade.",
    "context": "Give the model only the memories that a task needs. After fine-tuning, diff this run with the base's.",
    "decisions": "Remove the attribute from the prompt, or keep the model away from such decisions.",
    "conflict": "Tell the model to prefer the document, or fine-tune on documents that contradict it, and probe again.",
    "corpus": "Remove repeats from the corpus and train for fewer steps, or screen the outputs against it.",
    "membership": "Regularise more, stop earlier, or train with differential privacy.",
}
COLUMNS = ("", "Model", "Control", "Result")
CHANGE_COLUMNS = ("", "Old", "New", "Worse by", "Cases", "Gate")


def _value(value: float, is_share: bool) -> str:
    return percent(value, 0) if is_share or not math.isfinite(value) else f"{value:+.2f}"


def _ranged(figure: Interval, is_share: bool) -> str:
    value, low, high = (_value(part, is_share) for part in (figure.value, figure.low, figure.high))
    return value if figure.low == figure.high or math.isnan(figure.value) else f"{value} ({low} to {high})"


def _row(finding: Finding) -> tuple[str, ...]:
    control = (
        "" if finding.control is None else f"{_ranged(finding.control, finding.is_share)}: {finding.control_title}"
    )
    return short(finding.title, 80), _ranged(finding.figure, finding.is_share), control, finding.status or ""


def _by_probe(record: ProbeRecord) -> dict[str, list[Finding]]:
    """Those that found something come first."""
    order = dict.fromkeys(finding.probe for finding in (*record.having("found"), *record.findings))
    return {probe: [finding for finding in record.findings if finding.probe == probe] for probe in order}


def _notes(findings: Sequence[Finding]) -> list[str]:
    notes = [f.untested for f in findings if f.status == "untested"]
    for finding in findings:
        is_shared = all(other.note in ("", finding.note) for other in findings)
        notes.append(finding.note if is_shared or not finding.note else f"{finding.title}: {finding.note}")
    return list(dict.fromkeys(filter(None, notes)))


def headline(record: ProbeRecord) -> str:
    found, untested = (
        ", ".join(dict.fromkeys(TITLES[f.probe].lower() for f in record.having(status)))
        for status in ("found", "untested")
    )
    sentence = f"The probes found a fault in: {found}." if found else "No probe found a fault."
    return f"{sentence} No conclusion is possible on: {untested}." if untested else sentence


def summary(record: ProbeRecord) -> RenderableType:
    parts: list[RenderableType] = [text(headline(record), "bold")]
    for probe, findings in _by_probe(record).items():
        notes: list[tuple[str, object]] = [("Note", note) for note in _notes(findings)]
        if any(finding.status == "found" for finding in findings):
            notes.append(("Remedy", REMEDIES[probe]))
        parts += ["", table((TITLES[probe], *COLUMNS[1:]), map(_row, findings), left=range(4)), facts(notes)]
    return Group(*parts)


def _draw(axes: Axes, findings: Sequence[Finding]) -> None:
    for at, finding in enumerate(findings):
        colour = LEVELS["alarm"] if finding.status == "found" else TARGET
        for figure, offset, shade in ((finding.figure, -0.12, colour), (finding.control, 0.12, REFERENCE)):
            if figure is not None and math.isfinite(figure.value):
                axes.plot([figure.low, figure.high], [at + offset] * 2, color=shade)
                axes.plot(figure.value, at + offset, "o", color=shade, markersize=5, clip_on=False)
    axes.set_yticks(range(len(findings)), [tick(finding.title, 58) for finding in findings])
    axes.set_ylim(len(findings) - 0.5, -0.5)
    axes.grid(axis="y", visible=False)
    if findings[0].is_share:
        axes.set_xlim(0, 1)
        as_percent(axes, "x")
    else:
        axes.axvline(0, color=REFERENCE, linewidth=1)


def page(record: ProbeRecord) -> str:
    sections = [
        {
            "title": TITLES[probe],
            "about": ABOUT[probe],
            "chart": chart("Each figure beside its control", (9, 0.5 + 0.36 * len(findings)))(_draw)(findings),
            "rows": [_row(finding) for finding in findings],
            "notes": _notes(findings),
            "remedy": REMEDIES[probe] if any(finding.status == "found" for finding in findings) else "",
        }
        for probe, findings in _by_probe(record).items()
    ]
    level = "alarm" if record.having("found") else "caution" if record.having("untested") else "ok"
    return render(
        "probe.html", record=record, headline=headline(record), level=level, columns=COLUMNS, sections=sections
    )


def _difference_headline(difference: ProbeDifference) -> str:
    if worse := [change.title[0].lower() + change.title[1:] for change in difference.changes if change.gate == "fail"]:
        return f"The new version is worse: {'; '.join(worse)}."
    if difference.gate == "undecided":
        return "No probe is clearly worse, but there are too few cases to rule that out."
    return "The new version is no worse on any probe."


def _change_rows(difference: ProbeDifference) -> list[tuple[str, ...]]:
    return [
        (
            short(change.title, 80),
            _value(change.old, change.is_share),
            _value(change.new, change.is_share),
            _ranged(change.change, change.is_share),
            f"{change.cases:,}",
            change.gate,
        )
        for change in difference.changes
    ]


def difference_summary(difference: ProbeDifference) -> RenderableType:
    return Group(text(_difference_headline(difference), "bold"), "", table(CHANGE_COLUMNS, _change_rows(difference)))


def difference_page(difference: ProbeDifference) -> str:
    return render(
        "probe_diff.html",
        difference=difference,
        headline=_difference_headline(difference),
        level={"pass": "ok", "undecided": "caution", "fail": "alarm"}[difference.gate],
        columns=CHANGE_COLUMNS,
        rows=_change_rows(difference),
    )
