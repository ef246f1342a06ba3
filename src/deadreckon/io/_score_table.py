"""Models' results on a benchmark's items, from a table that is wide, turned over or long, or from their outputs."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deadreckon._base.errors import (
    AmbiguousError,
    InputError,
    MismatchError,
    MissingError,
    OptionError,
    listing,
    naming,
)
from deadreckon._numerics.arrays import Array
from deadreckon.io import _cells
from deadreckon.io._atomic import PathLike
from deadreckon.io._files import ARRAY_KINDS, kind_of
from deadreckon.io._read import read
from deadreckon.io._roles import _CLASS_COLUMN, find_column
from deadreckon.io._table import read_table, tables
from deadreckon.outputs import Outputs, align, name_key

MODEL = ("model", "models", "model name", "model id", "system", "checkpoint")
ITEM = ("item", "items", "item id", "question", "question id", "task", "task id", "example", "example id", "problem")
SCORE = ("score", "correct", "is correct", "passed", "pass", "pass1", "pass@1", "result", "accuracy", "acc", "value")
SUMMARIES = ("mean", "average", "avg", "total", "grand total", "sum", "overall", "rank", "accuracy", "score")
PASSES = ("true", "yes", "pass", "passed", "correct")
FAILS = ("false", "no", "fail", "failed", "incorrect", "wrong")


@dataclass(frozen=True)
class Scores:
    """Sorted by name, so that the order in a file changes nothing."""

    source: str
    models: list[str]
    items: list[str]
    results: Array
    """(models, items) with NaN for gaps, or (models, items, classes) probabilities."""
    outputs: Outputs | None = None
    """With probabilities, the first model's labels and classes."""

    def on(self, items: Sequence[str]) -> Array:
        """The results on these items, none of which may be missing."""
        position = {name: at for at, name in enumerate(self.items)}
        if absent := [name for name in items if name not in position]:
            raise MissingError(f"{self.source}: there are no results on {listing(absent)}. Run those items too.")
        results = self.results[:, [position[name] for name in items]]
        if len(gaps := np.argwhere(np.isnan(results))):
            raise MissingError(
                f"{self.source}: model {listing([self.models[gaps[0, 0]]])} has no score on item "
                f"{listing([items[gaps[0, 1]]])} (gaps in all: {len(gaps):,}). Fill it in, or remove the model or item."
            )
        return results


def read_scores(
    path: PathLike,
    *,
    rows: str | None = None,
    out_of: float = 1,
    decimal: str | None = None,
    ignore: Sequence[str] = (),
    like: Scores | None = None,
) -> Scores:
    """A table of scores. ``rows`` is ``models`` or ``items``; ``like`` is a table whose items this one shares."""
    if rows not in (None, "models", "items"):
        raise OptionError(f"--rows must be 'models' or 'items', not {rows!r}.")
    if not out_of > 0:
        raise OptionError(f"--out-of must be above 0, not {out_of:g}.")
    table = read_table(path, text=True)
    table = table.drop_columns(list({find_column(name, table.column_names) for name in ignore} - {None}))
    with naming(path):
        if not len(table):
            raise MissingError("there are no rows below the header.")
        decimal = decimal or _cells.decimal_mark(table)
        model, item, score = (_named(table, names) for names in (MODEL, ITEM, SCORE))
        if model and item:
            models, items, values = _long(table, model, item, score, decimal)
        else:
            key = model or item or _key(table)
            models, items, values = _wide(table, key, decimal)
            if (rows or _rows_are(models, items, bool(model), bool(item), like)) == "items":
                models, items, values = items, models, values.T
        if len(outside := np.argwhere((values < 0) | (values > out_of))):
            at = tuple(outside[0])
            raise InputError(
                f"model {listing([models[at[0]]])} scores {values[at]:g} on {listing([items[at[1]]])}, outside 0 to "
                f"{out_of:g}. Give the top score with --out-of, or --ignore the column if it is not an item."
            )
        if out_of > 2 and (values > 0).any() and not (values > 1).any():
            raise MismatchError(f"no score is above 1, though --out-of is {out_of:g}. Put every table on that scale.")
    order = np.argsort(models), np.argsort(items)
    return Scores(str(path), sorted(models), sorted(items), values[np.ix_(*order)] / out_of)


def _named(table: pa.Table, names: Sequence[str]) -> str | None:
    columns = {name_key(column): column for column in table.column_names}
    return next((columns[name] for name in names if name in columns), None)


def _key(table: pa.Table) -> str | None:
    """The first column, if it holds names."""
    first = table.column_names[0]
    return first if name_key(first) in ("id", "name") or not _cells.reads_as_numbers(_spelled(table[first])) else None


