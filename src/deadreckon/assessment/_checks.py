"""Data checks: faults that show in the rows themselves, and need no estimate."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.blocks import map_rows
from deadreckon._numerics.quantile import binomial_lower, binomial_upper
from deadreckon.outputs import Outputs, find_names, task_of
from deadreckon.sampling import independent_share, level_jumps
from deadreckon.shift import NAMED_ROWS, ks_gaps

Problem = Literal[
    "missing",
    "retyped",
    "empty",
    "constant",
    "rescaled",
    "out_of_range",
    "new_categories",
    "stuck_score",
    "collapsed_predictions",
    "swapped",
    "level_jump",
    "duplicates",
    "unreadable",
]

TAIL = 1e-4
"""A share must differ beyond both sides' bounds at this tail, so that thousands of checks raise no false alarm."""
FEWEST_INDEPENDENT = 30
"""Gross faults must show even in the rows of a few units."""
JUMP = 0.3
"""The rise in the share of rows that hold one value, or none, which counts as a fault."""
STRAY = 0.02
"""The share of rows that may be out of range or of a new category."""
FACTOR = 1.5
FAR_FACTOR = 10.0
"""The least change of scale that counts: if the column keeps its shape, and if it keeps it only roughly."""
CALENDAR = re.compile(
    r"(?i)(?:^|[\W_])(hour|day|weekday|dayofweek|dow|weekend|holiday|week|month|quarter|season|year)(?:$|[\W_])"
)


@dataclass(frozen=True)
class Check:
    """A failed check. ``reference`` and ``target`` are shares of rows, but for ``rescaled`` they are typical sizes."""

    column: str
    problem: Problem
    reference: float
    target: float
    values: tuple[str | float, ...] = ()
    """The value that the rows hold, the new categories, the reference's range, or the two types."""

    @property
    def of_feature(self) -> bool:
        return self.problem not in (
            "stuck_score",
            "collapsed_predictions",
            "swapped",
            "level_jump",
            "duplicates",
            "unreadable",
        )


@dataclass(frozen=True)
class _Sizes:
    """The effective number of independent rows on each side."""

    reference: float
    target: float

    @classmethod
    def of(cls, reference: Outputs, target: Outputs) -> "_Sizes":
        sizes = (max(len(o) * independent_share(o), min(len(o), FEWEST_INDEPENDENT)) for o in (reference, target))
        return cls(*sizes)

    def rose(self, before: float, after: float) -> bool:
        """Whether a share of rows rose by more than chance can explain."""
        if after <= before:
            return False
        most = binomial_upper(before * self.reference, self.reference, TAIL)
        return bool(binomial_lower(after * self.target, self.target, TAIL) > most)


def text_in_numeric_columns(reference: Outputs, target: Outputs) -> list[Check]:
    """Columns of numbers that arrive as text. They cannot be aligned, so this runs on the target as it was given."""
    checks = []
    for name, at in zip(
        reference.feature_names, find_names(reference.feature_names, target.feature_names), strict=True
    ):
        if at >= 0 and name not in reference.categories and (levels := target.categories.get(target.feature_names[at])):
            is_text = np.array([*(not _is_number(level) for level in levels), False])
            if is_text.any():
                codes = np.nan_to_num(target._require("features")[:, at], nan=-1).astype(np.int64)
                checks.append(Check(name, "retyped", 0.0, float(is_text[codes].mean()), ("numbers", "text")))
    return checks


def failed_checks(reference: Outputs, target: Outputs, skipped: frozenset[str], positive: int | None) -> list[Check]:
    """``target`` is aligned, and ``skipped`` names the features that are not to be checked. The gravest come first."""
    sizes = _Sizes.of(reference, target)
    derived = task_of(reference).derives_features
    checks = [] if derived else [*_scores(reference, target, sizes, positive)]
    if target.features is not None:
        columns = dict(zip(target.feature_names, target.features.T, strict=True))
        for at, name in enumerate(reference.feature_names):
            if name in skipped:
                continue
            if name not in columns:
                checks.append(Check(name, "missing", 0.0, 1.0))
                continue
            old = reference._require("features")[:, at].copy()
            new = columns[name].copy()
            check = _column(name, old, new, target.categories.get(name), sizes)
            # Scores move with the task's difficulty. Only their absence is a fault of the data.
            if check is None or (derived and check.problem != "empty"):
                continue
            # Without a model, rows out of range are the anomalies that are looked for.
            if check.problem != "out_of_range" or task_of(reference).has_model:
                checks.append(check)
    return [*checks, *_duplicates(reference, target, sizes)]


def stuck_rows(target: Outputs) -> Array:
    """Which rows have the commonest output."""
    keys = _row_keys(task_of(target).score_columns(target))
    return keys == _commonest(keys)[0]


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _commonest(values: Array) -> tuple[float, float]:
    """The commonest value, and its share."""
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts.argmax()], float(counts.max() / len(values))


