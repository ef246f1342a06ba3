"""Training labels that the other rows contradict."""

from dataclasses import dataclass

import numpy as np

from deadreckon._base.progress import track
from deadreckon._numerics.arrays import Array, Seed, unit_rows
from deadreckon._numerics.head import fit_head, predicted
from deadreckon._numerics.neighbours import most_similar
from deadreckon.attribution._problem import Problem
from deadreckon.outputs import Outputs

FOLDS = 10
NEIGHBOURS = 10
VOTE = 0.3
"""The neighbours' share in a row's class probabilities."""
IN_DOUBT = 0.9


@dataclass(frozen=True)
class LabelErrors:
    """One value a training row in each field."""

    doubt: Array
    """From 0 to 1, for ranking: not a probability. At 0.9 another class is nine times as likely as the label, or the
    outcome is three robust standard deviations from its prediction. NaN without a label."""
    suggested: Array
    """The likeliest class position (-1 without a label), or the predicted outcome."""


def label_errors(train: Outputs, *, rng: Seed = 0) -> LabelErrors:
    """Rank training labels by how strongly heads that never saw the row, and its neighbours, prefer another.

    A second round leaves out the rows that the first one doubts. The model's own scores are not used, since it has
    learned the wrong labels too. Errors that are consistent across similar rows go unseen, and so do those that a
    network has memorised into its embeddings: prefer embeddings from a model that was not trained on these labels.

    >>> x = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([[-3, 0], [3, 0]], 30, axis=0)
    >>> int(label_errors(dr.Outputs(embeddings=x, labels=[0] * 7 + [1] + [0] * 22 + [1] * 30)).doubt.argmax())
    7
    """
    generator = np.random.default_rng(rng)
    problem = Problem.of(train, rng=generator)
    found = doubts(problem, generator)
    doubt = np.full(len(train), np.nan)
    suggested = np.full(len(train), np.nan if problem.regression else -1)
    doubt[problem.rows] = found.doubt
    suggested[problem.rows] = found.suggested
    return LabelErrors(doubt, suggested)


def doubts(problem: Problem, rng: np.random.Generator) -> LabelErrors:
    """For the problem's rows."""
    targets = problem.targets
    trust = np.ones(len(problem.rows))
    if problem.regression:
        values = _held_out(problem, trust, problem.penalty, rng)[:, 0]
        errors = np.abs(values - targets[:, 0])
        typical = 1.4826 * np.median(errors) or 1.0
        return LabelErrors(errors / (errors + typical / 3), values + problem.offset)
    points = unit_rows(problem.design[:, :-1]).astype(np.float32)
    neighbours = most_similar(points, points, NEIGHBOURS, skip_self=True)[0]
    labels = targets.argmax(axis=1)
    for penalty in (problem.penalty, problem.penalty / 3):  # Cleaner labels need less of a penalty.
        votes = np.zeros_like(targets)
        np.add.at(
            votes,
            (np.arange(len(neighbours))[:, None], labels[neighbours]),
            trust[neighbours] / np.sqrt(1 + np.arange(neighbours.shape[1])),
        )
        probs = (1 - VOTE) * _held_out(problem, trust, penalty, rng) + VOTE * votes / votes.sum(axis=1, keepdims=True)
        own = (probs * targets).sum(axis=1)
        rival = (probs * (1 - targets)).max(axis=1)
        trust = np.clip(2 * own / (own + rival), 0.01, 1) ** 2
    return LabelErrors(rival / (own + rival), probs.argmax(axis=1))


def _held_out(problem: Problem, weights: Array, penalty: float, rng: np.random.Generator) -> Array:
    found = np.empty_like(problem.targets)
    for out in track(np.array_split(rng.permutation(len(found)), FOLDS), "Checking labels"):
        kept = weights.copy()
        kept[out] = 0
        theta = fit_head(problem.design, problem.targets, penalty, weights=kept, start=problem.theta, tolerance=1e-6)
        found[out] = predicted(problem.design[out] @ theta)
    return found
