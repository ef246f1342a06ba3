"""A verdict in a few lines: as a record, as Markdown and as a chat message."""

import html
import math
import re
from collections.abc import Iterable

from deadreckon._base.text import printable
from deadreckon.assessment import AuditRecord
from deadreckon.metrics import metric_named
from deadreckon.report import _monitor_words as words
from deadreckon.report._figures import ends, figure
from deadreckon.report.audit_json import judgement_json
from deadreckon.report.outcomes import outcome_notes
from deadreckon.report.verdict import verdict_of
from deadreckon.results.briefing import BriefFigure, Briefing
from deadreckon.results.monitoring import LEVELS, JudgedMetric, Monitoring
from deadreckon.shift import Stability

MOST_REASONS = 6


def of_audit(record: AuditRecord) -> Briefing:
    verdict = verdict_of(record.assessment)
    reference = record.baseline.whole
    target = record.assessment.target
    metrics = [JudgedMetric(**judgement_json(judgement)) for judgement in record.assessment.judgements]
    numbers = _numbers(verdict.level, metrics, record.stability) | {"rows": record.target_rows}
    return Briefing(
        command="audit",
        subject=(reference.source or "the reference") if target is None else (target.source or "the new data"),
        level=verdict.level,
        headline=verdict.headline,
        figures=_figures(metrics, reference.task),
        reasons=(*_other(verdict.reasons, verdict.headline), *outcome_notes(record.outcomes)),
        next_steps=verdict.next_steps,
        series={name: {0: value} for name, value in numbers.items()},
    )


def of_monitor(result: Monitoring) -> Briefing:
    series: dict[str, dict[int, float]] = {}
    for at, window in enumerate(result.windows):
        if window.verdict is not None and window.shift is not None:
            numbers = _numbers(window.verdict.level, window.metrics, window.shift.psi) | {"rows": window.rows}
            for name, value in numbers.items():
                series.setdefault(name, {})[at] = value
    deciding = result.windows[result.deciding]
    assert deciding.verdict is not None
    reasons = _other(deciding.verdict.reasons, deciding.verdict.headline)
    return Briefing(
        command="monitor",
        subject=result.stream.source or "the stream",
        level=result.level,
        headline=f"In {words.name(result, result.deciding)}: {deciding.verdict.headline}",
        figures=_figures(deciding.metrics, result.task),
        reasons=(*reasons, words.overall(result)[1], *outcome_notes(result.outcomes)),
        next_steps=deciding.verdict.next_steps,
        series=series,
    )


def _other(reasons: Iterable[str], headline: str) -> list[str]:
    return [reason for reason in reasons if reason != headline][:MOST_REASONS]


def _figures(metrics: Iterable[JudgedMetric], task: str) -> tuple[BriefFigure, ...]:
    figures = []
    for judged in metrics:
        kind = metric_named(judged.name, task)
        before = judged.reference.value
        figures.append(
            BriefFigure(judged.name, kind.title, kind.is_share, before, judged.current, judged.basis, judged.level)
        )
    return tuple(figures)


def _numbers(level: str, metrics: Iterable[JudgedMetric], stability: Stability | None) -> dict[str, float]:
    """A figure's name has its basis, so that no chart joins an estimate to a measurement."""
    numbers: dict[str, float] = {"verdict": LEVELS.index(level)}
    for metric in metrics:
        name = f"{metric.basis}_{metric.name}"
        now = metric.current
        numbers |= {name: now.value, f"{name}_low": now.low, f"{name}_high": now.high}
        numbers[f"reference_{metric.name}"] = metric.reference.value
    if stability is not None:
        numbers["psi_score"] = stability.score
    return {name: value for name, value in numbers.items() if math.isfinite(value)}


def markdown(briefing: Briefing) -> str:
    lines = [f"### {briefing.level.upper()}: {_literal(briefing.headline)}", ""]
    lines += [f"deadreckon {briefing.command} of {_literal(briefing.subject)}", ""]
    if briefing.figures:
        lines += ["| Metric | Reference | Now | 90% range | Basis | Verdict |", "|---|--:|--:|--:|---|---|"]
        for row in briefing.figures:
            values = figure(row.reference, row.is_share), figure(row.current.value, row.is_share)
            cells = row.title, *values, ends(row.current, row.is_share), row.basis, row.level
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    lines += [f"- {_literal(reason)}" for reason in _beyond_figures(briefing)]
    if briefing.next_steps:
        lines += ["", "**What to do next**", ""]
        lines += [f"1. {_with_commands(step)}" for step in briefing.next_steps]
    return "\n".join(lines) + "\n"


def _beyond_figures(briefing: Briefing) -> list[str]:
    """The reasons, less those that only repeat a figure."""
    repeats = tuple(f"{row.title} is {row.basis} at " for row in briefing.figures)
    return [reason for reason in briefing.reasons if not (reason.startswith(repeats) and ". " not in reason)]


def _with_commands(step: str) -> str:
    parts = re.split(r"(`(?:deadreckon |--)[\w =.-]*`)", step)
    return "".join(part if at % 2 else _literal(part) for at, part in enumerate(parts))


def _literal(text: str) -> str:
    """A word joiner after @ and inside :// keeps a column's value from mentioning someone or becoming a link."""
    escaped = re.sub(r"([\\`*_\[\]|#~$])", r"\\\1", html.escape(printable(text), quote=False))
    return escaped.replace("@", "@&#8288;").replace("://", ":&#8288;//")


def chat_message(briefing: Briefing, before: str) -> str:
    """Slack asks for &, < and > to be escaped, which also keeps text from becoming a mention."""
    lines = [f"{briefing.level.upper()} (was {before}): deadreckon {briefing.command} of {briefing.subject}"]
    lines.append(briefing.headline)
    for row in briefing.figures:
        now = f"{figure(row.current.value, row.is_share)} ({ends(row.current, row.is_share)}), {row.basis}"
        lines.append(f"• {row.title}: {now}; {figure(row.reference, row.is_share)} on the reference")
    lines += [f"• {reason}" for reason in _beyond_figures(briefing)]
    return "\n".join(html.escape(printable(line), quote=False) for line in lines)
