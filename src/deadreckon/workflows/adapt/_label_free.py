"""Without labels: the method that suits the diagnosis, if it passes its checks, or else none."""

from dataclasses import dataclass

import numpy as np

from deadreckon._base import progress
from deadreckon._numerics.arrays import unit_rows
from deadreckon._numerics.structure import neighbour_graph
from deadreckon.adaptation import SETTINGS, Adapter, PriorCorrection, PrototypeRefinement, folds
from deadreckon.assessment import Assessment
from deadreckon.calibration import BiasCorrectedTemperature
from deadreckon.shift import Diagnosis, Evidence, corrected

FEWEST_ROWS = 50
ROWS_PER_CLASS = 5


@dataclass(frozen=True)
class Choice:
    method: str
    adapter: Adapter | None
    """None leaves the model alone."""
    reasons: tuple[str, ...]


def choose(assessment: Assessment) -> Choice:
    diagnosis = assessment.diagnosis
    assert diagnosis is not None
    if diagnosis.kind == "none":
        return _alone("There is nothing to correct.")
    if diagnosis.kind == "novel":
        return _alone("A new class cannot be learned without labels.")
    if (evidence := diagnosis._evidence).size < FEWEST_ROWS or (evidence.baseline.labels >= 0).sum() < FEWEST_ROWS:
        return _alone(f"Adapting without labels needs {FEWEST_ROWS} rows in both the reference and the target.")
    if assessment.objective.keeps_decisions or assessment.objective.metrics[0] != "accuracy":
        return _keeping_decisions(assessment, evidence)
    if diagnosis.kind != "label":
        return _for_inputs(diagnosis)
    if diagnosis.tests["remainder"].effect > SETTINGS.most_unexplained:
        return _alone("But the reference is too small to rule out that the model is collapsing onto those classes.")
    return _for_priors(evidence)


def _keeping_decisions(assessment: Assessment, evidence: Evidence) -> Choice:
    """The other label-free rules raise accuracy, which is easiest to do by never predicting a rare class."""
    if assessment.diagnosis and assessment.diagnosis.kind == "label" and assessment.objective.keeps_decisions:
        reason = (
            "The probabilities are corrected to the new mix, and every decision stays as it was. To trade precision "
            "against recall, take a threshold from `deadreckon audit`."
        )
        return Choice("prior", PriorCorrection().fit(evidence.baseline.reference, evidence.target), (reason,))
    return _alone("Without labels, nothing can show that a change would help this metric.")


def _alone(*reasons: str) -> Choice:
    return Choice("none", None, reasons)


def _for_priors(evidence: Evidence) -> Choice:
    progress.step("Testing prior correction on the reference")
    reference = evidence.baseline.reference
    labels = evidence.baseline.labels
    assert evidence.priors is not None
    gained = np.zeros(len(labels))
    for out in folds(labels):
        probs = BiasCorrectedTemperature().fit(reference.take(~out)).predict(reference.take(out))
        gained[out] = corrected(probs, evidence.priors.weights).argmax(axis=1) == labels[out]
    gain = float(np.average(gained - (reference.predictions == labels), weights=evidence.weights))
    rehearsal = f"On held-out reference rows weighted to the new mix, prior correction {_moves(gain)}"
    if gain < SETTINGS.least_gain:
        return _alone(f"{rehearsal}, which is not worth a change.")
    return Choice("prior", PriorCorrection().fit(reference, evidence.target), (f"{rehearsal}.",))


def _for_inputs(diagnosis: Diagnosis) -> Choice:
    evidence = diagnosis._evidence
    reference = evidence.baseline.subsample
    target = evidence.subsample
    if reference.embeddings is None or target.embeddings is None:
        return _alone("Without labels, only embeddings can show where the classes went, and both files need them.")
    if len(target) < (needed := ROWS_PER_CLASS * len(reference.classes)):
        return _alone(f"Finding {len(reference.classes):,} classes in the target needs {needed:,} rows.")
    if (remainder := diagnosis.tests.get("remainder")) is None or remainder.effect < SETTINGS.least_shift:
        return _alone("The shift is mild, and moving the classes would risk more than it could win.")
    if (rehearsed := _on_reference(evidence)) < -SETTINGS.most_cost:
        return _alone(f"On the reference, refinement {_moves(rehearsed)}, so its clusters are not the classes.")
    progress.step("Refining the prototypes")
    adapter = PrototypeRefinement().fit(reference, target)
    found = signs(evidence, adapter)
    if found.kappa < SETTINGS.least_kappa:
        return _alone("Even after refinement, nearby rows often get different classes, so they form no clusters.")
    if found.scarcest < SETTINGS.least_share:
        return _alone(
            "Even after refinement, some classes are far rarer than in the reference. "
            "Either the model is biased or those classes really are rare now, and only labels can tell."
        )
    reason = "The shift is strong, the classes form clusters, and none of them is rare."
    return Choice("prototypes", adapter, (reason,))


def _on_reference(evidence: Evidence) -> float:
    """What refinement gains where the labels are known. The two halves of the reference teach and judge."""
    progress.step("Testing prototype refinement on the reference")
    reference = evidence.baseline.subsample
    teacher = reference.take(slice(0, None, 2))
    trial = reference.take(slice(1, None, 2))
    refined = PrototypeRefinement().fit(teacher, trial._evolve(labels=None, _outside=None)).apply(trial)
    return float(np.mean(refined.predictions == trial.labels) - np.mean(trial.predictions == trial.labels))


@dataclass(frozen=True)
class Signs:
    """What shows, without labels, whether an adapter found the classes."""

    kappa: float
    """Cohen's kappa between the adapted classes of neighbouring rows."""
    scarcest: float
    """A class's adapted share over its reference share: the lowest, or with over ten classes a tenth of the way up."""


def signs(evidence: Evidence, adapter: Adapter) -> Signs:
    reference = evidence.baseline.subsample
    target = evidence.subsample
    labels = reference._require("labels")
    embeddings = target._require("embeddings")
    classes = len(target.classes)
    links = neighbour_graph(unit_rows(embeddings - embeddings.mean(axis=0)), classes).tocoo()
    adapted = adapter.predict(target).argmax(axis=1)
    now, before = (np.bincount(side, minlength=classes) / len(side) for side in (adapted, labels[labels >= 0]))
    same = np.average(adapted[links.row] == adapted[links.col], weights=links.data)
    chance = now @ now
    return Signs(
        kappa=float((same - chance) / max(1 - chance, 1e-9)),
        scarcest=float(np.quantile(now[before > 0] / before[before > 0], 0.1, method="lower")),
    )


def _moves(change: float) -> str:
    return f"{'loses' if change < 0 else 'gains'} {100 * abs(change):.1f} points"
