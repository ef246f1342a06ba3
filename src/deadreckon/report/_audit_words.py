"""The names and sentences that an audit's page and its terminal summary share."""

from dataclasses import dataclass

import numpy as np

from deadreckon.assessment import AnomalyDetails, AnswerDetails, AuditRecord, ClassRow, Goal, SetDetails
from deadreckon.estimation import ESTIMATORS
from deadreckon.metrics import METRICS
from deadreckon.report._format import number, percent, short

OTHER_METRICS = {
    "brier": ("Brier score", False),
    "ece": ("Calibration error", True),
    "aurc": ("AURC", False),
    "augrc": ("AUGRC", False),
    "error_auroc": ("Error-detection AUROC", True),
    "fpr_at_95_tpr": ("False positive rate at 95% true positive rate", True),
}
"""Those that are reported but cannot be an objective, each with whether it is a share."""
OTHER_ESTIMATORS = {
    "answer_confidence": "The signals' mean chance of being right",
    "direct_loss": "Direct loss estimation",
    "own_spread": "The model's own spread",
    "second_opinion": "Raised by a second opinion",
}
TESTS = {
    "ks": "The model's outputs (Kolmogorov-Smirnov)",
    "chi_squared": "Predicted classes (chi-squared)",
    "mmd": "The inputs as a whole (MMD)",
    "domain": "A classifier of new against old rows",
    "features": "The most changed feature",
    "novelty": "Too many unfamiliar rows",
    "remainder": "The shift left after reweighting the classes",
}
KINDS = {"none": "None found", "label": "Label", "covariate": "Covariate", "novel": "Novel rows", "mixed": "Mixed"}
GOALS = {"precision": "a precision of {}", "recall": "a recall of {}", "flagged": "at most {} of rows flagged"}


@dataclass(frozen=True)
class ClassShare:
    name: str
    reference: float
    target: float


def metric_titles(task: str) -> dict[str, tuple[str, bool]]:
    """Each metric's title, and whether it is a share."""
    return {kind.name: (kind.title, kind.is_share) for kind in METRICS[task]} | OTHER_METRICS


def estimator_title(name: str) -> str:
    if name in ESTIMATORS:
        return ESTIMATORS[name]._title
    return OTHER_ESTIMATORS.get(name, name.replace("_", " ").capitalize())


def labels_needed(record: AuditRecord) -> str:
    is_share = record.assessment.headline.metric.is_share
    needs = [
        f"{labels:,} for ±{f'{100 * margin:.0f}' if is_share else number(margin)}"
        for margin, labels in record.labels_needed
    ]
    return f"Labels needed in all: about {', '.join(needs)}{' points' if is_share else ''}." if needs else ""


def moved_classes(record: AuditRecord, most: int) -> list[ClassShare]:
    """Those whose estimated share moved most."""
    diagnosis = record.assessment.diagnosis
    classes = record.baseline.whole.classes
    if diagnosis is None or diagnosis.priors is None:
        return []
    before = diagnosis.priors.reference
    after = diagnosis.priors.target
    if record.classes is not None and (
        record.classes.basis == "measured" or record.assessment.objective.keeps_decisions
    ):
        after = record.classes.confusion.sum(axis=1)[:-1]
    order = np.argsort(-np.abs(after - before), kind="stable")[:most]
    return [ClassShare(classes[at], float(before[at]), float(after[at])) for at in order]


def class_changes(record: AuditRecord) -> str:
    shares = moved_classes(record, 3)
    if len(shares) == 2:
        shares = [min(shares, key=lambda share: share.reference)]
    return " ".join(
        f"The share of class {short(share.name)} {'fell' if share.target < share.reference else 'rose'} from "
        f"{percent(share.reference)} to {'' if record.assessment.fully_labelled else 'about '}{percent(share.target)}."
        for share in shares
    )


