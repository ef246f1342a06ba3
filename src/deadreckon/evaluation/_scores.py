"""The check on a table of models' results."""

from typing import Any

import numpy as np

from deadreckon._base.errors import InputError, TooFewError
from deadreckon._numerics.arrays import Array, as_array, as_floats, row_name

FEWEST_MODELS = 4


def check_results(values: Any, ndim: tuple[int, ...] = (2, 3)) -> Array:
    """(models, items) scores from 0 to 1, or (models, items, classes) probabilities."""
    results = as_floats(values, "scores", ndim=ndim).astype(np.float64)
    if not results.size:
        raise TooFewError(f"scores is empty: its shape is {results.shape}.")
    if (outside := (results < 0) | (results > 1 + 1e-6)).any():
        where = np.unravel_index(outside.argmax(), outside.shape)
        raise InputError(f"scores is {results[where]:g} in {row_name(where[0])}. Scale the scores to lie from 0 to 1.")
    if results.ndim == 3 and (off := np.abs(results.sum(axis=2) - 1) > 0.02).any():
        model, item = np.argwhere(off)[0]
        raise InputError(
            f"The probabilities of model {model} on item {item} sum to {results[model, item].sum():.3g}, not 1."
        )
    return results


def check_known(values: Any, labels: Any) -> tuple[Array, Array | None]:
    """Known models' results, and for probabilities each item's right class."""
    results = check_results(values)
    if len(results) < FEWEST_MODELS or results.shape[1] < 2:
        raise TooFewError(
            f"At least {FEWEST_MODELS} models and 2 items are needed, and there are {len(results)} and "
            f"{results.shape[1]}. Give one row a model and one column an item."
        )
    if (results.ndim == 3) != (labels is not None):
        raise InputError("Give labels with (models, items, classes) probabilities, and not with a table of scores.")
    if labels is None:
        return results, None
    answers = as_array(labels, "labels")
    if answers.shape != results.shape[1:2] or answers.dtype.kind not in "iu" or answers.max() >= results.shape[2]:
        raise InputError(f"labels must be {results.shape[1]} class positions, each below {results.shape[2]}.")
    return results, answers


def marks(results: Array, labels: Array | None) -> Array:
    """Each model's score on each item."""
    return results if results.ndim == 2 else (results.argmax(axis=2) == labels).astype(np.float64)