def _row_keys(columns: Array) -> Array:
    """One number a row, which is the same for rows that are."""
    factors = np.sqrt(np.arange(2.0, 2 + columns.shape[1]))

    def keys(block: Array) -> Array:
        block = block.astype(np.float32, copy=False)
        return np.einsum("ij,j->i", block if np.isfinite(block).all() else np.nan_to_num(block, nan=np.pi), factors)

    return map_rows(keys, columns)


def _scores(reference: Outputs, target: Outputs, sizes: _Sizes, positive: int | None) -> Iterator[Check]:
    task = task_of(reference)
    old, new = (_row_keys(task.score_columns(side)) for side in (reference, target))
    key, after = _commonest(new)
    before = float(np.mean(old == key))
    # A tree's scores take few values, and a new mix of rows may fill one. Only all of the rows is then a fault.
    least = 1.0 if before > 0.05 else before + JUMP
    if after >= least and sizes.rose(before, after):
        row = task.score_columns(target.take([int(np.argmax(new == key))]))[0]
        yield Check("score", "stuck_score", before, after, (float(row.max()),))
        return
    for own_check in OWN_CHECKS.get(reference.task, ()):
        yield from own_check(reference, target, sizes)
    if not task.has_classes:
        return
    old, new = (np.bincount(o.predictions, minlength=len(o.classes)) / len(o) for o in (reference, target))
    top = int(new.argmax())
    if positive is not None and new[positive] == 0 and sizes.rose(1 - old[positive], 1.0):
        yield Check("prediction", "collapsed_predictions", float(old[positive]), 0.0, (target.classes[positive],))
    elif new[top] >= 0.99 and 1 - new[top] <= (1 - old[top]) / 50 and sizes.rose(old[top], new[top]):
        yield Check("prediction", "collapsed_predictions", float(old[top]), float(new[top]), (target.classes[top],))


def _stuck_labels(reference: Outputs, target: Outputs, sizes: _Sizes) -> Iterator[Check]:
    for name, old, new in zip(reference.classes, reference.probs.T, target.probs.T, strict=True):
        before = float(np.mean(old == new[0]))
        if (new == new[0]).all() and sizes.rose(before, 1.0):
            yield Check(f"prob_{name}", "constant", before, 1.0, (float(new[0]),))


def _swapped_labels(reference: Outputs, target: Outputs, sizes: _Sizes) -> Iterator[Check]:
    """Only two labels' mean scores moved, and each became what the other's was."""
    old = reference.probs.mean(axis=0)
    new = target.probs.mean(axis=0)
    moved = [at for at in range(len(old)) if sizes.rose(old[at], new[at]) or sizes.rose(1 - old[at], 1 - new[at])]
    if len(moved) != 2:
        return
    first, second = moved
    left_over = abs(new[first] - old[second]) + abs(new[second] - old[first])
    if left_over < abs(old[first] - old[second]) / 2:
        names = reference.classes
        yield Check(f"prob_{names[first]}", "swapped", float(old[first]), float(new[first]), (f"prob_{names[second]}",))


OWN_CHECKS = {"multilabel": (_stuck_labels, _swapped_labels)}
"""Further checks of a task's scores."""


def for_forecasts(checks: list[Check], reference: Outputs, target: Outputs) -> list[Check]:
    """A season can rescale an input mildly, so that is no fault. A jump in most series' forecasts is one."""
    kept = [c for c in checks if c.problem != "rescaled" or not 1 / FAR_FACTOR < c.target / c.reference < FAR_FACTOR]
    jumped = float(np.mean(level_jumps(reference, target) > 0))
    return [Check("prediction", "level_jump", 0.0, jumped), *kept] if jumped else kept


def _column(name: str, old: Array, new: Array, levels: tuple[str, ...] | None, sizes: _Sizes) -> Check | None:
    """The first check that the column fails."""
    before = float(np.isnan(old).mean())
    after = float(np.isnan(new).mean())
    if (after == 1 or after >= before + JUMP or (before < 0.001 and after >= 0.1)) and sizes.rose(before, after):
        return Check(name, "empty", before, after)
    old, new = (values[~np.isnan(values)].astype(np.float32) for values in (old, new))
    if not len(old) or not len(new) or CALENDAR.search(name):  # A short window has one month, and the next a new one.
        return None
    value, after = _commonest(new)
    before = float(np.mean(old == value))
    # One value of a continuous column can also be a default that fills some of the rows.
    filled_in = levels is None and before < 0.05 and after >= before + JUMP and len(np.unique(old)) > 30
    if (after == 1 or filled_in) and sizes.rose(before, after):
        return Check(name, "constant", before, after, (float(value) if levels is None else levels[int(value)],))
    if levels is not None:
        return _categories(name, old, new, levels, sizes)
    return _scale(name, old, new, sizes) or _range(name, old, new, sizes) or _rounding(name, old, new, sizes)


