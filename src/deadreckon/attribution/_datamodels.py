"""Datamodels of any training procedure."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from deadreckon._base.errors import InputError, MismatchError, OptionError, check_fraction
from deadreckon._base.progress import track
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, Seed, as_floats
from deadreckon.attribution._result import Attribution
from deadreckon.io import PathLike, load_object, save_object

FEWEST_MODELS = 20
Train = Callable[[Array, int], Any]


@saveable("datamodel_run")
@dataclass(frozen=True)
class Run:
    """One finished training, with its subset as packed bits."""

    key: str
    subset: Array
    outputs: Array


def datamodels(
    train: Train,
    rows: int,
    *,
    models: int = 1000,
    fraction: float = 0.5,
    workers: int = 1,
    resume: PathLike | None = None,
    key: str = "",
    rng: Seed = 0,
) -> Attribution:
    """Train on many random subsets, and regress each query's output on which rows were in (Ilyas et al. 2022).

    ``train(positions, seed)`` trains on those of the ``rows`` training rows and returns one number a query, where
    larger is better: usually the right class's logit less the largest other. The lasso's penalty is chosen on held-out
    runs. ``explained`` says how well that worked; it is near zero with too few ``models``, or when the effects of rows
    do not add up. ``spread`` is the standard error of a row's effect. Queries should not be training rows.

    ``workers`` processes train at once. With a folder as ``resume``, each finished run is kept there, and a later
    call trains only what is missing. Change ``key`` when the data or the function change: old runs are then refused.

    >>> found = datamodels(lambda positions, seed: [2.0 * (3 in positions)], rows=10, models=100)
    >>> found.scores.round(1).tolist()[0][2:5]
    [0.0, 2.0, 0.0]
    """
    if models < FEWEST_MODELS or rows < 2 or workers < 1:
        raise OptionError(f"Datamodels need at least {FEWEST_MODELS} models, 2 rows and 1 worker.")
    check_fraction("fraction", fraction)
    root = int(np.random.default_rng(rng).integers(2**63))
    streams = [np.random.default_rng([root, run]) for run in range(models)]
    masks = np.array([_subset(stream, rows, fraction) for stream in streams])
    seeds = [int(stream.integers(2**31)) for stream in streams]
    outputs = _outputs(train, masks, seeds, workers, None if resume is None else Path(resume), key)
    design = np.asfortranarray(masks, np.float32)
    scores, errors, explained = zip(*(_lasso(design, column) for column in track(outputs.T, "Regressing")), strict=True)
    spread = np.outer(errors, np.ones(rows)) / np.sqrt(models * fraction * (1 - fraction))
    return Attribution(np.array(scores), spread, np.array(explained))


def _subset(rng: np.random.Generator, rows: int, fraction: float) -> Array:
    """Rows enter independently, since subsets of one size would be collinear with the constant."""
    while not (mask := rng.random(rows) < fraction).any():
        pass
    return mask


def _run(train: Train, mask: Array, seed: int, file: Path | None, key: str) -> Array:
    outputs = np.atleast_1d(as_floats(train(np.flatnonzero(mask), seed), "The training function's result", ndim=(0, 1)))
    if file is not None:
        save_object(file, Run(key, np.packbits(mask), outputs))
    return outputs


def _outputs(train: Train, masks: Array, seeds: list[int], workers: int, folder: Path | None, key: str) -> Array:
    from joblib import Parallel, delayed

    files = [None if folder is None else folder / f"run-{run}.saved" for run in range(len(masks))]
    done = {}
    for at, file in enumerate(files):
        if file is not None and file.exists():
            run = load_object(file, Run)
            if run.key != key or not np.array_equal(run.subset, np.packbits(masks[at])):
                raise MismatchError(f"{folder} holds runs on other data or with other options. Give another folder.")
            done[at] = run.outputs
    missing = [at for at in range(len(masks)) if at not in done]
    jobs = (delayed(_run)(train, masks[at], seeds[at], files[at], key) for at in missing)
    done |= dict(
        zip(missing, track(Parallel(workers, return_as="generator")(jobs), "Training", len(missing)), strict=True)
    )
    if len(sizes := {len(outputs) for outputs in done.values()}) > 1:
        raise InputError(f"The training function returned {min(sizes)} and {max(sizes)} values. Return one a query.")
    return np.array([done[at] for at in range(len(masks))], np.float64)


def _lasso(masks: Array, outputs: Array) -> tuple[Array, float, float]:
    """Coefficients, and on held-out runs the root mean squared error and the explained share of variance."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import Lasso

    if not np.ptp(outputs):
        return np.zeros(masks.shape[1]), 0.0, 0.0
    held = len(masks) // 5
    scale = outputs.std()
    values = ((outputs - outputs.mean()) / scale).astype(np.float32)
    lasso = Lasso(warm_start=True, tol=1e-3, max_iter=200)
    path = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # A penalty whose fit is poor loses on the held-out runs.
        for alpha in np.abs(values @ masks).max() / len(masks) * np.geomspace(1, 1e-3, 20):
            lasso.set_params(alpha=float(alpha)).fit(masks[held:], values[held:])
            path.append((float(np.mean((lasso.predict(masks[:held]) - values[:held]) ** 2)), float(alpha)))
            if min(path) not in path[-3:]:
                break
        error, best = min(path)
        lasso.set_params(alpha=best).fit(masks, values)
    explained = max(0.0, 1 - error / float(values[:held].var() or error or 1))
    return scale * lasso.coef_.astype(np.float64) + 0.0, scale * np.sqrt(error), explained
