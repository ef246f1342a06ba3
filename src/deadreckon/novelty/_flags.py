"""Which rows to flag, under a bound on false alarms or on false discoveries."""

import math
from dataclasses import dataclass

import numpy as np

from deadreckon._numerics.arrays import Array

MOST_CAUSES = 3
LEAST_SHARE = 0.1


@dataclass(frozen=True)
class Flags:
    """One entry a row."""

    flagged: Array
    p_values: Array
    scores: Array
    causes: Array
    """For a flagged row, the names of up to three features that account for most of its score. Else empty."""
    fewest: int
    """The fewest rows that must stand out before any can be flagged. It falls as the normal rows grow in number."""


def discoveries(p_values: Array, rate: float) -> Array:
    """Benjamini and Hochberg's rule."""
    ordered = np.sort(p_values)
    passing = ordered <= rate * np.arange(1, len(ordered) + 1) / len(ordered) * (1 + 1e-12)
    return p_values <= ordered[passing].max(initial=-math.inf)


def leading_causes(shares: Array, names: list[str]) -> list[tuple[str, ...]]:
    """Each row's largest share, and the next ones if they are a tenth of the whole."""
    order = np.argsort(-shares, axis=1, kind="stable")[:, :MOST_CAUSES]
    return [
        tuple(names[at] for at in leading if at == leading[0] or row[at] >= LEAST_SHARE)
        for row, leading in zip(shares, order, strict=True)
    ]
