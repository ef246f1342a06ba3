"""The guard's novelty score, which does not depend on a row's batch and holds none of the reference's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._base.saveable import Attributes, migration, saveable
from deadreckon._numerics.arrays import Array
from deadreckon.novelty import Detector
from deadreckon.outputs import Outputs, Space, shareable_space
from deadreckon.shift import DomainDesign, Evidence, fit_sides

DECIMALS = 6
"""A matrix product's last bits depend on its size. Double precision, rounded to this, does not."""


@saveable("guard.space")
class DoubleSpace(Space):
    def __init__(self, space: Space) -> None:
        vars(self).update(vars(space))

    def points(self, outputs: Outputs) -> Array:
        return np.ascontiguousarray(super().points(outputs), np.float64)


@saveable("guard.strangers")
class NoveltyClassifier:
    """A logistic classifier of target against reference rows. Rows of a new class resemble each other."""

    def __init__(self, evidence: Evidence, detector: Detector, novelty: Array) -> None:
        known = evidence.baseline.subsample.take(detector.rows_)
        self.space = DoubleSpace(shareable_space(evidence.baseline.subsample, evidence.subsample))
        points = np.concatenate([self.space.points(known), self.space.points(evidence.subsample)])
        scores = np.concatenate([detector.scores_, novelty])
        before = evidence.weights[detector.rows_]
        self.design = DomainDesign(points, scores)
        design = self.design.of(points, scores)
        new = np.arange(len(points)) >= len(known)
        self.coefficients = fit_sides(design, new, before)
        usual = design[~new] @ self.coefficients
        self.usual = float(usual.mean()), max(float(usual.std()), 1e-6)

    def score(self, outputs: Outputs, novelty: Array) -> Array:
        odds = self.design.of(self.space.points(outputs), novelty) @ self.coefficients
        return (odds - self.usual[0]) / self.usual[1]


@migration("guard.strangers", to_version=2)
def _with_design(classifier: Attributes) -> Attributes:
    design = object.__new__(DomainDesign)
    vars(design).update({name: classifier.pop(name) for name in ("centre", "axes", "mean", "scale", "unit")})
    return classifier | {"design": design}


@saveable("guard.novelty")
@dataclass(frozen=True)
class Novelty:
    detector: Detector | None
    strangers: NoveltyClassifier | None
    usual: Array
    """The scores of reference rows that the distances were not fitted on."""

    @classmethod
    def fit(cls, evidence: Evidence, *, learn: bool) -> "Novelty":
        """With ``learn``, the target's own novel rows sharpen the score."""
        if evidence.detector is None:
            return cls(None, None, np.empty(0))
        detector = _in_double_precision(evidence.detector._summarised(evidence.baseline.subsample))
        if not learn or evidence.points is None or evidence.novelty is None:
            return cls(detector, None, detector.scores_.round(DECIMALS))
        strangers = NoveltyClassifier(evidence, detector, detector._combined(detector._parts(evidence.subsample)))
        known = evidence.baseline.subsample.take(detector.rows_)
        return cls(detector, strangers, _joined(strangers, known, detector.scores_).round(DECIMALS))

    def score(self, outputs: Outputs) -> Array:
        """For outputs that are aligned to the reference."""
        if self.detector is None:
            return np.full(len(outputs), np.nan)
        scores = self.detector._combined(self.detector._parts(outputs))
        return (scores if self.strangers is None else _joined(self.strangers, outputs, scores)).round(DECIMALS)

    @property
    def needs(self) -> dict[str, Any]:
        """The fields that new rows must have beside the model's output."""
        parts = {} if self.detector is None else self.detector.parts_
        part: Any = parts.get("neighbours") or parts.get("reconstruction")
        if part is None:
            return {}
        return (
            {"features": part.space_.names} if part.space_.field == "features" else {"embeddings": part.bank_.shape[1]}
        )


def _joined(strangers: NoveltyClassifier, outputs: Outputs, scores: Array) -> Array:
    """The plain score keeps its half, so that rows unlike both the reference and the target still stand out."""
    return (scores + strangers.score(outputs, scores)) / 2


def _in_double_precision(detector: Detector) -> Detector:
    for state in map(vars, detector.parts_.values()):
        if "space_" in state:
            state["space_"] = DoubleSpace(state["space_"])
        state |= {name: state[name].astype(np.float64) for name in ("bank_", "whitening_", "means_") if name in state}
    return detector
