"""Diversity as a determinant (Wang et al. 2024), with the greedy step of Chen, Zhang and Zhou (2018)."""

import warnings
from typing import Any

import numpy as np

from deadreckon._base.errors import TooLargeError
from deadreckon._base.progress import track
from deadreckon._numerics.arrays import Array, Seed, as_floats, unit_rows
from deadreckon._numerics.neighbours import most_similar
from deadreckon.selection._nearest import shortlist
from deadreckon.selection._pool import SAMPLE_ROWS, Picked, Pool, Rows

GAMMA = 1.0
EXHAUSTED = 1e-10
MOST_ROWS = 5_000
"""Memory and time grow with the square of the rows."""


def kernel(a: Array, b: Array) -> Array:
    """The Gaussian kernel between rows of length one."""
    return np.exp(2 * GAMMA * (a @ b.T - 1))


def greedy_map(points: Array, log_quality: Array, budget: int) -> Picked:
    """Rows, and what each adds to the log determinant plus the log qualities. It stops when only copies remain."""
    left = np.ones(len(points))
    pivots = np.empty((budget, len(points)))
    picks = []
    gains = []
    for step in track(range(budget), "Choosing rows"):
        gain = np.where(left > EXHAUSTED, log_quality + np.log(np.maximum(left, EXHAUSTED)), -np.inf)
        if np.isinf(gain[pick := gain.argmax()]):
            break
        pivots[step] = (kernel(points[pick], points) - pivots[:step, pick] @ pivots[:step]) / np.sqrt(left[pick])
        left -= pivots[step] ** 2
        left[pick] = 0
        picks.append(pick)
        gains.append(gain[pick])
    return np.array(picks), np.array(gains)


def dpp(pool: Pool, target: Rows | None, budget: int, rng: np.random.Generator) -> Picked:
    """With a target, a row's log quality is its best cosine to it, standardised."""
    if budget > MOST_ROWS:
        raise TooLargeError(f"dpp chooses at most {MOST_ROWS:,} rows. For more, use the method prune.")
    positions = pool.draw(SAMPLE_ROWS, rng) if target is None else shortlist(pool, target, SAMPLE_ROWS, rng)
    points = unit_rows(pool.take(positions).points.astype(np.float64))
    quality = np.zeros(len(positions))
    if target is not None:
        likeness = most_similar(points, unit_rows(target.points), 1)[1][:, 0]
        quality = (likeness - likeness.mean()) / (likeness.std() or 1)
    picks, gains = greedy_map(points, quality, budget)
    if len(picks) < budget:
        warnings.warn(f"After {len(picks):,} rows the others add no diversity, so dpp stopped there.", stacklevel=3)
    return positions[picks], gains


def log_det_distance(embeddings: Any, *, rng: Seed = 0) -> float:
    """How much less diverse some rows are than as many uniform points on the sphere (Wang et al. 2024).

    It is the difference of the log determinants of their Gaussian kernels, divided by the rows: near 0 for uniform
    rows, and larger for redundant ones. A copy adds a large but finite term. Compare only sets of equal size and
    dimension. The kernel's width is this library's choice, so figures differ from the paper's.

    >>> x = np.random.default_rng(1).normal(size=(100, 16))
    >>> abs(log_det_distance(x)) < 0.05 < log_det_distance(x + 2)
    True
    """
    points = unit_rows(as_floats(embeddings, "embeddings", ndim=(2,)).astype(np.float64))
    if not 1 <= len(points) <= MOST_ROWS:
        raise TooLargeError(f"The distance takes 1 to {MOST_ROWS:,} rows, not {len(points):,}. Take a sample.")
    uniform = unit_rows(np.random.default_rng(rng).normal(size=points.shape))
    best, own = (np.linalg.slogdet(kernel(x, x) + EXHAUSTED * np.eye(len(x)))[1] for x in (uniform, points))
    return float(best - own) / len(points)
