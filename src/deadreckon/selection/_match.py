"""Greedy selection for a ridge head that gives the right answers on the target."""

import numpy as np

from deadreckon._base.errors import TooFewError
from deadreckon._base.progress import track
from deadreckon._numerics.arrays import Array
from deadreckon.selection._nearest import shortlist
from deadreckon.selection._pool import SAMPLE_ROWS, Picked, Pool, Rows
from deadreckon.selection._teacher import Teacher

RIDGE = 3.0
CONSTANT = 0.3
"""The constant column's value beside rows of length one."""


def match(pool: Pool, target: Rows, budget: int, rng: np.random.Generator) -> Picked:
    """Each step adds the row that most lowers a ridge head's squared error on the target. The score is that fall."""
    positions = shortlist(pool, target, max(SAMPLE_ROWS, 3 * budget) * pool.size // pool.labelled, rng)
    rows = pool.take(positions)
    positions = positions[rows.labelled]
    rows = rows[rows.labelled]
    if len(rows) < budget:
        raise TooFewError(f"Only {len(rows):,} of the rows near the target have labels. Use the method nearest.")
    teacher = Teacher(rows)
    points = teacher.design(rows)
    asked = teacher.design(target)
    labels = teacher.targets(rows)
    answers = teacher.answers(target)
    points[:, -1] = asked[:, -1] = CONSTANT
    level = labels.mean(axis=0)
    picks, gains = greedy_ridge(points, labels - level, asked, answers - level, budget)
    return positions[picks], gains


def greedy_ridge(points: Array, labels: Array, asked: Array, answers: Array, budget: int) -> Picked:
    """Exact greedy steps by rank-one updates, each O(rows x (dimensions + classes)).

    With S the inverse of the chosen rows' regularised Gram matrix, adding row p moves the coefficients by
    S p r' / (1 + p'Sp), where r is its residual. The fall in the error follows from p'Sp, p'S pull and p'S gram S p.
    """
    gram = asked.T @ asked / len(asked)
    pull = asked.T @ answers / len(asked)
    inverse = np.eye(len(gram)) / RIDGE
    residuals = labels.copy()
    variance = 1 + np.einsum("ij,ij->i", points, points) / RIDGE
    reach = np.einsum("ij,ij->i", points @ gram, points) / RIDGE**2
    pulls = points @ pull / RIDGE
    picks = np.zeros(budget, np.int64)
    gains = np.zeros(budget)
    single = points.astype(np.float32)
    for step in track(range(budget), "Choosing rows"):
        gain = (
            2 * np.einsum("ij,ij->i", pulls, residuals) - reach * np.einsum("ij,ij->i", residuals, residuals) / variance
        ) / variance
        gain[picks[:step]] = -np.inf
        picks[step] = pick = gain.argmax()
        gains[step] = gain[pick]
        own = variance[pick]
        change = residuals[pick] / variance[pick]
        direction = inverse @ points[pick]
        bent = gram @ direction
        along = single @ direction.astype(np.float32)
        across = single @ (inverse @ bent).astype(np.float32)
        pull -= np.outer(bent, change)
        pulls -= np.column_stack([across, along]) @ np.vstack([change, direction @ pull / own])
        reach += along * (along * (direction @ bent) / own - 2 * across) / own
        residuals -= np.outer(along, change)
        variance -= along**2 / own
        inverse -= np.outer(direction, direction / own)
    return picks, gains
