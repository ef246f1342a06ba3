"""How a table's cells are to be read. It is settled once, on the first rows, so that all blocks agree."""

import itertools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deadreckon._base.errors import InputError, listing
from deadreckon._base.limits import MAX_CLASSES
from deadreckon.io import _cells, _times
from deadreckon.io._binary import two_classes
from deadreckon.io._doubts import warn_of_doubts
from deadreckon.io._options import Options
from deadreckon.io._roles import Roles, roles_of
from deadreckon.io._table import is_untyped
from deadreckon.outputs import classes_from_labels, name_key

_LIST = r"""(?s)^\[\s*([-+.\d"'\[{].*)?\]$"""


@dataclass(frozen=True)
class Layout:
    options: Options
    """The user's options, with the decimal mark and the order of dates filled in where the cells show them."""
    classes: tuple[str, ...] | None
    """For one score column or none, the classes that the labels show."""
    features: dict[str, bool]
    """Whether each feature holds categories."""
    timed: bool


def layout_of(tables: Iterator[pa.Table], options: Options, source: object) -> Layout:
    """Only the first table is read, unless the classes must be found among the labels."""
    first = next(tables)
    roles = roles_of(first.column_names, options)
    time = roles.fields.get("times")
    timed = time is None or options.time is not None or _is_time(first[time], time)
    if not timed:
        roles.features[str(time)] = str(time)
    options = replace(
        options,
        decimal=options.decimal or _cells.decimal_mark(first),
        dates=options.dates or (_times.date_order(first[time]) if time and timed else None),
    )
    kinds = {name: _feature_kind(first[column], is_untyped(first)) for name, column in roles.features.items()}
    if skipped := [name for name, kind in kinds.items() if kind is None]:
        warnings.warn(
            f"{source}: not used as features, since they hold dates, lists or identifiers: {listing(skipped)}.",
            stacklevel=2,
        )
    warn_of_doubts(first, roles, options, source)
    classes = _classes(first, tables, roles, options)
    return Layout(options, classes, {name: kind for name, kind in kinds.items() if kind is not None}, timed)


def _is_time(column: _cells.Column, name: str) -> bool:
    """A column that is merely called "time" may hold durations or hours of the day."""
    if _times.holds_times(column):
        return True
    try:
        return not np.isnat(_times.times(column[:100], name, "day-first")).all()
    except InputError:
        return False


def _feature_kind(column: _cells.Column, untyped: bool) -> bool | None:
    """True for categories, False for numbers, and None for a column that cannot be compared between files."""
    if pa.types.is_nested(column.type) or pa.types.is_temporal(column.type) or "binary" in str(column.type):
        return None
    if not _cells.is_text(column):
        return pa.types.is_boolean(column.type) or isinstance(column.type, pa.BaseExtensionType)
    if untyped and _cells.reads_as_numbers(column):
        return False
    if _times.holds_times(column) or (untyped and _all_lists(column)):
        return None
    head = _cells.without_gaps(column[:10_000]).drop_null()
    levels = pc.unique(head)
    if len(levels) > 20:
        fits = max(pc.sum(_cells.spelled_as_number(levels, mark)).as_py() for mark in ".,") / len(levels)
        codes = pc.any(pc.match_substring_regex(levels, r"^(0\d+|\d{16,})$")).as_py()
        if fits >= 0.9 and not codes and (untyped or len(levels) > 0.5 * len(head)):
            return False  # Numbers with a few slips are refused by row, not taken for categories.
    return None if len(head) >= 100 and len(levels) > 0.9 * len(head) else True


def _all_lists(column: _cells.Column) -> bool:
    """Lists of numbers or of quoted texts. A category may begin with a bracket too, as [red] or [0, 10) does."""
    return bool(pc.all(pc.match_substring_regex(_cells.without_gaps(column[:100]), _LIST)).as_py())


def _classes(first: pa.Table, rest: Iterator[pa.Table], roles: Roles, options: Options) -> tuple[str, ...] | None:
    tables = itertools.chain([first], rest)
    if "classes" in roles.fields:
        return None
    if len(roles.scores) == 1:
        ((hint, column),) = roles.scores.items()
        if not _cells.holds_lists(first[column]):
            return two_classes(_names(tables, options, 2), options.positive, hint)
    if not roles.scores and not roles.fields.keys() & {"predictions", "member_logits", "member_predictions"}:
        names = _names(tables, options, MAX_CLASSES + 1) if "labels" in roles.fields else []
        if len(names) > MAX_CLASSES:
            raise InputError(f"the labels name more than {MAX_CLASSES:,} classes, which is the limit.")
        whole = all(name_key(name).lstrip("-").isdecimal() for name in names)
        return classes_from_labels([int(name_key(name)) for name in names] if whole else names) if names else None
    return None


def _names(tables: Iterator[pa.Table], options: Options, enough: int) -> list[str]:
    """The names among labels and predictions, reading on until there are enough."""
    names: dict[str, str] = {}
    for table in tables:
        fields = roles_of(table.column_names, options).fields
        columns = [fields[role] for role in ("labels", "predictions") if role in fields]
        for column in columns:
            for name in _cells.encoded(table[column])[0]:
                if name.lower() not in _cells.LABEL_GAPS:
                    names.setdefault(name_key(name), name)
        if len(names) >= enough or not columns:
            break
    return list(names.values())
