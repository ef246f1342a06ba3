"""A guard in words and as JSON. Only thresholds from rows that are exchangeable with the new ones are guaranteed."""

import math
from collections.abc import Iterator
from typing import Any

from deadreckon._numerics.quantile import LEVEL, rows_needed
from deadreckon.conformal import rows_to_certify
from deadreckon.outputs import set_task_of
from deadreckon.results.guarding import GuardDescription, Promise, Remedy
from deadreckon.workflows.guard._fit_anomalies import AnomalyRule
from deadreckon.workflows.guard._fit_answers import AnswerRule
from deadreckon.workflows.guard._fit_sets import SetRule
from deadreckon.workflows.guard._rules import ByClassRule, ClassifierRule, RegressorRule, Stored

FEW_ROWS = 50
SIZES = {
    "classification": "set_size",
    "regression": "width",
    "multilabel": "labels",
    "masks": "image_share",
    "tokens": "entities",
}
REMEDIES = {
    "reference": "The thresholds come from the labelled reference.",
    "priors": "The probabilities are corrected to the new mix of classes, and the reference is reweighted to it.",
    "novelty": "The sets come from the reference, and rows that may be of a new class are deferred sooner.",
    "softened": "The probabilities are made less confident, to match the estimated accuracy.",
    "widened": "The intervals are widened in step with the estimated error.",
    "class_priors": "The probabilities are corrected to the new mix of classes, and the decisions stay as they were.",
    "class_estimates": "Each class's thresholds are tightened wherever the estimate expects more errors.",
    "cross_validated": "The threshold comes from the graded reference, by cross-validation.",
    "tightened": (
        "The threshold is tightened, so that the bound holds even if the accuracy is somewhat below the estimate."
    ),
    "normal_rows": "The threshold comes from normal rows that the score was not fitted on.",
    "forecasts": "The intervals come from the labelled reference, whose rows are earlier steps of a time series.",
    "enlarged": "The sets are enlarged until they are as large as the reference's, and are expected to miss no more.",
    "sample": "The thresholds are recalibrated on the labelled sample, weighted as it was drawn.",
}
ASSUMPTIONS = {
    "reference": "new rows are drawn as the reference's were",
    "priors": "only the mix of classes changed, to the one estimated from the target",
    "novelty": "new rows are like the target's, whose familiar rows are like the reference's",
    "softened": "new rows are like the target's, and the label-free estimate of its accuracy is right",
    "widened": "new rows are like the target's, and the label-free estimate of its error is right",
    "class_priors": "only the mix of classes changed, to the one estimated from the target",
    "class_estimates": "new rows are like the target's, and the label-free estimate for each class is right",
    "cross_validated": "new answers are drawn as the reference's were",
    "tightened": "new answers are like the target's, and the signals rank them as they ranked the reference's",
    "normal_rows": "new normal rows are drawn as the reference's were",
    "forecasts": "later errors are like the reference's, or grow as the label-free estimate does",
    "enlarged": "new rows are like the target's, and the scores rank items as well as they did on the reference",
    "sample": "new rows are like the target's, and the sample is typical of it",
}


def describe(stored: Stored) -> GuardDescription:
    record = stored.record
    needs = stored.novelty.needs
    if isinstance(stored.rule, ClassifierRule):
        needs |= {"member_logits": stored.rule.members} if stored.rule.members else {}
    elif isinstance(stored.rule, AnswerRule):
        needs = ({"prompt": True} if "embeddings" in needs else {}) | {"signals": stored.rule.model.names_}
    elif isinstance(stored.rule, RegressorRule) and stored.rule.band.field is not None:
        needs |= {stored.rule.band.field: True}
    expected = {"accepted": record.accepted}
    if stored.schema.task in SIZES:
        expected[SIZES[stored.schema.task]] = record.size
    return GuardDescription(
        task=stored.schema.task,
        classes=stored.schema.classes,
        needs=needs,
        rows=record.rows,
        shift=record.shift,
        remedy=Remedy(record.remedy, REMEDIES[record.remedy]),
        performance=record.performance,
        objective=stored.objective.to_dict(),
        promises={name: Promise(**terms) for name, terms in _promises(stored)},
        expected=expected,
        accepted_by_class=dict(zip(stored.schema.classes, record.accepted_by_class, strict=False)),
        notes=tuple(_notes(stored)),
    )


