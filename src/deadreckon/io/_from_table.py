"""One block of a table as Outputs."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from deadreckon._base.errors import InputError, MismatchError, MissingError, listing
from deadreckon._numerics.arrays import Array
from deadreckon.io import _cells, _times
from deadreckon.io._binary import check_direction
from deadreckon.io._layout import Layout
from deadreckon.io._roles import _CLASS_COLUMN, Roles, find_column, roles_of
from deadreckon.io._table import is_untyped
from deadreckon.io._totals import check_untitled_total
from deadreckon.outputs import UNKNOWN, Outputs, find_names, name_key

_MEMBERS = ("member_logits", "member_predictions")


def from_table(table: pa.Table, layout: Layout, source: str) -> Outputs:
    roles = roles_of(table.column_names, layout.options, layout.model)
    _check_no_new_scores(table.column_names, layout)
    if is_untyped(table):
        check_untitled_total(table, [*roles.scores.values(), *filter(None, [roles.fields.get("predictions")])][:2])
    decimal = layout.options.decimal
    if not layout.timed and (time := roles.fields.pop("times", None)):
        roles.features[time] = time
    given = {field: table[column] for field, column in roles.fields.items()}
    fields: dict[str, Any] = _scores(table, roles, layout) | _features(table, roles, layout)
    for field in given.keys() & {"std", "quantiles", "embeddings", "soft_labels", "weights", "amounts", *_MEMBERS}:
        values = finite(table, roles.fields[field], decimal)
        fields[field] = np.moveaxis(values, 0, 1) if field in _MEMBERS and values.ndim > 1 else values
    if roles.dimensions:
        fields["embeddings"] = np.column_stack([finite(table, column, decimal) for column in roles.dimensions])
    fields["layers"] = {name: finite(table, column, decimal) for name, column in roles.layers.items()}
    fields |= {field: _cells.texts(given[field]) for field in given.keys() & {"ids", "texts", "paths", "units"}}
    if "adapted_by" in given:
        fields["adapted_by"] = _cells.texts(given["adapted_by"][:1])[0]
    if roles.groups:
        fields["groups"] = {name: _cells.texts(table[column]) for name, column in roles.groups.items()}
    fields["times"] = times_of(table, layout)
    if "classes" in given:
        fields["classes"] = shared_names(table, roles.fields["classes"])
    if layout.model.decides or not given.keys() & {"predictions", "member_predictions"}:
        return _classified(table, roles, layout, fields, source)
    return Outputs(**fields, **_regression(table, roles, decimal), source=source)


def times_of(table: pa.Table, layout: Layout) -> Array | None:
    roles = roles_of(table.column_names, layout.options, layout.model)
    if not layout.timed or (name := roles.fields.get("times")) is None:
        return None
    times = _times.times(table[name], name, layout.options.dates)
    return _times.with_clock(times, table[roles.clock], roles.clock, layout.options.dates) if roles.clock else times


def without_output(table: pa.Table, layout: Layout) -> Array:
    """Which rows have an empty score or prediction."""
    roles = roles_of(table.column_names, layout.options, layout.model)
    empty = np.zeros(len(table), bool)
    for name in filter(None, (*roles.scores.values(), roles.fields.get("predictions"))):
        column = table[name]
        if _cells.is_text(column):
            decided = layout.model.decides and name == roles.fields.get("predictions")
            column = _cells.as_text(column) if decided else _cells.without_gaps(column)
        empty |= np.asarray(column.is_null(nan_is_null=True))
    return empty


def _check_no_new_scores(header: Sequence[str], layout: Layout) -> None:
    if len(layout.model.scores) > 1 and tuple(header) != layout.header:
        new = [name for name in filter(_CLASS_COLUMN.fullmatch, header) if not find_column(name, layout.header)]
        if new:
            raise MismatchError(
                f"there are scores {listing(new)}, which earlier rows lack. Use one model for all parts."
            )


def finite(table: pa.Table, name: str, decimal: str | None, *, logits: bool = False) -> Array:
    column = table[name]
    values = _cells.lists(column, name) if _cells.holds_lists(column) else _cells.numbers(column, name, decimal)
    if not (finite := ~np.isnan(values) if logits else np.isfinite(values)).all():
        bad = np.asarray(~finite.reshape(len(values), -1).all(axis=1))
        _cells.refuse(column, name, bad, "where a finite number is needed. Fix or remove that row.")
    return values


def _scores(table: pa.Table, roles: Roles, layout: Layout) -> dict[str, Any]:
    logits = roles.score_kind == "logits"
    columns = [finite(table, column, layout.options.decimal, logits=logits) for column in roles.scores.values()]
    if len(columns) > 1:
        if any(column.ndim > 1 for column in columns):
            raise InputError(f"the columns {listing(roles.scores.values())} must each hold one number a row.")
        return {roles.score_kind: np.column_stack(columns), "classes": list(roles.scores)}
    return {"classes": layout.classes} | ({roles.score_kind: columns[0]} if columns else {})


def shared_names(table: pa.Table, name: str) -> list[Any]:
    levels, codes = _cells.encoded(table[name])
    try:
        names = json.loads(levels[0]) if len(levels) == 1 and codes[0] == 0 else None
    except ValueError:
        names = None
    if not isinstance(names, list):
        raise InputError(f'column {name!r} must hold one list, such as ["cat", "dog"], in every row. Or --ignore it.')
    return names


def _features(table: pa.Table, roles: Roles, layout: Layout) -> dict[str, Any]:
    columns = {}
    categories = {}
    if listed := roles.fields.get("features"):
        matrix = _cells.lists(table[listed], listed).reshape(len(table), -1)
        named = roles.fields.get("feature_names")
        names = shared_names(table, named) if named else [f"x{i}" for i in range(matrix.shape[1])]
        if len(names) != matrix.shape[1]:
            raise MismatchError(f"{named!r} has {len(names)} names for {matrix.shape[1]} features.")
        columns = dict(zip(map(str, names), matrix.T, strict=True))
    for name, categorical in layout.features.items():
        if (found := name if name in roles.features else find_column(name, list(roles.features))) is None:
            raise MissingError(f"there is no column {name!r}, which earlier rows have. Add it here, or --ignore it.")
        column = table[roles.features[found]]
        if categorical:
            categories[name], codes = _cells.encoded(column)
            columns[name] = np.where(codes < 0, np.nan, codes)
            continue
        try:
            columns[name] = _cells.numbers(column, name, layout.options.decimal)
        except InputError as error:
            raise InputError(f"{error} Or give --type {name}=category, or leave it out with --ignore.") from None
    return {"features": columns, "categories": categories} if columns else {}


def _regression(table: pa.Table, roles: Roles, decimal: str | None) -> dict[str, Any]:
    fields = {}
    if name := roles.fields.get("predictions"):
        fields["predictions"] = finite(table, name, decimal)
    if name := roles.fields.get("labels"):
        fields["labels"] = _cells.numbers(table[name], name, decimal)
    return fields


def _classified(table: pa.Table, roles: Roles, layout: Layout, fields: dict[str, Any], source: str) -> Outputs:
    classes = fields.get("classes")
    for field in roles.fields.keys() & {"labels", "predictions"}:
        fields[field] = _class_names(table[roles.fields[field]], classes, layout.translation)
    outputs = Outputs(**fields, source=source)
    if "predictions" in fields and roles.score_kind in ("logits", "probs") and fields[roles.score_kind].ndim == 1:
        check_direction(outputs.probs[:, 1], outputs.predictions, *roles.scores.values())
    numbered = len(roles.scores) > 1 and classes == list(map(str, range(len(roles.scores))))
    return outputs._evolve(_named=False) if numbered else outputs


def _class_names(column: _cells.Column, classes: Sequence[Any] | None, translation: Mapping[str, str]) -> Array:
    """Names as text, without markers of gaps. Beside unnamed scores, whole numbers are positions."""
    levels, codes = _cells.encoded(column)
    levels = [translation.get(name_key(level), level) for level in levels]
    names = list(map(str, classes or ()))
    known = find_names(levels, names) != UNKNOWN
    if not known.all():  # A full stop after a class's name does not make it a new class.
        trimmed = [level.rstrip(".") for level in levels]
        mended = ~known & (find_names(trimmed, names) != UNKNOWN)
        levels = [new if ok else old for old, new, ok in zip(levels, trimmed, mended, strict=True)]
    names = [
        "" if level.lower() in _cells.LABEL_GAPS and not ok else level for level, ok in zip(levels, known, strict=True)
    ]
    keys = [name_key(name) or "-2" for name in [*names, ""]]
    if classes is None and all(key.removeprefix("-").isdecimal() and len(key) < 18 for key in keys):
        return np.array(list(map(int, keys)))[codes]
    return np.array([*names, ""])[codes]


def check_labels(first: Outputs) -> None:
    """Refuse labels that are plainly spelled or counted in another way than the score columns."""
    if first.task != "classification" or first._outside is None:
        return
    assert first.labels is not None
    outside = set(first._outside.tolist()) - {""}
    k = len(first.classes)
    if not (first.labels >= 0).any() or first.classes[0] == f"not {first.classes[1]}":
        raise MismatchError(
            f"the labels {listing(sorted(outside))} are not among the classes {listing(first.classes)}. Use the same "
            "names in labels and score columns, or write -1 for a class that the model lacks."
        )
    if not first._named and set(map(name_key, outside)) == {str(k)} and not (first.labels == 0).any():
        raise MismatchError(f"the labels run from 1 to {k} but the score columns from 0. Number both in the same way.")
