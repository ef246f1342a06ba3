"""How far a classifier's estimate may be off for its method's sake, apart from sampling noise."""

from collections.abc import Mapping

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.estimation._consulted import EstimatorResults
from deadreckon.estimation._prior_corrected import prior_corrected
from deadreckon.estimation._settings import SETTINGS
from deadreckon.outputs import Outputs
from deadreckon.shift import Diagnosis


def method_error(results: EstimatorResults, votes: Mapping[str, float], value: float) -> tuple[float, float]:
    """Downwards and upwards."""
    right = results.fitted.reference.right
    kind = results.diagnosis.kind
    change = value - float(right.mean())
    reweighted = float(np.average(right, weights=results.evidence.weights))
    if kind == "none":
        return abs(change), abs(change)
    if kind == "label":
        # Priors are uncertain in proportion to how far the model must be trusted to find them.
        return _label(results, value, abs(value - reweighted) + 0.15 * abs(change))
    if kind == "novel":
        return _novel(results, value, reweighted)
    terms = error_terms(results.diagnosis, votes)
    reach = float(np.dot(SETTINGS.error_per_term, terms))
    below = reach * (1 + SETTINGS.lean)
    above = reach * (1 - SETTINGS.lean)
    if results.evidence.field == "scores":
        # Every voter then reads the same scores, so their agreeing says little. Half of the rows that changed class
        # may be errors that all of them miss.
        assert results.evidence.priors is not None
        below = float(np.hypot(below, results.evidence.priors.distance / 2 * min(1.0, 4 * terms[0])))
    return below, above


def error_terms(diagnosis: Diagnosis, votes: Mapping[str, float]) -> Array:
    remainder = diagnosis.tests.get("remainder")
    severity = 1.0 if remainder is None else min(1.0, remainder.effect)
    figures = np.array(list(votes.values()))
    # One wild vote should widen the range only so far.
    spread = np.clip(figures - np.median(figures), -0.25, 0.25).std()
    return np.array([severity, spread * min(1.0, 4 * severity)])


def only_decisions(outputs: Outputs) -> bool:
    """Whether the scores say no more than the predicted class does, as those of a fully grown tree."""
    return bool(outputs.probs.max(axis=1).min() == 1)


def _label(results: EstimatorResults, value: float, reach: float) -> tuple[float, float]:
    """In the scores alone, inputs that move along the decision look just like a new mix of classes.

    Calibration would then hold as it is, so the range reaches the estimate that leaves the priors alone.
    """
    evidence = results.evidence
    baseline = results.fitted.baseline
    if evidence.field != "scores":
        return reach, reach
    assert evidence.probs is not None and evidence.priors is not None
    same = np.ones(len(evidence.priors.weights))
    rival = prior_corrected(baseline.reference, baseline.probs, evidence.target, evidence.probs, same)
    unseen = evidence.priors.distance * only_decisions(baseline.subsample)
    return max(reach, value - rival, unseen), max(reach, rival - value)


def _novel(results: EstimatorResults, value: float, reweighted: float) -> tuple[float, float]:
    """From every unfamiliar row being an error, to their being as often right as the model expects."""
    share = results.diagnosis.novel_share
    readings = results.ask("novel_as_errors", "prior_corrected")
    assert share is not None
    noise = reweighted * (share.high - share.value)
    lowest = min(readings.values())
    # Novel rows that look familiar go uncounted.
    below = value - lowest + np.hypot(noise, (reweighted - lowest) / 5)
    return float(below), max(noise, max(readings.values()) - value)
