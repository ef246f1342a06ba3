"""Without labels: the method that suits the diagnosis, if it passes its checks, or else none."""

from dataclasses import dataclass

import numpy as np

from deadreckon._base import progress
from deadreckon._numerics.arrays import unit_rows
from deadreckon._numerics.structure import neighbour_graph
from deadreckon.adaptation import Adapter, PriorCorrection, PrototypeRefinement, folds
from deadreckon.assessment import Assessment
from deadreckon.calibration import BiasCorrectedTemperature
from deadreckon.shift import Diagnosis, Evidence, corrected

MILD = 0.5
"""A shift of fewer standard deviations looks the same as a target of harder rows, which nothing here can mend."""
UNEXPLAINED = 1.0
"""Standard deviations that a new mix of classes may leave unexplained, even where no test can prove them real."""
FEWEST_ROWS = 50
ROWS_PER_CLASS = 5
WORTHWHILE = 0.002
MIN_AGREEMENT_GAIN = 0.01
UNEVEN = 0.35
"""How far the refined class shares may lie from the reference's. Further off, a large class is often being split."""
SCARCE = 0.2
"""A class left with less of its reference share may be absent, and then the rows assigned to it are errors."""


@dataclass(frozen=True)
class Choice:
    method: str
    adapter: Adapter | None
    """None leaves the model alone."""
    reasons: tuple[str, ...]


def choose(assessment: Assessment) -> Choice:
    diagnosis = assessment.diagnosis
    assert diagnosis is not None and assessment.estimate is not None
    if diagnosis.kind == "none":
        return _alone("There is nothing to correct.")
    if diagnosis.kind == "novel":
        return _alone("A new class cannot be learned without labels.")
    if (evidence := diagnosis._evidence).size < FEWEST_ROWS or (evidence.baseline.labels >= 0).sum() < FEWEST_ROWS:
        return _alone(f"Adapting without labels needs {FEWEST_ROWS} rows in both the reference and the target.")
    if assessment.objective.keeps_decisions or assessment.objective.metrics[0] != "accuracy":
        return _keeping_decisions(assessment, evidence)
    if diagnosis.kind != "label":
        return _for_inputs(diagnosis, assessment.estimate["accuracy"].value)
    if diagnosis.tests["remainder"].effect > UNEXPLAINED:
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
    progress.step("Rehearsing prior correction on the reference")
    reference, labels = evidence.baseline.reference, evidence.baseline.labels
    assert evidence.priors is not None
    gained = np.zeros(len(labels))
    for out in folds(labels):
        probs = BiasCorrectedTemperature().fit(reference.take(~out)).predict(reference.take(out))
        gained[out] = corrected(probs, evidence.priors.weights).argmax(axis=1) == labels[out]
    gain = float(np.average(gained - (reference.predictions == labels), weights=evidence.weights))
    rehearsal = f"On held-out reference rows weighted to the new mix, prior correction {_moves(gain)}"
    if gain < WORTHWHILE:
        return _alone(f"{rehearsal}, which is not worth a change.")
    return Choice("prior", PriorCorrection().fit(reference, evidence.target), (f"{rehearsal}.",))


def _for_inputs(diagnosis: Diagnosis, accuracy: float) -> Choice:
    evidence = diagnosis._evidence
    reference, target = evidence.baseline.near, evidence.near
    if reference.embeddings is None or target.embeddings is None:
        return _alone("Without labels, only embeddings can show where the classes went, and both files need them.")
    if len(target) < (needed := ROWS_PER_CLASS * len(reference.classes)):
        return _alone(f"Finding {len(reference.classes):,} classes in the target needs {needed:,} rows.")
    if (remainder := diagnosis.tests.get("remainder")) is None or remainder.effect < MILD:
        return _alone("The shift is mild, and moving the classes would risk more than it could win.")
    change, gain = stakes(diagnosis, accuracy)
    why = f"By the label-free estimate the model {_moves(change)} here. On the reference, refinement {_moves(gain)}"
    if change >= min(gain, 0):
        return _alone(f"{why}, so there is too little to win.")
    progress.step("Refining the prototypes")
    adapter = PrototypeRefinement().fit(reference, target)
    found = signs(evidence, adapter)
    order = f"Refinement takes the agreement of neighbouring rows from {found.before:.0%} to {found.after:.0%}"
    if found.agreement_gain < MIN_AGREEMENT_GAIN:
        return _alone(f"{order}, which is no sign that it found the classes.")
    if found.uneven >= UNEVEN or found.scarce < SCARCE:
        return _alone(
            "Even after refinement, some classes are far rarer or commoner than in the reference. "
            "Without labels, a biased model cannot be told from a target that a few classes fill."
        )
    return Choice("prototypes", adapter, (f"{why}.", f"{order}."))


def stakes(diagnosis: Diagnosis, accuracy: float) -> tuple[float, float]:
    """The estimated change in the model's accuracy, and what refinement gains on the unshifted reference."""
    progress.step("Rehearsing prototype refinement on the reference")
    evidence = diagnosis._evidence
    reference = evidence.baseline.near
    trial = reference.take(slice(len(evidence.near)))
    rehearsed = PrototypeRefinement().fit(reference, trial._evolve(labels=None, _outside=None)).apply(trial)
    gain = float(np.mean(rehearsed.predictions == trial.labels) - np.mean(trial.predictions == trial.labels))
    return accuracy - float(np.mean(reference.predictions == reference.labels)), gain


@dataclass(frozen=True)
class Signs:
    """What shows, without labels, whether an adapter found the classes."""

    before: float
    after: float
    """How often neighbouring rows get the same class."""
    agreement_gain: float
    """The lesser of the gains in that agreement and in its Cohen's kappa. Merging classes raises the one, and
    splitting a large class raises the other."""
    uneven: float
    """The total variation between the adapted class shares and the reference's."""
    scarce: float
    """The ratio of those shares for the scarcest class, or with over ten classes for the one a tenth of the way up."""


def signs(evidence: Evidence, adapter: Adapter) -> Signs:
    target, labels = evidence.near, evidence.baseline.labels
    embeddings, classes = target._require("embeddings"), len(target.classes)
    links = neighbour_graph(unit_rows(embeddings - embeddings.mean(axis=0)), classes).tocoo()
    sides = target.predictions, adapter.predict(target).argmax(axis=1)
    same = np.array([np.average(side[links.row] == side[links.col], weights=links.data) for side in sides])
    shares = np.array([np.bincount(side, minlength=classes) / len(side) for side in (*sides, labels[labels >= 0])])
    chance = np.square(shares[:2]).sum(axis=1)
    kappa = (same - chance) / np.maximum(1 - chance, 1e-9)
    agreement_gain = min(same[1] - same[0], kappa[1] - kappa[0])
    scarce = np.quantile(shares[1, shares[2] > 0] / shares[2, shares[2] > 0], 0.1, method="lower")
    return Signs(*map(float, (*same, agreement_gain, np.abs(shares[1] - shares[2]).sum() / 2, scarce)))


def _moves(change: float) -> str:
    return f"{'loses' if change < 0 else 'gains'} {100 * abs(change):.1f} points"
