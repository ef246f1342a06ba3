"""An audit's page."""

from deadreckon.assessment import AuditRecord, Pictures
from deadreckon.report import _audit_charts as charts
from deadreckon.report import _audit_tables as tables
from deadreckon.report import _audit_words as words
from deadreckon.report import _figures as figures
from deadreckon.report import _set_views as sets
from deadreckon.report._audit_notes import decision_rule, notes_of, skipped_of
from deadreckon.report._forecast_chart import over_time
from deadreckon.report._page import render, with_code
from deadreckon.report.verdict import BLIND_SPOT, changes, verdict_of, worries


def page(record: AuditRecord, pictures: Pictures) -> str:
    assessment = record.assessment
    verdict = verdict_of(assessment)
    return render(
        "audit.html",
        record=record,
        assessment=assessment,
        reference=record.baseline.whole,
        pictures=pictures,
        verdict=verdict,
        worries=[worry for worry in worries(assessment) if worry != verdict.headline],
        changes=list(changes(assessment)),
        steps=[with_code(step) for step in verdict.next_steps],
        decision_rule=decision_rule(assessment.objective),
        notes=notes_of(record),
        skipped=skipped_of(record),
        blind_spot=BLIND_SPOT,
        charts=charts,
        figures=figures,
        over_time=over_time,
        sets=sets,
        tables=tables,
        words=words,
    )
