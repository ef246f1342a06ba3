"""The test of a candidate attribute, on rows that its mixture was not fitted to."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import binom, hypergeom

from deadreckon._numerics.arrays import Array
from deadreckon.shortcuts._mixture import Mixture, Sample

SAME_ROWS = 0.75
"""Two sets of rows count as the same if their intersection is this share of their union."""


@dataclass(frozen=True)
class HeldOutTest:
    """Counts over the reference. Each row's value comes from a fit that left the row out."""

    rows_with: int
    errors_with: int
    rows_against: int
    errors_against: int
    p_value: float
    """That rows against the shortcut err no more than others of their class, times the number of candidates."""
    recognisable: float
    """The share of rows against it that lean to their own class more than does the likest class with their value."""
    p_value_of_noise: float
    """That those rows are just like that other class, as they would be if their labels were wrong."""

    @property
    def gap(self) -> float:
        """How much higher the error rate is against the shortcut."""
        return self.errors_against / max(self.rows_against, 1) - self.errors_with / max(self.rows_with, 1)

    @property
    def mirrors_decision(self) -> bool:
        """Whether the rows against it are just the errors. The test then cannot tell it from the model's decision."""
        return self.errors_against >= SAME_ROWS * (self.rows_against + self.errors_with)


def cross_fit(sample: Sample, mixture: Mixture, held_out: list[Array]) -> tuple[Array, Array]:
    """Each held-out row's value, and whether it is recognisable. Each fit starts from the full mixture's values."""
    points = sample.points
    labels = sample.labels
    start = mixture.values(points, labels)
    values = start.copy()
    recognisable = np.zeros(len(labels), bool)
    for out in held_out:
        refit = Sample(points[~out], labels[~out], len(mixture.means)).fit(start[~out], len(mixture.offsets))
        values[out] = refit.values(points[out], labels[out])
        recognisable[out] = _leans_to_own_class(refit, points[out], labels[out], values[out])
    return values, recognisable


def held_out_test(against: Array, wrong: Array, recognisable: Array, labels: Array, candidates: int) -> HeldOutTest:
    rows = int(against.sum())
    recognised = int(recognisable[against].sum())
    return HeldOutTest(
        rows_with=len(against) - rows,
        errors_with=int(wrong[~against].sum()),
        rows_against=rows,
        errors_against=int(wrong[against].sum()),
        p_value=min(1.0, candidates * excess_errors_p_value(against, wrong, labels)),
        recognisable=recognised / max(rows, 1),
        p_value_of_noise=float(binom.sf(recognised - 1, rows, 0.5)),
    )


def excess_errors_p_value(chosen: Array, wrong: Array, labels: Array) -> float:
    """Fisher's one-sided exact test within classes, so that choosing rows of a hard class proves nothing."""
    chances = np.ones(1)
    for label in np.unique(labels[chosen]):
        own = labels == label
        drawn = chosen[own].sum()
        errors = wrong[own].sum()
        counts = np.arange(min(drawn, errors) + 1)
        chances = np.convolve(chances, np.exp(hypergeom.logpmf(counts, own.sum(), errors, drawn)))
    return float(min(1.0, chances[(chosen & wrong).sum() :].sum()))


def _leans_to_own_class(mixture: Mixture, points: Array, labels: Array, values: Array) -> Array:
    apart = cdist(mixture.means, mixture.means, "mahalanobis", VI=mixture.precision)
    by_value = [np.where(mixture.usual == value, apart, np.inf).argmin(axis=1) for value in range(len(mixture.offsets))]
    own = mixture.means[labels]
    rival = mixture.means[np.array(by_value)[values, labels]]
    from_rival = points - mixture.offsets[values] - rival
    return np.sum(from_rival @ mixture.precision * (own - rival), axis=1) > 0
