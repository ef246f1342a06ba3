"""How a table's cells are to be read. It is settled once, on the first rows, so that all blocks agree."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deadreckon._base.errors import InputError, TooLargeError, listing
from deadreckon._base.limits import MAX_CLASSES
from deadreckon._base.notes import warn
from deadreckon.io import _cells, _times
from deadreckon.io._binary import PAIRS, two_classes
from deadreckon.io._evidence import Evidence
from deadreckon.io._label_names import check_truth, translation
from deadreckon.io._options import Options
from deadreckon.io._resolve import model_columns
from deadreckon.io._roles import ModelColumns, Roles, id_column, roles_of
from deadreckon.io._score_columns import in_order
from deadreckon.io._table import is_untyped
from deadreckon.io._telling import check_spelling, reading
from deadreckon.outputs import classes_from_labels, name_key

_LIST = r"""(?s)^\[\s*([-+.\d"'\[{].*)?\]$"""


@dataclass(frozen=True)
class Layout:
    options: Options
    """The user's options, with the order of dates filled in where the cells show it."""
    model: ModelColumns
    classes: tuple[str, ...] | None
    """For one score column or none, the classes that the labels show."""
    translation: dict[str, str]
    """The class that a label stands for, where it is not the class's name."""
    features: dict[str, bool]
    """Whether each feature holds categories."""
    timed: bool
    header: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def for_file(self, first: pa.Table, given: Options) -> "Layout":
        """With the decimal mark that a file's own first rows show, and their order of dates if they show one."""
        time = roles_of(first.column_names, given, self.model).fields.get("times")
        own_order = _times.date_order(first[time]) if time and self.timed and not given.dates else None
        decimal = given.decimal or _cells.decimal_mark(first)
        dates = own_order or self.options.dates
        return replace(self, options=replace(given, decimal=decimal, dates=dates, id=self.options.id))


def layout_of(tables: Iterator[pa.Table], options: Options, source: object) -> Layout:
    """Only the first table is read, unless the classes must be found among the labels."""
    first = next(tables)
    evidence = Evidence(first, replace(options, decimal=options.decimal or _cells.decimal_mark(first)))
    model = model_columns(evidence)
    roles = roles_of(first.column_names, options, model)
    time = roles.fields.get("times")
    timed = time is None or options.time is not None or _is_time(first[time], time)
    if not timed:
        roles.features[roles.fields.pop("times")] = str(time)
    if time and timed:
        options = replace(options, dates=options.dates or _times.date_order(first[time]))
    kinds = {name: _kind(first, column, options) for name, column in roles.features.items()}
    if "ids" not in roles.fields and not options.id and (key := _own_id(first, kinds, options)):
        options = replace(options, id=key)
        roles.fields["ids"] = key
        del kinds[key]
    if skipped := [name for name, kind in kinds.items() if kind is None]:
        warn(f"{source}: not used as features, since they hold dates, lists or identifiers: {listing(skipped)}.")
    check_spelling(first.column_names, roles, options, source)
    check_truth(evidence, model, source)
    classes = _classes(first, tables, roles, options, model)
    features = {name: kind for name, kind in kinds.items() if kind is not None}
    listed = any(_cells.holds_lists(first[column]) for column in list(roles.scores.values())[:1])
    note = reading(roles, model, classes, list(features), listed)
    names = translation(evidence, model)
    return Layout(options, model, classes, names, features, timed, tuple(first.column_names), (note,))


def _own_id(first: pa.Table, kinds: dict[str, bool | None], options: Options) -> str | None:
    """A column that is named like an id, and whose texts are too nearly unique for a feature."""
    unique = [name for name, kind in kinds.items() if kind is None and name in first.column_names]
    return id_column([name for name in unique if _cells.is_text(first[name])], options)


def _kind(first: pa.Table, column: str, options: Options) -> bool | None:
    if declared := options.type_of(column):
        return declared == "category"
    return _feature_kind(first[column], is_untyped(first, column))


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
    if len(pc.unique(column[:10_000])) <= 20:
        return True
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


def _classes(
    first: pa.Table, rest: Iterator[pa.Table], roles: Roles, options: Options, model: ModelColumns
) -> tuple[str, ...] | None:
    tables = itertools.chain([first], rest)
    if "classes" in roles.fields:
        return None
    if model.kind == "confidence" or (model.decides and not roles.scores and "member_logits" not in roles.fields):
        return _decided_classes(_names(tables, options, model, MAX_CLASSES + 1))
    if len(roles.scores) == 1:
        ((hint, column),) = roles.scores.items()
        if not _cells.holds_lists(first[column]):
            return two_classes(_names(tables, options, model, 2), options.positive, hint)
    if not roles.scores and not roles.fields.keys() & {"predictions", "member_logits", "member_predictions"}:
        names = _names(tables, options, model, MAX_CLASSES + 1) if "labels" in roles.fields else []
        if len(names) > MAX_CLASSES:
            raise TooLargeError(f"the labels name more than {MAX_CLASSES:,} classes, which is the limit.")
        whole = all(name_key(name).lstrip("-").isdecimal() for name in names)
        return classes_from_labels([int(name_key(name)) for name in names] if whole else names) if names else None
    return None


def _decided_classes(names: list[str]) -> tuple[str, ...]:
    """Without a score for each class, the classes are those that occur."""
    if not 0 < len(names) <= MAX_CLASSES:
        raise TooLargeError(
            f"the predictions and labels must name from 1 to {MAX_CLASSES:,} classes, not {len(names):,}."
        )
    for pair in PAIRS:
        if set(map(name_key, names)) <= set(pair):
            return tuple(next((name for name in names if name_key(name) == key), key) for key in pair)
    if len(names) == 1:
        return f"not {names[0]}", names[0]
    return tuple(in_order({name: name for name in sorted(names, key=name_key)}))


def _names(tables: Iterator[pa.Table], options: Options, model: ModelColumns, enough: int) -> list[str]:
    """The names among labels and predictions, reading on until there are enough."""
    names: dict[str, str] = {}
    for table in tables:
        fields = roles_of(table.column_names, options, model).fields
        columns = [fields[role] for role in ("labels", "predictions") if role in fields]
        for column in columns:
            for name in _cells.encoded(table[column])[0]:
                if name.lower() not in _cells.LABEL_GAPS:
                    names.setdefault(name_key(name), name)
        if len(names) >= enough or not columns:
            break
    return list(names.values())