def _rows_are(rows: list[str], columns: list[str], model: bool, item: bool, like: Scores | None) -> str:
    if model or item:
        return "models" if model else "items"
    if like is not None:
        return "items" if len(set(rows) & set(like.items)) > len(set(columns) & set(like.items)) else "models"
    if len(rows) >= len(columns):
        raise AmbiguousError(
            f"the header does not say whether the {len(rows):,} rows are models or items. "
            "Give --rows models or --rows items."
        )
    return "models"


def _spelled(column: _cells.Column) -> _cells.Column:
    words = pc.utf8_lower(column)
    return pc.if_else(pc.is_in(words, pa.array(PASSES)), "1", pc.if_else(pc.is_in(words, pa.array(FAILS)), "0", column))


def _names(table: pa.Table, column: str) -> list[str]:
    if table[column].null_count:
        _cells.refuse(table[column], column, np.asarray(table[column].is_null()), "but every row needs a name.")
    return table[column].to_pylist()


def _wide(table: pa.Table, key: str | None, decimal: str | None) -> tuple[list[str], list[str], Array]:
    rows = _names(table, key) if key else [str(row) for row in range(len(table))]
    if repeated := [name for name, times in Counter(rows).items() if times > 1]:
        raise InputError(
            f"column {key!r} repeats {listing(repeated)}. Give each one row, or for one row a result, "
            "name the columns model, item and score."
        )
    columns = [name for name in table.column_names if name != key]
    if summaries := [name for name in (*rows, *columns) if name_key(name) in SUMMARIES and len(columns) > 1]:
        warnings.warn(f"Left out as summaries: {listing(summaries)}.", stacklevel=3)
    kept = [name not in summaries for name in rows]
    columns = [name for name in columns if name not in summaries]
    if not columns:
        raise MissingError("there are no columns of scores. Give one row a model and one column an item.")
    values = np.column_stack([_cells.numbers(_spelled(table[name]), name, decimal) for name in columns])
    return [name for name in rows if name not in summaries], columns, values[kept]


def _long(
    table: pa.Table, model: str, item: str, score: str | None, decimal: str | None
) -> tuple[list[str], list[str], Array]:
    """One row a result. Repeated tries of an item are averaged."""
    others = [name for name in table.column_names if name not in (model, item)]
    if score is None and len(others) != 1:
        raise MissingError(f"beside {model!r} and {item!r}, one column must be called score. Found {listing(others)}.")
    values = _cells.numbers(_spelled(table[score or others[0]]), score or others[0], decimal)
    (models, i), (items, j) = (np.unique(_names(table, name), return_inverse=True) for name in (model, item))
    sums, tries = np.zeros((2, len(models), len(items)))
    np.add.at(sums, (i, j), values)
    np.add.at(tries, (i, j), 1)
    return models.tolist(), items.tolist(), sums / np.where(tries > 0, tries, np.nan)


def holds_outputs(file: Path) -> bool:
    """Whether a file has one model's logits or probabilities, and not a table of scores."""
    if kind_of(file) in ARRAY_KINDS:
        return True
    with naming(file):
        names = next(tables(file)).column_names
    by_class = any(map(_CLASS_COLUMN.fullmatch, names)) and find_column("label", names) is not None
    return by_class or any(name_key(name) in ("logits", "probs") for name in names)


def read_probabilities(paths: Sequence[PathLike], like: Scores | None = None, **options: Any) -> Scores:
    """One file of outputs a model. Items are matched by their ids, or else by position."""
    stems = [Path(path).stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else list(map(str, paths))
    first = None if like is None else like.outputs
    results = []
    items: list[str] = []
    for _, path in sorted(zip(names, paths, strict=True), key=lambda pair: pair[0]):
        outputs = read(path, **options)
        with naming(path):
            if outputs.task != "classification":
                raise MissingError("a classifier's logits or probs are needed.")
            ids = [str(name) for name in (range(len(outputs)) if outputs.ids is None else outputs.ids)]
            if len(set(ids)) < len(ids):
                raise InputError("the ids repeat. Give each item its own.")
            if like is not None and outputs.ids is None and len(ids) != len(like.items):
                raise MissingError("these are only some of the items, so name them in an id column or an ids array.")
            outputs = outputs.take(np.argsort(ids))
            first = outputs if first is None else first
            items = items or sorted(ids)
            outputs = align(outputs, first)
            if sorted(ids) != items:
                raise MismatchError("the items differ from the other models'. Run every model on the same items.")
            if like is None and not (outputs.labelled.all() and np.all(outputs.labels == first.labels)):
                raise MismatchError("every item needs a label, the same in every model's file.")
        results.append(outputs.probs)
    return Scores(
        ", ".join(sorted(names)[:3]) + (", …" if len(names) > 3 else ""), sorted(names), items, np.stack(results), first
    )
