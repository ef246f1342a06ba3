"""Heads that treat all groups as equally common."""

import numpy as np

from deadreckon._base.errors import TooFewError
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.head import fit_head, fit_sparse_head, with_constant
from deadreckon.adaptation import GroupHead, Linear
from deadreckon.shortcuts._training import Training, best_setting, class_head

PENALTIES = (1e-3, 3e-4, 1e-4)
"""On the squared coefficients, beside the mean loss."""
BOOSTS = (0.0, 0.15, 0.3, 0.45)
DFR_STRENGTHS = (1.0, 0.7, 0.3, 0.1, 0.07, 0.03, 0.01)
DFR_DRAWS = 20
SHRINKAGES = (0.01, 0.1, 0.5, 2.0)


def balanced(training: Training, rng: np.random.Generator) -> GroupHead:
    """A softmax over the groups, each of equal weight, whose logits are then raised by ``boost`` x ln(1 / size).

    A head fits a small group's rows better than it predicts new ones. The boost makes up for that.
    """

    def fit_each(rows: Training, penalties: tuple[float, ...] = PENALTIES) -> list[GroupHead]:
        design = with_constant(rows.points)
        sizes = rows.sizes
        heads = []
        theta = None
        targets = np.eye(len(sizes))[rows.groups]
        weights = 1 / sizes[rows.groups]
        for penalty in penalties:
            theta = fit_head(design, targets, penalty * weights.sum(), weights=weights, start=theta, tolerance=1e-6)
            heads += [GroupHead(Linear(theta[:-1], theta[-1] - boost * np.log(sizes)), rows.owners) for boost in BOOSTS]
        return heads

    penalty, boost = divmod(best_setting(training, fit_each), len(BOOSTS))
    return fit_each(training, (PENALTIES[penalty],))[boost]


def dfr(training: Training, rng: np.random.Generator) -> GroupHead:
    """The mean of sparse heads on equal draws from each group of the reference. Kirichenko, Izmailov, Wilson 2023."""
    training = training.take(training.in_reference)
    counts = np.bincount(training.groups)
    if counts.min() < 2:
        raise TooFewError("dfr cuts every group to the size of the smallest, which has one row. Use balanced.")
    scale = np.append(training.points.std(axis=0), 1)
    scale[scale < 1e-9] = 1

    def fit(rows: Training, strength: float) -> Array:
        members = [np.flatnonzero(rows.groups == group) for group in np.unique(rows.groups)]
        drawn = np.concatenate([rng.choice(own, min(map(len, members)), replace=False) for own in members])
        design = with_constant(rows.points[drawn]) / scale
        return fit_sparse_head(design, rows.targets[drawn], 1 / strength) / scale[:, None]

    best = best_setting(training, lambda rows: [class_head(fit(rows, strength)) for strength in DFR_STRENGTHS])
    return class_head(np.mean([fit(training, DFR_STRENGTHS[best]) for _ in range(DFR_DRAWS)], axis=0))


def generative(training: Training, rng: np.random.Generator) -> GroupHead:
    """One Gaussian a group, with a shared covariance. A variant, on embeddings, of Li, Kumar, Pathak 2025."""

    def fit_each(rows: Training) -> list[GroupHead]:
        return [gaussian_head(rows, shrinkage) for shrinkage in SHRINKAGES]

    return gaussian_head(training, SHRINKAGES[best_setting(training, fit_each)])


def gaussian_head(rows: Training, shrinkage: float) -> GroupHead:
    means = np.array([rows.points[rows.groups == group].mean(axis=0) for group in np.unique(rows.groups)])
    residuals = rows.points - means[rows.groups]
    covariance = residuals.T @ residuals / len(residuals)
    covariance += (shrinkage * np.diag(covariance).mean() + 1e-12) * np.eye(len(covariance))
    slopes = np.linalg.solve(covariance, means.T)
    within_class = -np.log(np.bincount(rows.owners)[rows.owners])
    return GroupHead(Linear(slopes, within_class - np.sum(means.T * slopes, axis=0) / 2), rows.owners)
