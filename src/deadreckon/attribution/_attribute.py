"""Attribution through a linear head that is refitted on saved embeddings."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from deadreckon._base.errors import OptionError
from deadreckon._base.progress import track
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.head import fit_head, fit_sparse_head
from deadreckon.attribution._datamodels import datamodels
from deadreckon.attribution._influence import influence
from deadreckon.attribution._problem import Problem, paired
from deadreckon.attribution._representer import contrasts, representers, sparse_head
from deadreckon.attribution._result import Attribution
from deadreckon.io import PathLike
from deadreckon.outputs import Outputs

RETRAININGS = {"influence": 10, "representer": 10, "datamodels": 1000}


def attribute(
    train: Outputs,
    queries: Outputs,
    *,
    method: str = "influence",
    retrainings: int | None = None,
    workers: int = 1,
    resume: PathLike | None = None,
    rng: Seed = 0,
) -> Attribution:
    """How much each training row helps each query towards its label, or without one towards its predicted class.

    This explains a linear head refitted on the embeddings (or features), not the network that made them. A row that
    shaped the embeddings gets no credit for that. Training rows without a label score zero.

    - ``"influence"`` (Koh and Liang 2017): the rise in the query's loss if the row were left out, to first order.
    - ``"representer"`` (Tsai et al. 2023): the row's term in the margin of a head with an L1 penalty.
    - ``"datamodels"`` (Ilyas et al. 2022): its effect on the margin over heads trained on random halves, for which
      ``workers`` and ``resume`` are those of ``datamodels``.

    A convex head has no seed to vary, so the first two take their spread (Nguyen et al. 2023) from refits under
    bootstrap weights on the other rows. ``retrainings`` is 10 for them and 1,000 for datamodels.

    >>> x = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([[-2, 0], [2, 0]], 30, axis=0)
    >>> train = dr.Outputs(embeddings=x, labels=["b"] + ["a"] * 29 + ["b"] * 30)
    >>> int(attribute(train, dr.Outputs(embeddings=x[:1], labels=["a"])).scores.argmin())
    0
    """
    check_options(method, retrainings, workers, resume)
    (train, queries) = paired(train, queries)
    generator = np.random.default_rng(rng)
    problem = Problem.of(train, queries, rng=generator)
    found = explain(problem, queries, method, retrainings, workers, resume, generator)
    scores, spread = np.zeros((2, len(queries), len(train)))
    scores[:, problem.rows] = found.scores
    spread[:, problem.rows] = found.spread
    return Attribution(scores, spread, found.explained)


def check_options(method: str, retrainings: int | None, workers: int, resume: PathLike | None) -> None:
    if method not in RETRAININGS:
        raise OptionError(f"The method must be one of {', '.join(RETRAININGS)}, not {method!r}.")
    if retrainings is not None and retrainings < 2:
        raise OptionError(f"A spread needs at least 2 retrainings, not {retrainings}.")
    if method != "datamodels" and (workers != 1 or resume is not None):
        raise OptionError("workers and resume are for the method datamodels. Choose it, or leave them out.")


def explain(
    problem: Problem,
    queries: Outputs,
    method: str,
    retrainings: int | None,
    workers: int,
    resume: PathLike | None,
    rng: np.random.Generator,
) -> Attribution:
    """Scores for the problem's rows."""
    design = problem.design_of(queries)
    wanted = problem.wanted(queries)
    count = retrainings or RETRAININGS[method]
    if method == "influence":
        return _with_spread(partial(influence, problem, design, wanted), len(problem.rows), count, rng)
    if method == "representer":
        penalty, theta = sparse_head(problem)
        signs = contrasts(design @ theta, wanted)

        def terms(weights: Array) -> Array:
            refit = fit_sparse_head(problem.design, problem.targets, penalty, weights=weights, start=theta)
            return representers(problem, design, signs, penalty, refit)

        return _with_spread(terms, len(problem.rows), count, rng)
    digest = hashlib.sha256()
    for array in (problem.design, problem.targets, design, wanted):
        digest.update(array.astype(np.float32).tobytes())
    options: dict[str, Any] = {"models": count, "workers": workers, "resume": resume, "key": digest.hexdigest()}
    return datamodels(partial(margins, problem, design, wanted), len(problem.rows), rng=rng, **options)


def margins(problem: Problem, design: Array, wanted: Array, rows: Array, seed: int) -> Array:
    """The queries' margins, or their negative absolute errors, under a head trained on some rows."""
    theta = fit_head(problem.design[rows], problem.targets[rows], problem.penalty, start=problem.theta, tolerance=1e-5)
    outputs = design @ theta
    return -np.abs(outputs - wanted)[:, 0] if problem.regression else (contrasts(outputs, wanted) * outputs).sum(axis=1)


def _with_spread(score: Callable[[Array], Array], rows: int, count: int, rng: np.random.Generator) -> Attribution:
    """A row's own weight stays one, so each retraining is two fits: either half of the rows is held, and the other
    gets weights of twice the Bayesian bootstrap's variance."""
    scores = score(np.ones(rows))
    sums, squares = np.zeros((2, *scores.shape))
    for _ in track(range(count), "Retraining the head"):
        half = rng.permutation(rows) < rows // 2
        for held in (half, ~half):
            change = (score(np.where(held, 1, rng.gamma(0.5, 2, rows))) - scores) * held
            sums += change
            squares += change**2
    return Attribution(scores, np.sqrt(np.maximum(squares - sums**2 / count, 0) / (count - 1)))
