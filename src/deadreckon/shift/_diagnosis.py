"""The kind of shift: reweight the reference to the estimated priors, then test what remains."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import check_fraction
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Seed
from deadreckon._numerics.device import Device
from deadreckon.novelty import excess_share
from deadreckon.outputs import Outputs
from deadreckon.shift._baseline import Baseline, Evidence
from deadreckon.shift._detect import FALSE_ALARMS, detect, joint_p_value
from deadreckon.shift._features import FeatureShift
from deadreckon.shift._marginal import ShiftTest, tail_test
from deadreckon.shift._novel_share import learned_share
from deadreckon.shift._priors import Priors
from deadreckon.shift._remainder import Remainder

Kind = Literal["none", "label", "covariate", "novel", "mixed"]

UNEXPLAINED = 0.01
"""The p-value under which a new mix of classes is rejected as the whole story."""
SLIGHT = 0.35
"""A remainder of fewer standard deviations may be passed over, if the classes moved far more."""
MOVED = 0.15
"""The share of rows that must have changed class before a shift is called mixed."""
MOST_NOVEL = 1 / 3
"""Where more of the rows can be told from the reference's, the known classes have usually moved."""


@dataclass(frozen=True)
class Diagnosis:
    detected: bool
    p_value: float
    """For all the tests together."""
    kind: Kind
    tests: Mapping[str, ShiftTest]
    """Each test's own uncorrected p-value and effect. ``remainder`` is what a new mix of classes leaves unexplained."""
    features: tuple[FeatureShift, ...]
    priors: Priors | None
    """Estimated class shares. They can be trusted only when the kind is none, label or novel."""
    novel_share: Interval | None
    """The share of rows unlike the reference's, after allowing for the mix of classes."""
    _evidence: Evidence = field(repr=False, compare=False)


def diagnose(
    reference: Outputs,
    target: Outputs,
    *,
    train: Outputs | None = None,
    false_alarms: float = FALSE_ALARMS,
    device: Device = None,
    rng: Seed = 0,
) -> Diagnosis:
    """Whether the target differs from the labelled reference, and how.

    The kind is ``label`` if a new mix of the same classes explains the target, ``novel`` if it explains the
    familiar rows and the others are too many, and otherwise ``covariate``, or ``mixed`` if the classes moved too.
    For regression it is ``none`` or ``covariate``. The kind is a best reading, with no guarantee.
    """
    check_fraction("false_alarms", false_alarms)
    baseline = Baseline(reference, train, device=device, rng=rng)
    return diagnosis_of(baseline.observe(target), false_alarms)


def diagnosis_of(evidence: Evidence, false_alarms: float = FALSE_ALARMS) -> Diagnosis:
    baseline = evidence.baseline
    rng = evidence.baseline.generator()
    detection = detect(baseline.subsample, evidence.subsample, device=baseline.device, rng=rng)
    tests = dict(detection.tests)
    share = None
    remainder = None
    progress.step("Diagnosing the shift")
    if (detector := evidence.detector) is not None and evidence.novelty is not None:
        tests["novelty"] = tail_test(detector.scores_, evidence.novelty)
        share = excess_share(detector.scores_, evidence.weights[detector.rows_], evidence.novelty)
    if evidence.priors is not None and min(len(baseline.subsample), len(evidence.subsample)) >= Remainder.FEWEST_ROWS:
        remainder = Remainder(evidence)
        tests["remainder"] = remainder.of_all()
    p_value = joint_p_value(tests)
    detected = p_value <= false_alarms
    kind = _kind(evidence, tests, remainder, share) if detected else "none"
    if kind == "novel" and share is not None and _new_category_share(evidence) >= share.value / 2:
        kind = "covariate"  # A new value of an input is not a new class.
    if kind == "novel" and share is not None:
        # Both estimates miss novel rows that look familiar, so the larger is the better.
        share = max(share, learned_share(evidence) or share, key=lambda interval: interval.value)
        kind = "novel" if share.value < MOST_NOVEL else "covariate"
    return Diagnosis(detected, p_value, kind, tests, detection.features, evidence.priors, share, evidence)


def _new_category_share(evidence: Evidence) -> float:
    """Of the target's rows, where novelty is judged by the features."""
    target = evidence.subsample
    known = evidence.baseline.whole.categories
    new = np.zeros(len(target), bool)
    for name in target.categories if evidence.field == "features" else ():
        new |= target._require("features")[:, target.feature_names.index(name)] >= len(known[name])
    return float(new.mean())


def _kind(
    evidence: Evidence, tests: Mapping[str, ShiftTest], remainder: Remainder | None, share: Interval | None
) -> Kind:
    if evidence.priors is None or remainder is None:
        return "covariate"
    left = tests["remainder"]
    moved = evidence.priors.distance
    classes_moved = min(tests["chi_squared"].p_value, tests["ks"].p_value) <= FALSE_ALARMS
    crowded_tail = False
    if (detector := evidence.detector) is not None and evidence.novelty is not None:
        tail = tail_test(detector.scores_, evidence.novelty, evidence.weights[detector.rows_])
        crowded_tail = tail.p_value <= UNEXPLAINED / 2
    # A small reference leaves the test powerless, so passing it is not enough when much is left over.
    explained = left.p_value > UNEXPLAINED and left.effect < 1 and not crowded_tail
    if classes_moved and (explained or (moved >= 2 * MOVED and left.effect < min(SLIGHT, 0.6 * moved))):
        return "label"
    # In one score, an unfamiliar row is only a doubtful one, which is no sign of a new class.
    one_score = evidence.field == "scores" and len(evidence.target.classes) == 2
    # With no crowd in the far tail, a slight drift of all rows looks like a few novel ones.
    if share and not one_score and (crowded_tail or (share.low > 0 and left.effect >= SLIGHT)) and share.value < 0.5:
        familiar = remainder.of_familiar()
        if familiar is not None and familiar.p_value > UNEXPLAINED:
            return "novel"
    return "mixed" if classes_moved and moved >= MOVED and left.effect < 1 else "covariate"
