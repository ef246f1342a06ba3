"""The tasks on which one model and each of its uncertainty scores is measured (Mucsányi et al. 2024)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.softmax import entropy, logsumexp
from deadreckon.ensembles import decompose, diversity, has_members
from deadreckon.metrics import brier_losses, confidence_odds, log_losses
from deadreckon.outputs import UNKNOWN, Outputs, task_of
from deadreckon.workflows.compare import _paired
from deadreckon.workflows.compare._paired import Figure

LEAST_ROWS = 10
"""On fewer rows than this, of any kind that a task needs, its intervals cannot be trusted and it is skipped."""


@dataclass(frozen=True)
class Task:
    title: str
    meaning: str
    higher_is_better: bool = False


_LABELLED = {
    "accuracy": Task("Accuracy", "The share of rows that are right.", True),
    "nll": Task("Log loss", "The mean of -log p(true class)."),
    "brier": Task("Brier score", "The squared distance of the probabilities from the label."),
    "ece": Task("Calibration error", "The gap between confidence and accuracy, over 15 bins."),
    "mae": Task("Absolute error", "The mean distance from the outcome."),
    "mse": Task("Squared error", "The mean squared distance from the outcome."),
    "deferral": Task("Deferral", "AUGRC: the error that remains as the least certain rows are deferred."),
}
TASKS = {
    **_LABELLED,
    **{
        f"shifted_{k}": Task(
            f"Shifted {t.title[0].lower()}{t.title[1:]}".replace("brier", "Brier"), t.meaning, t.higher_is_better
        )
        for k, t in _LABELLED.items()
    },
    "novelty": Task("Novelty", "AUROC for telling rows of unknown classes from familiar ones.", True),
    "shift": Task("Shift detection", "AUROC for telling shifted rows from familiar ones.", True),
    "human_distance": Task("Distance from votes", "The squared distance of the probabilities from people's votes."),
    "human_agreement": Task("Human agreement", "Rank correlation with the entropy of people's votes.", True),
}

Measured = dict[tuple[str, str | None], Figure]
"""By task and uncertainty score. A task that judges the model itself has no score."""


def scores(outputs: Outputs) -> dict[str, Array]:
    """Every uncertainty score that the outputs allow. Larger means less trust."""
    split = decompose(outputs) if has_members(outputs) else None
    if not task_of(outputs).has_classes:
        if split is None:
            return {} if outputs.std is None else {"std": outputs.std}
        spread = {} if outputs.std is None else {"std": outputs.std, "total_variance": split.total}
        return spread | {"member_variance": split.epistemic}
    found = {"max_softmax": -confidence_odds(outputs), "entropy": entropy(outputs.probs)}
    if split is not None:
        return found | {
            "mean_entropy": split.aleatoric,
            "mutual_information": split.epistemic,
            "bregman_information": decompose(outputs, method="bregman").epistemic,
            "member_variance": decompose(outputs, method="variance").epistemic,
            "diversity": diversity(outputs),
        }
    energy = None if outputs.logits is None else -logsumexp(outputs.logits)
    # Log-probabilities have the same energy in every row, up to rounding.
    return found if energy is None or np.ptp(energy) < 1e-3 else found | {"energy": energy}


def quality(outputs: Outputs) -> dict[str, Figure]:
    """Accuracy and log loss, or the errors of a regressor, on the labelled rows."""
    if outputs.labelled.sum() < LEAST_ROWS:
        return {}
    rows = outputs._labelled_rows()
    errors = task_of(rows).errors(rows)
    if not task_of(rows).has_classes:
        return {"mae": _paired.mean_loss(errors), "mse": _paired.mean_loss(errors**2)}
    losses = log_losses(rows)
    nll = {"nll": _paired.mean_loss(losses)} if len(losses) >= LEAST_ROWS else {}
    return {"accuracy": _paired.share(1 - errors)} | nll


def measure(familiar: Outputs, shifted: Outputs | None) -> Measured:
    uncertainties = scores(familiar)
    found = _with_labels(familiar, uncertainties) | _with_votes(familiar, uncertainties)
    known = familiar.labelled & ~unknown(familiar)
    novel = unknown(familiar)
    if shifted is not None:
        far = scores(shifted)
        found |= {(f"shifted_{task}", score): figure for (task, score), figure in _with_labels(shifted, far).items()}
        uncertainties = {name: np.r_[uncertainties[name], far[name]] for name in uncertainties if name in far}
        moved = np.arange(len(familiar) + len(shifted)) >= len(familiar)
        known = np.pad(known, (0, len(shifted)))
        novel = np.r_[novel, unknown(shifted)]
        found |= _detections("shift", uncertainties, ~moved & ~novel, moved)
    return found | _detections("novelty", uncertainties, known, novel)


def _with_labels(outputs: Outputs, uncertainties: dict[str, Array]) -> Measured:
    found: Measured = {(task, None): figure for task, figure in quality(outputs).items()}
    if not found:
        return {}
    rows = outputs._labelled_rows()
    errors = task_of(rows).errors(rows)
    if task_of(rows).has_classes:
        found["brier", None] = _paired.mean_loss(brier_losses(rows))
        found["ece", None] = _paired.calibration_error(expit(confidence_odds(rows)), 1 - errors)
    return found | {
        ("deferral", name): _paired.deferral(x[outputs.labelled], errors) for name, x in uncertainties.items()
    }


def _with_votes(outputs: Outputs, uncertainties: dict[str, Array]) -> Measured:
    if (votes := outputs.soft_labels) is None:
        return {}
    # Rounding lets the same votes for other classes tie.
    ambiguity = entropy(np.sort(votes, axis=1)).round(6)
    found: Measured = {("human_distance", None): _paired.mean_loss(np.square(outputs.probs - votes).sum(1, float))}
    agreements = {name: _paired.rank_correlation(uncertainty, ambiguity) for name, uncertainty in uncertainties.items()}
    return found | {("human_agreement", name): figure for name, figure in agreements.items() if figure}


def _detections(task: str, uncertainties: dict[str, Array], usual: Array, unfamiliar: Array) -> Measured:
    if min(usual.sum(), unfamiliar.sum()) < LEAST_ROWS:
        return {}
    used = usual | unfamiliar
    return {
        (task, name): _paired.detection(uncertainty[used], unfamiliar[used])
        for name, uncertainty in uncertainties.items()
    }


def unknown(outputs: Outputs) -> Array:
    if not task_of(outputs).has_classes or outputs.labels is None:
        return np.zeros(len(outputs), bool)
    return outputs.labels == UNKNOWN
