"""An audit on one screen."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from deadreckon.assessment import AuditRecord, Judgement
from deadreckon.report import _audit_words as words
from deadreckon.report._audit_notes import decision_rule, notes_of
from deadreckon.report._figures import ends, figure, subject
from deadreckon.report._format import p_value
from deadreckon.report._terminal import LEVEL_STYLES, facts, table, text
from deadreckon.report.checks import evidence_of
from deadreckon.report.verdict import BLIND_SPOT, changes, verdict_of, worries

MOST_NOTES = 4
MOST_CHECKS = 5
ALSO = ("balanced_accuracy", "auroc", "nll", "ece", "aurc", "rmse", "macro_f1", "exact_match", "iou")


def summary(record: AuditRecord) -> RenderableType:
    assessment = record.assessment
    verdict = verdict_of(assessment)
    headers = ["", f"Reference, {record.reference.rows:,} rows", "90% range"]
    if assessment.target is not None:
        headers[2:] = [f"New data, {record.target_rows:,} rows", "90% range", "", ""]
    rows = [[subject(j.metric, assessment.objective), *_figures(record, j)] for j in assessment.judgements]
    lines = [(heading, line) for heading, line in _facts(record) if line and line != verdict.headline]
    lines += [("" if at else "Next", step) for at, step in enumerate(verdict.next_steps)]
    return Group(
        Text.assemble((verdict.level.upper(), LEVEL_STYLES[verdict.level]), "  ", text(verdict.headline, "bold")),
        "",
        table(headers, rows, left=(0, 4, 5)),
        "",
        facts(lines),
    )


def _figures(record: AuditRecord, judgement: Judgement) -> list[object]:
    is_share = judgement.metric.is_share
    current = [text(figure(judgement.current.value, is_share), "bold"), ends(judgement.current, is_share)]
    if record.assessment.target is None:
        return [*current]
    level = text(judgement.level, LEVEL_STYLES[judgement.level])
    return [figure(judgement.reference.value, is_share), *current, judgement.basis, level]


def _facts(record: AuditRecord) -> Iterator[tuple[str, str]]:
    assessment = record.assessment
    diagnosis = record.assessment.diagnosis
    yield from (("Check", evidence_of(check)) for check in assessment.checks[:MOST_CHECKS])
    if len(assessment.checks) > MOST_CHECKS:
        yield "", f"The page and the JSON have {len(assessment.checks) - MOST_CHECKS} more failed checks."
    yield from (("Why", worry) for worry in worries(assessment))
    if diagnosis is None:
        titles = words.metric_titles(record.baseline.whole.task)
        shown = [name for name in ALSO if name in record.reference.values and name not in assessment.objective.metrics]
        yield "Also", ", ".join(f"{titles[n][0]} {figure(record.reference[n].value, titles[n][1])}" for n in shown)
    else:
        p = p_value(diagnosis.p_value)
        yield "Shift", f"{diagnosis.kind} (p {p if p[0] == '<' else '= ' + p}). {' '.join(changes(assessment))}"
        if diagnosis.kind == "label":
            yield "Classes", words.class_changes(record)
    yield "Classes", words.about_fallen_classes(record)
    yield "Thresholds", words.about_label_thresholds(record)
    yield "Flags", words.about_flags(record)
    yield "Prompts", words.about_prompts(record)
    yield "Signals", words.about_signals(record)
    yield "Decisions", f"{decision_rule(assessment.objective)} {words.in_rows(record)}".strip()
    if record.thresholds is not None:
        harmed = {judgement.metric.name for judgement in assessment.judgements if judgement.level == "alarm"}
        for goal in record.thresholds.goals:
            if goal.given or goal.metric in harmed:
                yield "Threshold", words.goal_sentence(goal, record.thresholds.basis == "estimated")
    if assessment.sample is not None:
        yield "Labels", f"{len(assessment.sample.rows):,} drawn labels. {words.labels_needed(record)}"
    elif diagnosis is not None and assessment.headline.basis == "estimated":
        yield "Limit", BLIND_SPOT
    notes = notes_of(record)
    yield from (("Note", note) for note in notes[:MOST_NOTES])
    if len(notes) > MOST_NOTES:
        yield "", f"The page and the JSON have {len(notes) - MOST_NOTES} more."
