"""DsDm: selection by datamodels (Engstrom et al. 2024), estimated by TRAK (Park et al. 2023) on linear heads."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from deadreckon._base.errors import TooFewError
from deadreckon._base.progress import track
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.head import fit_head, predicted
from deadreckon.selection._pool import SAMPLE_ROWS, Picked, Pool, Rows
from deadreckon.selection._teacher import PENALTY, Teacher

MODELS = 4
DAMPING = 1.0


def log_odds_slopes(logits: Array, labels: Array) -> Array:
    """The gradient, in the logits, of the log odds of each row's label."""
    return labels - predicted(np.where(labels > 0, -np.inf, logits))


def trak_direction(design: Array, slopes: Array, wanted: Array) -> Array:
    """(G'G + damping)^-1 ``wanted``, where a row of G is a design row times its slopes. Nothing is projected."""

    def product(flat: Array) -> Array:
        along = np.einsum("ij,ij->i", design @ flat.reshape(wanted.shape), slopes)
        return (design.T @ (along[:, None] * slopes)).ravel() + DAMPING * flat

    return cg(LinearOperator((wanted.size,) * 2, product, dtype=float), wanted.ravel(), rtol=1e-4)[0].reshape(
        wanted.shape
    )


def dsdm(pool: Pool, target: Rows, budget: int, rng: np.random.Generator) -> Picked:
    """The score is a row's estimated effect on the target's mean log odds, over heads trained on random halves."""
    sample = pool.take(pool.draw(SAMPLE_ROWS, rng))
    teacher = Teacher(sample := sample[sample.labelled])
    if teacher.classes is None or pool.labelled < budget:
        raise TooFewError("dsdm needs a class label on at least as many pool rows as the budget. Use another method.")
    design = teacher.design(sample)
    labels = teacher.targets(sample)
    asked = teacher.design(target)
    answers = teacher.answers(target)
    asked = asked[answers.any(axis=1)]
    answers = answers[answers.any(axis=1)]
    heads = []
    for _ in track(range(MODELS), "Training heads"):
        half = rng.permutation(len(design))[: len(design) // 2]
        theta = fit_head(design[half], labels[half], PENALTY, start=teacher.theta, tolerance=1e-6)
        wanted = asked.T @ log_odds_slopes(asked @ theta, answers) / len(asked)
        heads.append((theta, trak_direction(design, log_odds_slopes(design @ theta, labels), wanted)))

    def score(block: Rows) -> Array:
        x = teacher.design(block)
        y = teacher.targets(block)
        effects = [(x @ direction * log_odds_slopes(x @ theta, y)).sum(axis=1) for theta, direction in heads]
        room = [1 - (predicted(x @ theta) * y).sum(axis=1) for theta, _ in heads]
        return np.where(block.labelled, np.mean(effects, axis=0) * np.mean(room, axis=0) * y.any(axis=1), -np.inf)

    return pool.best(score, budget)
