"""Faults in one column of a table at a time. A table is a pandas data frame or a two-dimensional array."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.perturbations._perturbation import Perturbation

SHARES = (0.1, 0.25, 0.5, 0.75, 1.0)
UNSEEN = "(unseen)"


def for_table(table: Any) -> tuple[Perturbation, ...]:
    """For each column: missing or stuck; and rescaled or noisy for numbers, or a new category for the rest.

    The table gives the medians and spreads.

    >>> [change.name for change in for_table(np.arange(3.0)[:, None])]
    ['missing:0', 'stuck:0', 'rescaled:0', 'noisy:0']
    """
    names = table.columns if hasattr(table, "columns") else range(table.shape[1])
    return tuple(change for at, name in enumerate(names) for change in _for_column(at, name, _column(table, at)))


def _for_column(at: int, name: object, values: Array) -> Iterator[Perturbation]:
    if values.dtype.kind in "mM":
        return
    numeric = values.dtype.kind in "iuf"
    known = values[~np.isnan(values)] if numeric else values[[isinstance(v, str | int | np.bool_) for v in values]]
    if not len(known):
        return
    if numeric:
        usual = np.quantile(known, 0.5, method="lower")
    else:
        _, first, counts = np.unique(known.astype(str), return_index=True, return_counts=True)
        usual = known[first[counts.argmax()]]
    yield Perturbation(f"missing:{name}", _replacing(at, np.nan), SHARES, "missing in {:.0%} of rows", "column")
    yield Perturbation(f"stuck:{name}", _replacing(at, usual), SHARES, "stuck in {:.0%} of rows", "column")
    if numeric:
        whole = bool((known % 1 == 0).all())
        rescale = _moving(at, whole, lambda column, factor, _: column * factor)
        noise = _moving(at, whole, _noise(known))
        yield Perturbation(f"rescaled:{name}", rescale, (1.1, 1.25, 1.5, 2, 10), "multiplied by {}", "column")
        yield Perturbation(f"noisy:{name}", noise, (0.1, 0.25, 0.5, 1, 2), "noise of {} deviations", "augmentation")
    elif isinstance(usual, str):
        yield Perturbation(f"new_category:{name}", _replacing(at, UNSEEN), SHARES, "new in {:.0%} of rows", "category")


def _replacing(at: int, value: Any) -> Callable[[Any, float, Sequence[int]], Any]:
    def change(table: Any, share: float, seeds: Sequence[int]) -> Any:
        column = _column(table, at)
        hit = np.array([np.random.default_rng([seed, at]).random() < share for seed in seeds])
        if column.dtype.kind not in "iuf" and (value is np.nan or value is UNSEEN):
            column = column.astype(object)
        return _with_column(table, at, np.where(hit, value, column))

    return change


def _noise(known: Array) -> Callable[[Array, float, Array], Array]:
    """Noisy values stay within the column's range, so that a count never turns negative."""
    deviation = known.std()
    lowest = known.min()
    highest = known.max()
    return lambda column, size, draws: np.clip(column + size * deviation * draws, lowest, highest)


def _moving(
    at: int, whole: bool, move: Callable[[Array, float, Array], Array]
) -> Callable[[Any, float, Sequence[int]], Any]:
    def change(table: Any, setting: float, seeds: Sequence[int]) -> Any:
        column = _column(table, at)
        draws = np.array([np.random.default_rng([seed, at]).standard_normal() for seed in seeds])
        moved = move(column.astype(np.float64), setting, draws)
        kind = column.dtype if column.dtype.kind == "f" else np.int64
        return _with_column(table, at, (moved.round() if whole else moved).astype(kind))

    return change


def _column(table: Any, at: int) -> Array:
    if not hasattr(table, "columns"):
        return np.asarray(table[:, at])
    column = table.iloc[:, at]
    return column.to_numpy(object if column.dtype.name == "category" else None)


def _with_column(table: Any, at: int, values: Array) -> Any:
    if not hasattr(table, "columns"):
        changed = table.astype(np.result_type(table, values))
        changed[:, at] = values
        return changed
    changed = table.copy()
    before = table.iloc[:, at]
    changed.isetitem(at, values)
    if before.dtype.name == "category":
        levels = [*before.cat.categories, *([UNSEEN] if UNSEEN in values.tolist() else [])]
        changed.isetitem(at, changed.iloc[:, at].astype("category").cat.set_categories(levels))
    return changed