def _promises(stored: Stored) -> Iterator[tuple[str, dict[str, Any]]]:
    record = stored.record
    rule = stored.rule
    proven = record.remedy in ("reference", "normal_rows")
    terms = {"basis": "guaranteed" if proven else "estimated", "assumption": ASSUMPTIONS[record.remedy]}
    share = f"{'at least' if proven else 'about'} {100 * record.coverage:g}%"
    if isinstance(rule, AnswerRule):
        yield from _of_answers(stored, rule, terms)
        return
    if isinstance(rule, AnomalyRule):
        statement = (
            f"On average, {share} of the normal rows are accepted. An anomaly that looks normal is accepted too."
        )
        yield "coverage", {"value": record.coverage, "statement": statement, **terms}
        return
    if isinstance(rule, SetRule):
        task = set_task_of(stored.schema)
        whose = "an image's true pixels" if task.rows_count_alike else f"the true {task.item}"
        yield (
            "coverage",
            {"value": record.coverage, "statement": f"On average, the sets hold {share} of {whose}.", **terms},
        )
        if task.can_be_exact:
            yield "risk", _risk(stored, rule.can_accept, f"have any of their {task.item} wrong or missing", terms)
        return
    if not isinstance(rule, ClassifierRule):
        statement = f"On average, {share} of the intervals hold the true value."
        yield "coverage", {"value": record.coverage, "statement": statement, **terms}
        return
    if isinstance(rule, ByClassRule):
        yield from _by_class(stored, rule, terms)
        return
    statement = f"On average, {share} of the rows whose class the model has get a set that holds it."
    yield "coverage", {"value": record.coverage, "statement": statement, **terms}
    yield "risk", _risk(stored, rule.can_accept, "are wrong", terms)


def _risk(stored: Stored, can_accept: bool, fault: str, terms: dict[str, str]) -> dict[str, Any]:
    risk = stored.record.max_risk
    proven = terms["basis"] == "guaranteed"
    statement = f"At most {'' if proven else 'about '}{100 * risk:g}% of the accepted rows {fault}"
    statement += f", with {LEVEL:.0%} confidence." if proven else "."
    if not can_accept:
        statement = f"Every row is deferred: no threshold was found with an error within {100 * risk:g}%."
    return {"value": risk, "statement": statement, **terms}


