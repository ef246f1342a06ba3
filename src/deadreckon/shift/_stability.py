"""The population stability index, which model risk reports ask for. It is no test, and sets no verdict."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon.outputs import Outputs, align, task_of
from deadreckon.shift._baseline import Evidence, with_features

BINS = 10
MOST_LEVELS = 50


@saveable("stability")
@dataclass(frozen=True)
class Stability:
    score: float
    """Of the second of two classes' probability, of the top probability among more, or of the predicted value."""
    features: Mapping[str, float]
    """Largest first."""


def population_stability(reference: Outputs, target: Outputs) -> Stability:
    """The sum over bins of (target share - reference share) x ln(target share / reference share).

    Numbers are cut at the reference's deciles. Each of its 50 commonest categories is a bin, the others share one,
    and gaps have their own. A bin that is empty on one side counts half a row there. By convention, 0.1 is a moderate
    change and 0.25 a large one, but chance alone gives about (bins - 1) x (1 / rows + 1 / reference rows).

    >>> before, after = dr.Outputs(predictions=[0] * 50 + [1] * 50), dr.Outputs(predictions=[0] * 80 + [1] * 20)
    >>> round(dr.shift.population_stability(before, after).score, 3)
    0.416
    """
    target = align(target, reference)
    features = {}
    positions = {name: at for at, name in enumerate(reference.feature_names)}
    for at, name in enumerate(target.feature_names if reference.features is not None else ()):
        old = reference._require("features")[:, positions[name]]
        new = target._require("features")[:, at]
        features[name] = _index(*(_by_level(old, new) if name in target.categories else _by_decile(old, new)))
    score = _index(*_by_decile(_score(reference), _score(target)))
    return Stability(score, dict(sorted(features.items(), key=lambda pair: (-pair[1], pair[0]))))


def _score(outputs: Outputs) -> Array:
    columns = task_of(outputs).score_columns(outputs)
    return columns[:, -1] if columns.shape[1] <= 2 else columns.max(axis=1)


def _by_decile(old: Array, new: Array) -> tuple[Array, Array]:
    # Single precision, so that a value on an edge falls on the same side whichever width its file has.
    sides = [np.sort(values.astype(np.float32)) for values in (old, new)]
    filled = [int(np.searchsorted(side, np.float32("nan"))) for side in sides]
    edges = np.unique(sides[0][(np.arange(1, BINS) * filled[0] - 1) // BINS])
    edges = edges[~np.isnan(edges)]
    before, after = (
        np.diff(np.concatenate([[0], np.searchsorted(side, edges, "right"), [count, len(side)]]))
        for side, count in zip(sides, filled, strict=True)
    )
    return before, after


def _by_level(old: Array, new: Array) -> tuple[Array, Array]:
    codes = [np.nan_to_num(values, nan=-1).astype(np.int64) + 1 for values in (old, new)]
    counts = np.array([np.bincount(side, minlength=max(codes[0].max(), codes[1].max()) + 1) for side in codes])
    levels = 1 + np.argsort(-counts[0, 1:], kind="stable")
    own = np.append(0, levels[: min(MOST_LEVELS, np.count_nonzero(counts[0, 1:]))])
    before, after = np.column_stack([counts[:, own], counts.sum(axis=1) - counts[:, own].sum(axis=1)])
    return before, after


def _index(before: Array, after: Array) -> float:
    used = before + after > 0
    old, new = (np.maximum(counts[used], 0.5) / counts.sum() for counts in (before, after))
    return float((new - old) @ np.log(new / old))


def stability_of(evidence: Evidence, target: Outputs) -> Stability:
    """Without the features that only name, count or date a row."""
    wanted = set(target.feature_names).difference(evidence.left_out)
    return population_stability(evidence.baseline.whole, with_features(target, list(wanted)))
