"""An assessment in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass

from deadreckon.assessment import Assessment, Finding, Judgement, Level
from deadreckon.outputs import TASKS
from deadreckon.report._figures import figure, ranged, subject
from deadreckon.report._format import percent, short
from deadreckon.report.checks import evidence_of
from deadreckon.shift import Diagnosis

MEANINGS = {
    "none": "No change was detected in the data.",
    "label": "The mix of classes changed, while each class looks as it did.",
    "covariate": "The inputs look different from the reference's, beyond any change in the mix of classes.",
    "novel": "Most rows look familiar, but some are unlike any reference row, as rows of a new class would be.",
    "mixed": "The inputs look different from the reference's, and the mix of classes seems to have changed too.",
}
BLIND_SPOT = "A change in what the labels mean, with the inputs unchanged, cannot be seen without labels."
CONTRADICTED = (
    "The labels contradict the label-free estimate, so believe the labels. What they mean may have changed, "
    "or the shift is one that the estimators cannot see."
)
MOST_CHECKS = 3
NO_ACTION = "No action is needed."
MORE_ROWS = "Gather more rows, or more labels, and audit again."
LABEL = "Label {} rows to check this estimate: `deadreckon label`, then `deadreckon audit --labels`."
LABEL_MORE = "Label more rows to narrow the interval: `deadreckon label --labels`."
SPOT_CHECK = "Label a few rows now and then, since only labels show a change in what they mean."
GUARD = "Act only on the predictions that a guard accepts: `deadreckon guard fit --target`."
LOOK_AT_FLAGS = "Look at the flagged rows. If they are normal after all, add such rows to the reference."
SCREEN = "Screen each new row as it comes: `deadreckon guard fit --coverage 0.99`."
CHECK_NAMES = "Check that the labels and the score columns name the same classes."
PIPELINE = "Check the data pipeline for a fault. "
CHECK_PIPELINE = PIPELINE + "If the change is real, retrain."
ADAPT = PIPELINE + "If the change is real, try `deadreckon adapt`, or retrain."
NEW_THRESHOLD = "Move the threshold to suit the new mix of classes: `deadreckon audit --want precision=0.5` finds one."
REMEDIES = {
    "none": "Check how the labels are defined and collected, since the inputs show no change.",
    "label": "Correct the probabilities for the new mix of classes: `deadreckon adapt`.",
    "novel": "Look at the unfamiliar rows. If they are a new class, label some and add it to the model.",
    "covariate": ADAPT,
    "mixed": ADAPT,
}
HOW = {"estimated": "is estimated at", "sampled": "from the labelled sample is", "measured": "is measured at"}


@dataclass(frozen=True)
class Verdict:
    level: Level
    headline: str
    reasons: tuple[str, ...]
    next_steps: tuple[str, ...]


def verdict_of(assessment: Assessment) -> Verdict:
    if assessment.diagnosis is None:
        return _on_reference(assessment)
    deciding = assessment.deciding
    diagnosis = assessment.diagnosis
    headline = _headline(assessment, deciding)
    reasons = list(_reasons(assessment))
    steps = list(_steps(assessment, deciding, diagnosis))
    if deciding.early_labels != "ok":
        reasons.insert(0, headline)
    for position, finding in enumerate(assessment.findings):
        worry, step = _finding(finding)
        if position == 0 and (deciding.level == "ok" or (deciding.level == "caution" and finding.kind != "lost_class")):
            headline = worry
            steps = [step]
        else:
            reasons.append(worry)
    if assessment.checks:
        return _with_checks(assessment, headline, reasons, steps)
    return Verdict(assessment.level, headline, tuple(reasons), tuple(steps))


def _with_checks(assessment: Assessment, headline: str, reasons: list[str], steps: list[str]) -> Verdict:
    """A failed check comes first, since it is a fact and often the cause."""
    facts = [evidence_of(check) for check in assessment.checks[:MOST_CHECKS]]
    if (more := len(assessment.checks) - MOST_CHECKS) > 0:
        facts.append(f"{more} more data {'check' if more == 1 else 'checks'} failed.")
    first = assessment.checks[0]
    step = f"Find out why column {short(first.column, 60)} changed. If it is a fault, fix it and audit again."
    if not first.of_feature:
        step = "Check the job that scores and logs these rows."
    moot = (NO_ACTION, SPOT_CHECK, MORE_ROWS, REMEDIES["none"])
    steps = [step, *(other.removeprefix(PIPELINE) for other in steps if other not in moot)]
    if assessment.deciding.level == "alarm" and first.problem != "stuck_score":
        cause = f"Column {short(first.column)} failed a data check." if first.of_feature else facts[0]
        return Verdict(assessment.level, f"{cause} {headline}", (*facts, *reasons), tuple(steps))
    return Verdict(assessment.level, facts[0], (*facts[1:], *reasons), tuple(steps))


def meaning_of(diagnosis: Diagnosis) -> str:
    """The kind of shift in a sentence. A model without classes has no mix of them to speak of."""
    if diagnosis.detected and diagnosis.priors is None:
        return "The inputs look different."
    return MEANINGS[diagnosis.kind]


def _on_reference(assessment: Assessment) -> Verdict:
    facts = [
        f"{subject(judgement.metric, assessment.objective)} on the reference is "
        f"{ranged(judgement.current, judgement.metric.is_share)}."
        for judgement in assessment.judgements
    ]
    findings = [_finding(finding) for finding in assessment.findings]
    worries = [worry for worry, _ in findings]
    steps = [step for _, step in findings]
    steps.append("Add the model's outputs on new data, to see whether this still holds there.")
    headline = worries[0] if worries else "No problem was found on the reference."
    return Verdict(assessment.level, headline, (*facts, *worries[1:]), tuple(steps))


def _headline(assessment: Assessment, judgement: Judgement) -> str:
    assert assessment.diagnosis is not None
    changed = assessment.diagnosis.detected
    if judgement.early_labels != "ok":
        start = f"{assessment.labelled:,} of {assessment.rows:,} rows have labels, and they show harm"
        if judgement.early_labels == "alarm":
            return f"{start} even if every other row is right."
        return f"{start}, but they may not be typical."
    name = subject(judgement.metric, assessment.objective)
    if not TASKS[assessment.task].has_model and (
        judgement.level == "ok" or judgement.loss.value < judgement.tolerance / 2
    ):
        if judgement.level == "ok":
            return "There is no sign of many anomalies."
        return "The data changed, and anomalies cannot be ruled out." if changed else "There are too few rows to tell."
    if judgement.level == "alarm":
        return f"{name} {'has' if judgement.basis == 'measured' else 'has probably'} {_change(judgement)}."
    if judgement.level == "caution":
        if judgement.loss.value >= judgement.tolerance / 2:
            return f"{name} may have {_change(judgement)}."
        if changed:
            return "The data changed, and harm to the model cannot be ruled out."
        return "There are too few rows to rule out harm."
    if assessment.headline.basis == "measured":
        return "The model holds up on the new data."
    return "The data changed, but the model should hold up." if changed else "The model should hold up."


def _change(judgement: Judgement) -> str:
    loss = judgement.loss.value
    verb = "fallen" if judgement.current.value < judgement.reference.value else "grown"
    if not judgement.metric.is_share:
        return f"{verb} by about {loss:.0%}" if loss < 100 else f"{verb} a hundredfold or more"
    return f"{verb} by about {100 * loss:.{0 if loss >= 0.015 else 1}f} points"


def _reasons(assessment: Assessment) -> Iterator[str]:
    for judgement in assessment.judgements:
        name = subject(judgement.metric, assessment.objective)
        is_share = judgement.metric.is_share
        before = figure(judgement.reference.value, is_share)
        yield f"{name} {HOW[judgement.basis]} {ranged(judgement.current, is_share)}, against {before} on the reference."
    if any(judgement.contradicted for judgement in assessment.judgements):
        yield CONTRADICTED
    yield from changes(assessment)


def worries(assessment: Assessment) -> Iterator[str]:
    """What no metric's figure shows."""
    if any(judgement.contradicted for judgement in assessment.judgements):
        yield CONTRADICTED
    if assessment.deciding.early_labels != "ok":
        yield _headline(assessment, assessment.deciding)
    yield from (_finding(finding)[0] for finding in assessment.findings)