def in_rows(record: AuditRecord) -> str:
    """The positive class's figures as counts."""
    objective = record.assessment.objective
    reference = record.baseline.whole
    classes = record.classes
    positive = objective.position(reference)
    if classes is None or positive is None or not objective.keeps_decisions or reference.weights is not None:
        return ""
    counts = classes.confusion * record.target_rows
    flagged = counts[:, positive].sum()
    found = counts[positive, positive]
    missed = counts[positive].sum() - found
    figures = {j.metric.name: j.current.value for j in record.assessment.judgements if j.basis != "estimated"}
    if classes.basis == "estimated" and figures:
        return ""  # The labels know better than this table does.
    about = "" if classes.basis == "measured" else "about "
    return (
        f"Of {record.target_rows:,} new rows, {flagged:,.0f} are flagged: {about}{found:,.0f} rightly and "
        f"{about}{flagged - found:,.0f} wrongly. "
        f"{(about + format(missed, ',.0f')).capitalize()} rows of that class are missed."
    )


def goal_title(goal: Goal) -> str:
    return GOALS[goal.metric].format(percent(goal.wanted))


def goal_sentence(goal: Goal, estimated: bool) -> str:
    if goal.point is None:
        return f"No threshold gives {goal_title(goal)}."
    point = goal.point
    return (
        f"For {goal_title(goal)}, use a threshold of {point.threshold:g}. It flags {percent(point.flagged)} of rows, "
        f"with {'an estimated' if estimated else 'a'} precision of {percent(point.precision)} and recall of "
        f"{percent(point.recall)}."
    )


def about_prompts(record: AuditRecord) -> str:
    """Empty but for a language model whose logs both have prompts."""
    if not isinstance(details := record.of_task, AnswerDetails) or details.prompts_changed is None:
        return ""
    return f"The prompts' words {'differ from' if details.prompts_changed else 'are like'} the reference's."


def about_signals(record: AuditRecord) -> str:
    """Empty but for a language model."""
    if not isinstance(details := record.of_task, AnswerDetails):
        return ""
    if not details.signals:
        return "There is no signal to go by. Log token probabilities, samples, the context or a judge's score."
    best = details.signals[0]
    return (
        f"On the reference, the signals together find wrong answers with an AUROC of {details.combined_auroc:.2f}, in "
        f"cross-validation. The best alone is {short(best.name, 40)}, with {best.auroc:.2f}."
    )


def weakest_classes(details: SetDetails) -> list[ClassRow]:
    """By the surest fall in F1, or without a target by the lowest F1."""

    def standing(row: ClassRow) -> float:
        before = row.reference["f1"]
        return float(np.nan_to_num(row.target["f1"].high - before.low if row.target else before.value, nan=np.inf))

    return sorted(details.by_class, key=standing)


def about_fallen_classes(record: AuditRecord) -> str:
    """Empty unless the F1 of some label or type fell beyond both ranges."""
    if not isinstance(details := record.of_task, SetDetails) or len(details.by_class) < 2:
        return ""
    about = "about " if details.by_class_basis == "estimated" else ""
    falls = [
        f"{short(row.name)} from {percent(row.reference['f1'].value, 0)} to {about}{percent(row.target['f1'].value, 0)}"
        for row in weakest_classes(details)[:3]
        if row.target and row.target["f1"].high < row.reference["f1"].low
    ]
    return f"F1 fell for {', '.join(falls)}." if falls else ""


def about_label_thresholds(record: AuditRecord) -> str:
    """Empty but for several labels a row."""
    if not isinstance(details := record.of_task, SetDetails) or (tuned := details.label_thresholds) is None:
        return ""
    micro, macro = (f"from {percent(tuned.now[name])} to {percent(tuned.held_out[name])}" for name in tuned.now)
    return f"On held-out reference rows, a threshold for each label moves micro F1 {micro}, and macro F1 {macro}."


def about_flags(record: AuditRecord) -> str:
    """Empty but for rows without a model."""
    if not isinstance(record.of_task, AnomalyDetails) or (found := record.of_task.anomalies) is None:
        return ""
    rate = percent(found.false_discoveries, 0)
    if not found.flagged:
        limit = (
            f" With so few normal rows, {found.fewest:,} would have to stand out together." if found.fewest > 1 else ""
        )
        return f"No row is flagged at a false discovery rate of {rate}.{limit}"
    causes = f" The commonest causes are {', '.join(map(short, list(found.causes)[:3]))}." if found.causes else ""
    return (
        f"{found.flagged:,} of {record.assessment.rows:,} rows are flagged. On average at most {rate} of such flags "
        f"are false, if normal rows have not drifted.{causes}"
    )