def _of_answers(stored: Stored, rule: AnswerRule, terms: dict[str, str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Cross-validation makes the bound on the risk approximate. The sentences' threshold fits nothing, and is exact."""
    record = stored.record
    statement = f"At most about {100 * record.max_risk:g}% of the accepted answers are wrong."
    if not rule.can_accept:
        statement = f"Every answer is deferred: no threshold was found with an error within {100 * record.max_risk:g}%."
    yield "risk", {"value": record.max_risk, "statement": statement, **terms}
    if rule.factuality is not None:
        statement = f"In at least {100 * record.coverage:g}% of the answers, every sentence in `supported` is true."
        if record.remedy == "cross_validated":
            terms = terms | {"basis": "guaranteed"}
        else:
            statement += " The shift may have broken this."
        yield "factuality", {"value": record.coverage, "statement": statement, **terms}


def _by_class(stored: Stored, rule: ByClassRule, terms: dict[str, str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """A promise about a true class survives any change in the mix of classes. One about a decision does not."""
    record = stored.record
    positive = stored.objective.positive
    name = str(positive).replace("{", "{{").replace("}", "}}")
    within_class = terms
    if record.remedy in ("reference", "class_priors"):
        within_class = {"basis": "guaranteed", "assumption": "each class looks as it did in the reference"}

    def promise(value: float, statement: str, terms: dict[str, str], on_average: bool = False) -> dict[str, Any]:
        proven = terms["basis"] == "guaranteed"
        if not proven:
            statement = statement.replace("at least {}", "about {}").replace("At least {}", "About {}")
        ending = f", with {LEVEL:.0%} confidence." if proven and not on_average else "."
        return {
            "value": value,
            "statement": statement.format(f"{100 * value:g}%") + ending,
            **terms,
        }

    yield (
        "coverage",
        promise(
            record.coverage, "On average, at least {} of each class's rows get a set that holds it", within_class, True
        ),
    )
    decisions = "predicted class" if record.precision is None else f"predicted class but {name}"
    yield "risk", promise(record.max_risk, f"For each {decisions}, at most {{}} of the accepted rows are wrong", terms)
    if record.precision is not None:
        yield "precision", promise(record.precision, f"At least {{}} of the accepted alerts are of class {name}", terms)
    if record.recall is not None:
        yield (
            "recall",
            promise(record.recall, f"At least {{}} of the rows of class {name} are flagged or deferred", within_class),
        )


def _notes(stored: Stored) -> Iterator[str]:
    record = stored.record
    rule = stored.rule
    if record.shift is None:
        yield "No target was given, so nothing has checked the assumption. Under a shift the promises are void."
    elif record.shift == "none" and record.rows["target"] < FEW_ROWS:
        yield f"Most shifts would go unseen in a target of under {FEW_ROWS} rows. Under a shift the promises are void."
    if stored.stages.head is not None:
        yield "It holds the head, so embeddings alone are enough."
    if stored.stages.adapter is not None:
        yield f"It holds the adapter, {type(stored.stages.adapter).__name__}, so give it the model's own outputs."
    if record.remedy == "priors":
        yield "Each prediction is the likeliest class after the correction."
    if (
        isinstance(rule, ByClassRule)
        and rule.can_accept
        and rule.positive is not None
        and rule.limits[rule.positive] == -math.inf
    ):
        yield (
            "Every alert is deferred, since too few are right to meet the bound. They stay alerts. A lower "
            "--precision would accept the surest."
        )
    if record.remedy in ("softened", "widened", "novelty", "class_estimates", "tightened", "enlarged"):
        yield "This is a heuristic and can be far off. About 100 labels, from `deadreckon label`, would check it."
    if record.rows["sample"] and record.remedy != "sample":
        yield f"The {record.rows['sample']:,} labelled rows do not contradict these thresholds, so they stand."
    if record.remedy in ("reference", "priors", "class_priors", "sample") and record.rows["threshold"] < rows_needed(
        record.coverage
    ):
        yield (
            f"Only {record.rows['threshold']:,} labelled rows set the coverage threshold, and this coverage needs "
            f"{rows_needed(record.coverage):,}. Expect sets of all classes, or endless intervals."
        )
    if isinstance(rule, ClassifierRule | AnswerRule | SetRule) and not rule.can_accept:
        yield (
            "To accept rows, allow a larger risk, or label rows like the new ones for a larger reference. This risk "
            f"takes at least {rows_to_certify(record.max_risk):,} confident, familiar rows, all of them right."
        )
    if stored.most_novelty == math.inf:
        yield "No row is deferred as novel: the reference has too few rows, or nothing to measure novelty by."
    if record.remedy == "forecasts":
        yield "Forecasts' errors drift. `guard fit --online` keeps its coverage by learning from the outcomes."
    if isinstance(rule, SetRule):
        yield from _about_sets(stored, rule)
    if isinstance(rule, RegressorRule):
        yield "A regressor's rows are deferred only when they are novel or their interval is endless."


def _about_sets(stored: Stored, rule: SetRule) -> Iterator[str]:
    task = set_task_of(stored.schema)
    if rule.least > 0:
        yield f"A set holds the predicted {task.item}, and all others with a score of {rule.least:.3g} or more."
    else:
        yield f"Every set holds all {task.item}: there are too few labelled rows, or too many true ones score 0."
    if not task.can_be_exact:
        yield "An image is deferred only when it is novel."
