"""The numbers behind an audit's figures. Their size does not grow with the rows."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.covariance import principal_axes
from deadreckon.metrics import confidence_odds, reliability, risk_coverage
from deadreckon.outputs import Outputs
from deadreckon.shift import Evidence

if TYPE_CHECKING:
    from deadreckon.workflows.audit._audit import Report

MAP_ROWS = 1_000
CURVE_POINTS = 100


def pictures(report: "Report") -> dict[str, Any]:
    sides = {"reference": report._assessor.baseline.reference}
    if report.measured is not None and report._assessment.target is not None:
        sides["new data"] = report._assessment.target._labelled_rows()
    found: dict[str, Any] = dict.fromkeys(("reliability", "risk_coverage", "fit", "outputs", "novelty", "map"))
    if sides["reference"].task == "classification":
        scored = {name: (confidence_odds(o), o.predictions == o.labels) for name, o in sides.items()}
        found["reliability"] = {
            name: reliability(expit(odds), right, bins=10) for name, (odds, right) in scored.items()
        }
        found["risk_coverage"] = {name: _curve(odds, ~right) for name, (odds, right) in scored.items()}
    else:
        found["fit"] = {name: _spaced(o) for name, o in sides.items()}
    if report.shift is not None and report.estimate is not None:
        evidence = report.shift._evidence
        found["outputs"] = _histograms(*(_output(side) for side in (evidence.baseline.near, evidence.near)))
        if evidence.detector is not None and evidence.novelty is not None:
            found["novelty"] = _histograms(evidence.detector.scores_, evidence.novelty)
        if evidence.points is not None and evidence.points[0].shape[1] > 1:
            found["map"] = _map(evidence)
        if found["risk_coverage"]:
            estimated = _curve(confidence_odds(evidence.near), 1 - report.estimate._rows)
            found["risk_coverage"]["new data, estimated"] = estimated
    return found


def _curve(confidence: Array, losses: Array) -> tuple[Array, Array]:
    curve, coverage = risk_coverage(confidence, losses.astype(float)), np.linspace(0.02, 1, CURVE_POINTS)
    return coverage, np.interp(coverage, curve.coverage, curve.risk)


def _spaced(outputs: Outputs) -> tuple[Array, Array]:
    rows = np.argsort(outputs.predictions)[:: -(-len(outputs) // MAP_ROWS)]
    return outputs.predictions[rows], outputs._require("labels")[rows]


def _output(outputs: Outputs) -> Array:
    return outputs.predictions if outputs.task == "regression" else expit(confidence_odds(outputs))


def _histograms(before: Array, after: Array) -> tuple[Array, Array, Array]:
    """Edges and each side's shares. The outermost bins take in the far tails."""
    ends = np.quantile(np.concatenate([before, after]).astype(np.float64), [0.005, 0.995])
    edges = np.linspace(ends[0], max(ends[1], ends[0] + 1e-6 * max(1, abs(ends[0]))), 31)
    counts = [np.histogram(np.clip(side.astype(np.float64), edges[0], edges[-1]), edges)[0] for side in (before, after)]
    return edges, counts[0] / len(before), counts[1] / len(after)


def _map(evidence: Evidence) -> tuple[Array, Array]:
    assert evidence.points is not None
    before, after = (side[:MAP_ROWS] for side in evidence.points)
    centred = np.concatenate([before, after])
    centred = centred - centred.mean(axis=0)
    flat = centred @ principal_axes(centred, 2)
    return flat[: len(before)], flat[len(before) :]
