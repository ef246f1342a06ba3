"""Conformal thresholds for all rows, or by class or group, with or without weights."""

import warnings
from typing import Any, Literal

import numpy as np

from deadreckon._base.errors import InputError, MismatchError, MissingError, OptionError, listing
from deadreckon._numerics.arrays import Array, as_floats, row_name
from deadreckon._numerics.quantile import conformal_quantile, effective_size, rows_needed, weighted_quantile
from deadreckon.outputs import Outputs, task_of

Per = Literal["class", "group"] | None


class Thresholds:
    """``kept`` marks the rows, among those that the weights were given for, that the scores belong to."""

    def __init__(self, scores: Array, rows: Outputs, coverage: float, per: Per, weights: Any, kept: Array) -> None:
        self.coverage = coverage
        self.per = per
        self.columns = rows.group_names
        weights = None if weights is None else _checked(weights, len(kept))[kept]
        self.effective_rows = float(len(scores)) if weights is None else effective_size(weights)
        if per == "class":
            masks: dict[tuple[str, ...], Any] = {(name,): rows.labels == at for at, name in enumerate(rows.classes)}
        else:
            masks = self._masks(rows)
        self.counts = {name: int(mask.sum()) for name, mask in masks.items()}
        self.fixed = {name: conformal_quantile(scores[mask], coverage) for name, mask in masks.items()}
        self.weighted = None if weights is None else {name: (scores[m], weights[m]) for name, m in masks.items()}

    def of(self, rows: Outputs, weights: Any) -> Array:
        """(n, 1) thresholds, or (n, k) by class or for (n, k) weights. An unseen group's threshold is infinite."""
        if (weights is None) != (self.weighted is None):
            raise OptionError("Give weights to both fit and predict, or to neither: a new row's own weight counts.")
        own = np.ones((len(rows), 1)) if weights is None else _checked(weights, len(rows), rows).reshape(len(rows), -1)
        if self.per == "class":
            own = np.broadcast_to(own, (len(rows), len(self.fixed)))
            places: dict[tuple[str, ...], Any] = {name: (slice(None), at) for at, name in enumerate(self.fixed)}
            if self.weighted is None:
                return np.broadcast_to(np.array(list(self.fixed.values())), own.shape)
        else:
            places = {name: mask for name, mask in self._masks(rows).items() if name in self.fixed}
        result = np.full(own.shape, np.inf)
        for name, place in places.items():
            if self.weighted is None:
                result[place] = self.fixed[name]
            elif self.weighted[name][1].sum() > 0:
                result[place] = weighted_quantile(*self.weighted[name], self.coverage, own[place])
        return result

    def _masks(self, rows: Outputs) -> dict[tuple[str, ...], Array]:
        if self.per is None:
            return {(): np.ones(len(rows), bool)}
        names, codes = cells_of(rows, self.columns)
        return {name: codes == at for at, name in enumerate(names)}


def cells_of(rows: Outputs, columns: tuple[str, ...]) -> tuple[list[tuple[str, ...]], Array]:
    """The combinations that occur of those group columns, and each row's position among them."""
    groups = rows._require("groups", "Working by group").reshape(len(rows), -1)
    if missing := [name for name in columns if name not in rows.group_names]:
        raise MissingError(rows._about(f"the group columns {listing(missing)} are missing. Add them."))
    found = [np.unique(groups[:, rows.group_names.index(name)], return_inverse=True) for name in columns]
    codes = np.zeros(len(rows), np.int64)
    for levels, at in found:
        _, first, codes = np.unique(codes * len(levels) + at, return_index=True, return_inverse=True)
    return [tuple(str(levels[at[row]]) for levels, at in found) for row in first], codes


def warn_if_too_few(thresholds: Thresholds, result: str) -> None:
    needed = rows_needed(thresholds.coverage)
    if few := [", ".join(name) or "the reference" for name, count in thresholds.counts.items() if count < needed]:
        message = (
            f"This coverage needs {needed:,} labelled rows, and there are fewer in {listing(few)}: expect {result}."
        )
        warnings.warn(message, stacklevel=3)


def _checked(weights: Any, count: int, rows: Outputs | None = None) -> Array:
    by_class = rows is not None and task_of(rows).has_classes
    values = as_floats(weights, "weights", ndim=(1, 2) if by_class else (1,)).astype(np.float64, copy=False)
    if len(values) != count or (rows is not None and values.shape[1:] not in ((), (len(rows.classes),))):
        raise MismatchError(f"weights has shape {values.shape} for {count:,} rows. Give one weight a row.")
    if values.min() < 0:
        raise InputError(f"weights is negative in {row_name(np.argwhere(values < 0)[0, 0])}. Give density ratios.")
    return values
