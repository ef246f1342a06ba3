"""Credible sets of von Mises-Fisher posteriors (Kirchhof, Kasneci, Oh 2023)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deadreckon._base.errors import InputError, OptionError, check_fraction
from deadreckon._numerics.arrays import Array, as_floats, row_name, same_rows
from deadreckon._numerics.blocks import PRODUCT_CELLS, row_blocks
from deadreckon._numerics.quantile import LEVEL, conformal_quantile
from deadreckon.embeddings._inputs import directions

CELLS = 2048


def credible_cosine(concentrations: Any, dimensions: int, *, level: float = LEVEL) -> Array:
    """For each posterior, the cosine to its mode that bounds the smallest region of mass ``level``.

    >>> credible_cosine([20.0], 3, level=0.95).round(4)
    array([0.8502])
    """
    kappa = _checked(concentrations)
    level = check_fraction("level", level)
    if dimensions < 2:
        raise InputError(f"A sphere needs at least 2 dimensions, not {dimensions}.")
    cosines = np.empty(len(kappa))
    for block in row_blocks(len(kappa), CELLS):
        cosines[block] = np.cos(_angle(kappa[block, None], dimensions, level))
    return cosines


def _angle(kappa: Array, dimensions: int, level: float) -> Array:
    """The quantile of the angle, by the midpoint rule over the range that holds any mass."""
    width = np.minimum(np.pi, (np.sqrt(dimensions) + 12) / np.sqrt(np.maximum(kappa, 1e-12))) / CELLS
    angles = width * (np.arange(CELLS) + 0.5)
    log_density = -2 * kappa * np.sin(angles / 2) ** 2 + (dimensions - 2) * np.log(np.sin(angles))
    mass = np.exp(log_density - log_density.max(axis=1, keepdims=True))
    below = np.cumsum(mass, axis=1)
    wanted = level * below[:, -1]
    at = np.arange(len(kappa)), (below < wanted[:, None]).sum(axis=1)
    return width[:, 0] * (at[1] + 1 - (below[at] - wanted) / mass[at])


def _checked(concentrations: Any) -> Array:
    kappa = as_floats(concentrations, "concentrations", ndim=(1,)).astype(float)
    if (kappa < 0).any():
        raise InputError(f"concentrations is negative in {row_name((kappa < 0).argmax())}.")
    return np.maximum(kappa, 1e-12)


def _surprise(dimensions: int, means: Any, concentrations: Any, matches: Any) -> Array:
    """How far each posterior's log-density at the match lies below that at its mode."""
    modes = directions(means, "held_out means", dimensions)
    found = directions(matches, "held_out matches", dimensions)
    kappa = _checked(concentrations)
    same_rows(means=modes, concentrations=kappa, matches=found)
    return kappa * (1 - np.einsum("ij,ij->i", modes, found))


def credible_sets(
    means: Any, concentrations: Any, gallery: Any, *, held_out: Sequence[Any] | None = None, level: float = LEVEL
) -> list[Array]:
    """For each query's posterior, the positions of the gallery items inside its region, nearest first.

    ``held_out`` is the means and the concentrations of other queries, and the embedding of each one's true match.
    The regions are the posteriors' own, scaled by split conformal prediction on those rows. So a new query's match
    is in its set with probability ``level``, even if the concentrations are wrong. A set may be empty.
    """
    if held_out is None:
        raise OptionError(
            "A posterior's own level does not hold on real data. Give held_out=(means, concentrations, matches): "
            "queries that the model was not trained on, with the embedding of each one's true match."
        )
    items = directions(gallery, "gallery")
    modes = directions(means, "means", items.shape[1])
    reach = conformal_quantile(_surprise(items.shape[1], *held_out), check_fraction("level", level))
    bounds = 1 - reach / _checked(concentrations)
    same_rows(means=modes, concentrations=bounds)
    sets = []
    for block in row_blocks(len(modes), len(items), PRODUCT_CELLS):
        for cosines, bound in zip(modes[block] @ items.T, bounds[block], strict=True):
            inside = np.flatnonzero(cosines >= bound)
            sets.append(inside[np.argsort(-cosines[inside], kind="stable")])
    return sets
