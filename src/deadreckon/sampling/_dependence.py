"""Units that nobody named, found from repeated ids, shared times, or runs of similar rows."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.hashing import mixed
from deadreckon._numerics.ranks import mid_ranks
from deadreckon.outputs import Outputs, task_of
from deadreckon.sampling._units import unit_correlations

FEWEST_ROWS = 60
FEWEST_UNITS = 10
MANY_LEVELS = 100
"""A text column with fewer values is a category, unless its name says that it is an id."""
MOST_ROWS = 5_000
MOST_COLUMNS = 200
MOST_DIMENSIONS = 16
LONGEST_RUN = 200
CORRELATION = 0.15
"""Rows of a unit must be this alike in some column. Less would hardly change a test."""
STANDARD_ERRORS = 5.0
ID_NAME = re.compile(
    r"(?:^|[\W_])(?i:id|uuid|guid|key)$|[a-z]I[dD]$|^(?i:user|customer|account|patient|session)(?i:id)?$"
)


@dataclass(frozen=True)
class Dependence:
    """How the units of some rows are known."""

    source: Literal["given", "ids", "column", "times", "runs"]
    units: int
    column: str = ""


def with_units(outputs: Outputs) -> tuple[Outputs, Dependence | None]:
    """The outputs with a code for each row's unit, if it was given or can be seen. Rows must be in the file's order."""
    found = _units(outputs)
    if found is None:
        return outputs, None
    codes, source, column = found
    return outputs._evolve(units=codes), Dependence(source, len(np.unique(codes)), column)


def _units(outputs: Outputs) -> tuple[Array, Literal["given", "ids", "column", "times", "runs"], str] | None:
    if outputs.units is not None:
        return _codes(outputs.units), "given", ""
    if len(outputs) < FEWEST_ROWS:
        return None
    if outputs.ids is not None and FEWEST_UNITS <= (codes := _codes(outputs.ids)).max() + 1 <= 0.95 * len(outputs):
        return codes, "ids", ""
    for name in _key_columns(outputs):
        codes = _codes(outputs._require("features")[:, outputs.feature_names.index(name)])
        if _alike_within(outputs, codes, without=name):
            return codes, "column", name
    if outputs.times is not None and _alike_within(outputs, codes := _codes(outputs.times)):
        return codes, "times", ""
    orders = [np.arange(len(outputs))]
    if outputs.times is not None:
        orders.append(np.argsort(outputs.times, kind="stable"))
    for order in orders:
        first = outputs.take(order[:MOST_ROWS])
        if (length := _run_length(_columns(first))) and not _sorted_by_content(first):
            # Blocks of two runs: where a run begins is not always plain, and few rows of neighbouring blocks share one.
            return np.argsort(order) // (2 * length), "runs", ""
    return None


def _codes(values: Array) -> Array:
    """A row with an empty cell is a unit of its own."""
    empty = values == "" if values.dtype.kind in "UO" else np.isnan(values)
    codes = np.unique(values[~empty].astype(str if values.dtype == object else values.dtype), return_inverse=True)[1]
    filled = np.empty(len(values), np.int64)
    filled[~empty] = codes
    filled[empty] = codes.max(initial=-1) + 1 + np.arange(empty.sum())
    return filled


def _key_columns(outputs: Outputs) -> list[str]:
    """Features that may name a user: ids first, then text with very many values."""
    many = max(MANY_LEVELS, len(outputs) // 50)
    named = [name for name in outputs.feature_names if ID_NAME.search(name)]
    return named + [name for name, levels in outputs.categories.items() if len(levels) >= many and name not in named]


def _alike_within(outputs: Outputs, codes: Array, without: str = "") -> bool:
    if not 2 * FEWEST_UNITS <= codes.max() + 1 <= 0.95 * len(codes):
        return False
    rows = np.argsort(mixed(codes, 0), kind="stable")[: 4 * MOST_ROWS]
    codes = np.unique(codes[rows], return_inverse=True)[1]
    columns = _columns(outputs.take(rows), without)
    sizes = np.bincount(codes)
    noise = np.sqrt(2 / max(float(sizes @ (sizes - 1)), 1))
    return bool((unit_correlations(columns, codes) > max(CORRELATION, STANDARD_ERRORS * noise)).any())


def _sorted_by_content(rows: Outputs) -> bool:
    """Whether a score or an input orders the rows. Neighbours are then alike, and the rows may still be independent."""
    task = task_of(rows)
    columns = [*task.sort_keys(rows)[0], *(task.score_columns(rows).T if task.predicts else ())]
    for name, values in zip(rows.feature_names, () if rows.features is None else rows.features.T, strict=True):
        # A number that counts rows, users or days rises by one at a time, and a time is one by its size.
        counts = (np.isin(np.abs(np.diff(values)), (0, 1)).mean() > 0.98 and np.ptp(values) > 0) or values.min() > 1e9
        if not counts and not ID_NAME.search(name) and name not in rows.categories:
            columns.append(values)
    steps = [np.diff(values[~np.isnan(values)]) for values in columns]
    return any(step.any() and ((step >= 0).all() or (step <= 0).all()) for step in steps)


def _run_length(columns: Array) -> int:
    """The lag at which neighbouring rows stop being alike, or 0. Slow drift and sorted files have no such lag."""
    rows = len(columns)
    longest = min(2 * LONGEST_RUN, rows // 5)
    # Runs are everywhere in a file. One burst of odd rows is not a run, and the median over fifths passes it over.
    fifths = [part - part.mean(axis=0) for part in np.array_split(columns, 5)]
    neighbours = np.median([(part[1:] * part[:-1]).mean(axis=0) for part in fifths], axis=0)
    alike = columns[:, neighbours > max(CORRELATION, STANDARD_ERRORS / np.sqrt(rows))]
    if not alike.size:
        return 0
    spectrum = np.abs(np.fft.rfft(alike, 2 * rows, axis=0)) ** 2
    lags = np.arange(1, longest + 1)
    correlations = np.fft.irfft(spectrum, axis=0)[lags] / (rows - lags)[:, None]
    excess = correlations - correlations[longest // 2 :].mean(axis=0)
    faded = excess < 0.1 * excess[0]
    lengths = faded.argmax(axis=0) + 1
    real = (excess[0] > CORRELATION) & (lengths <= longest // 2)
    return int(np.median(lengths[real])) if real.any() else 0


def _columns(rows: Outputs, without: str = "") -> Array:
    """Standardised ranks of the inputs and scores, less the mean of each predicted class.

    Without that step, a file that is sorted by class would look like runs.
    """
    parts = [task_of(rows).score_columns(rows)[:, :MOST_DIMENSIONS]] if task_of(rows).predicts else []
    if rows.embeddings is not None:
        parts.append(rows.embeddings[:, :MOST_DIMENSIONS])
    if rows.features is not None:
        kept = [at for at, name in enumerate(rows.feature_names) if name != without][:MOST_COLUMNS]
        parts.append(np.nan_to_num(rows.features[:, kept], nan=-np.inf))
    ranks = np.array([mid_ranks(column) for column in np.hstack(parts).T]).T
    # A column with one value in nearly all rows has too few others to judge by.
    ranks = ranks[:, ranks.std(axis=0) > 0.5 * len(rows) / np.sqrt(12)]
    groups = np.zeros(len(rows), np.int64)
    if task_of(rows).predicts and task_of(rows).has_classes:
        groups = np.unique(rows.predictions, return_inverse=True)[1]
    means = np.zeros((groups.max() + 1, ranks.shape[1]))
    np.add.at(means, groups, ranks)
    residuals = ranks - (means / np.bincount(groups)[:, None])[groups]
    return residuals / np.maximum(residuals.std(axis=0), 1e-3 * len(rows))