def _categories(name: str, old: Array, new: Array, levels: tuple[str, ...], sizes: _Sizes) -> Check | None:
    seen, counts = np.unique(old, return_counts=True)
    unseen = ~np.isin(new, seen)
    # Good and Turing: fresh rows bring new values about as often as the reference holds a value once.
    expected = float((counts == 1).sum() / len(old))
    share = float(unseen.mean())
    if share < max(STRAY, 2 * expected) or not sizes.rose(expected, share):
        return None
    codes, counts = np.unique(new[unseen], return_counts=True)
    names = [levels[int(codes[at])] for at in np.argsort(-counts, kind="stable")[:3] if counts[at] >= NAMED_ROWS]
    if share == 1 and all(_is_number(levels[int(code)]) for code in codes) and not _is_number(levels[int(seen[0])]):
        return Check(name, "retyped", 0.0, 1.0, ("text", "numbers"))
    return Check(name, "new_categories", expected, share, tuple(names))


def _scale(name: str, old: Array, new: Array, sizes: _Sizes) -> Check | None:
    """One factor, applied to every value, makes the column look as it did."""
    old, new = (values[values != 0] for values in (old, new))
    if min(len(old), len(new), sizes.reference, sizes.target) < FEWEST_INDEPENDENT:
        return None
    before, after = (_median_size(values) for values in (old, new))
    if 1 / FACTOR < after / before < FACTOR:
        return None
    rows = [min(len(old), sizes.reference), min(len(new), sizes.target)]
    noise = np.sqrt(1 / rows[0] + 1 / rows[1])
    gap = float(ks_gaps(old[:, None], new[:, None])[0])
    # Comparing quantiles is not thrown by ties, which rounding breaks after a change of units.
    steps = np.linspace(0.1, 0.9, 9)
    misfit = np.abs(np.quantile(new, steps) / after - np.quantile(old, steps) / before)
    misfit /= np.maximum(np.abs(np.quantile(old, steps)) / before, 0.25)
    # A real change in the world rarely keeps a column's shape this well, or moves it this far.
    same_shape = misfit.mean() <= 0.03 + min(noise, 0.05) and len(np.unique(old)) > 30
    far = not 1 / FAR_FACTOR < after / before < FAR_FACTOR and np.median(misfit) <= 0.1 + 3 * noise
    if gap > max(0.15, 3 * noise) and (same_shape or far):
        return Check(name, "rescaled", before, after)
    return None


def _median_size(values: Array) -> float:
    """For one column, a plain sort is several times quicker than ``np.median``."""
    sizes = np.sort(np.abs(values))
    return (float(sizes[(len(sizes) - 1) // 2]) + float(sizes[len(sizes) // 2])) / 2


def _range(name: str, old: Array, new: Array, sizes: _Sizes) -> Check | None:
    low = float(old.min())
    high = float(old.max())
    margin = 0.05 * (high - low)
    share = float(np.mean((new < low - margin) | (new > high + margin)))
    if share >= STRAY and sizes.rose(0.0, share):
        return Check(name, "out_of_range", 0.0, share, (low, high))
    return None


def _rounding(name: str, old: Array, new: Array, sizes: _Sizes) -> Check | None:
    whole = float(np.mean(old == old.round()))
    if whole < 0.5 and (new == new.round()).all() and sizes.rose(whole, 1.0):
        return Check(name, "retyped", whole, 1.0, ("fractions", "whole numbers"))
    return None


def _duplicates(reference: Outputs, target: Outputs, sizes: _Sizes) -> Iterator[Check]:
    """Rows that are alike in id, time, inputs and output. Coarse data repeat by chance, more so the more rows."""
    if target.ids is None and target.features is None and target.embeddings is None:
        return
    before = _repeated_share(reference)
    rows = len(target) if before < 0.001 else min(len(reference), len(target))
    after = _repeated_share(target.take(slice(rows)))
    by_chance = before * max(1.0, rows / len(reference))
    if after >= 2 * by_chance + 0.05 and before < 0.05 and sizes.rose(by_chance, after):
        yield Check("rows", "duplicates", before, after)


def _repeated_share(rows: Outputs) -> float:
    parts = [task_of(rows).score_columns(rows), rows.features, rows.embeddings]
    keys = [_row_keys(part) for part in parts if part is not None]
    keys += [
        np.unique(values.astype(str), return_inverse=True)[1] for values in (rows.ids, rows.times) if values is not None
    ]
    return 1 - len(np.unique(np.column_stack(keys), axis=0)) / len(rows)