def changes(assessment: Assessment) -> Iterator[str]:
    if (diagnosis := assessment.diagnosis) is None:
        return
    yield "The shift tests found no change." if assessment.checks and not diagnosis.detected else meaning_of(diagnosis)
    if diagnosis.kind == "novel" and diagnosis.novel_share:
        yield f"About {percent(diagnosis.novel_share.value, 0)} of the rows are unfamiliar."
        if assessment.headline.basis == "estimated":
            yield "If those rows belong to known classes, expect the top of the range."
    if (
        diagnosis.detected
        and diagnosis.kind != "label"
        and (moved := [shift for shift in diagnosis.features if shift.p_value <= 0.05])
    ):
        yield f"The feature that moved most is {moved[0].name} ({moved[0].change})."


def _steps(assessment: Assessment, judgement: Judgement, diagnosis: Diagnosis) -> Iterator[str]:
    remedy = CHECK_PIPELINE if diagnosis.detected and diagnosis.priors is None else REMEDIES[diagnosis.kind]
    if not TASKS[assessment.task].has_model:
        remedy = LOOK_AT_FLAGS
    if judgement.level == "ok":
        yield NO_ACTION
        if diagnosis.kind == "label":
            yield remedy
        if judgement.basis == "estimated":
            yield SPOT_CHECK
        return
    if judgement.level == "caution" and not diagnosis.detected and judgement.early_labels == "ok":
        yield MORE_ROWS
        return
    if judgement.basis == "estimated" and judgement.early_labels != "alarm":
        yield LABEL.format(200 if assessment.objective.keeps_decisions else 50)
    elif judgement.basis == "sampled" and (judgement.level == "caution" or not judgement.beyond_chance):
        yield LABEL_MORE
    if assessment.objective.keeps_decisions and diagnosis.kind != "none":
        remedy = NEW_THRESHOLD if diagnosis.kind == "label" else CHECK_PIPELINE
    yield remedy
    yield GUARD if TASKS[assessment.task].has_model else SCREEN


def _finding(finding: Finding) -> tuple[str, str]:
    """The worry, and what to do about it."""
    match finding.kind:
        case "one_class":
            return (
                "The reference holds one class only, so it cannot show how the model does on others.",
                "Add labelled rows of the other classes to the reference.",
            )
        case "no_skill":
            return "Even on the reference, the model tells the classes apart no better than chance.", CHECK_NAMES
        case "lost_class":
            name = short(finding.subject)
            fell = "fell" if finding.measured else "has probably fallen"
            return (
                f"The recall of class {name} {fell} from {percent(finding.reference, 0)} on the reference to "
                f"{percent(finding.current, 0)}.",
                f"Look at rows of class {name}, since accuracy hides the loss.",
            )
        case "few_rows":
            return (
                f"{finding.reference:,} rows are too few to say how good the model is.",
                "Label more reference rows: a few hundred at least.",
            )
        case "beaten_by_commonest":
            worry = f"Always predicting the commonest class would be right as often: {percent(finding.reference)}."
            return worry, CHECK_NAMES
        case "miscalibrated":
            return (
                f"The model's confidence is off by {100 * (finding.reference or 0):.0f} points on average.",
                "Calibrate the probabilities before acting on them: `deadreckon guard fit`.",
            )
