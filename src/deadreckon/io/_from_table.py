"""One block of a table as Outputs."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from deadreckon._base.errors import InputError, listing
from deadreckon._numerics.arrays import Array
from deadreckon.io import _cells, _times
from deadreckon.io._binary import check_direction
from deadreckon.io._layout import Layout
from deadreckon.io._roles import Roles, find_column, roles_of
from deadreckon.io._table import is_untyped
from deadreckon.outputs import UNKNOWN, Outputs, find_names, name_key

_MEMBERS = ("member_logits", "member_predictions")


def from_table(table: pa.Table, layout: Layout, source: str) -> Outputs:
    roles = roles_of(table.column_names, layout.options)
    decimal = layout.options.decimal
    if not layout.timed and (time := roles.fields.pop("times", None)):
        roles.features[time] = time
    given = {field: table[column] for field, column in roles.fields.items()}
    fields: dict[str, Any] = _scores(table, roles, layout) | _features(table, roles, layout)
    for field in given.keys() & {"std", "quantiles", "embeddings", "soft_labels", "weights", "amounts", *_MEMBERS}:
        values = _finite(table, roles.fields[field], decimal)
        fields[field] = np.moveaxis(values, 0, 1) if field in _MEMBERS and values.ndim > 1 else values
    if roles.dimensions:
        fields["embeddings"] = np.column_stack([_finite(table, column, decimal) for column in roles.dimensions])
    fields["layers"] = {name: _finite(table, column, decimal) for name, column in roles.layers.items()}
    fields |= {field: _cells.texts(given[field]) for field in given.keys() & {"ids", "texts", "paths", "units"}}
    if "adapted_by" in given:
        fields["adapted_by"] = _cells.texts(given["adapted_by"][:1])[0]
    if roles.groups:
        fields["groups"] = {name: _cells.texts(table[column]) for name, column in roles.groups.items()}
    if "times" in given:
        fields["times"] = _times.times(given["times"], roles.fields["times"], layout.options.dates)
        if roles.clock:
            fields["times"] = _times.with_clock(fields["times"], table[roles.clock], roles.clock, layout.options.dates)
    if "classes" in given:
        fields["classes"] = _shared_names(table, roles.fields["classes"])
    if roles.scores or "member_logits" in given or not given.keys() & {"predictions", "member_predictions"}:
        return _classified(table, roles, fields, source)
    return Outputs(**fields, **_regression(table, roles, decimal), source=source)


def _finite(table: pa.Table, name: str, decimal: str | None) -> Array:
    column = table[name]
    values = _cells.lists(column, name) if _cells.holds_lists(column) else _cells.numbers(column, name, decimal)
    if not (finite := np.isfinite(values)).all():
        bad = np.asarray(~finite.reshape(len(values), -1).all(axis=1))
        _cells.refuse(column, name, bad, "where a finite number is needed. Fix or remove that row.")
    return values


def _scores(table: pa.Table, roles: Roles, layout: Layout) -> dict[str, Any]:
    columns = [_finite(table, column, layout.options.decimal) for column in roles.scores.values()]
    if len(columns) > 1:
        if any(column.ndim > 1 for column in columns):
            raise InputError(f"the columns {listing(roles.scores.values())} must each hold one number a row.")
        return {roles.score_kind: np.column_stack(columns), "classes": list(roles.scores)}
    return {"classes": layout.classes} | ({roles.score_kind: columns[0]} if columns else {})


def _shared_names(table: pa.Table, name: str) -> list[Any]:
    levels, codes = _cells.encoded(table[name])
    try:
        names = json.loads(levels[0]) if len(levels) == 1 and codes[0] == 0 else None
    except ValueError:
        names = None
    if not isinstance(names, list):
        raise InputError(f'column {name!r} must hold one list, such as ["cat", "dog"], in every row. Or --ignore it.')
    return names


def _features(table: pa.Table, roles: Roles, layout: Layout) -> dict[str, Any]:
    columns, categories = {}, {}
    if listed := roles.fields.get("features"):
        matrix = _cells.lists(table[listed], listed).reshape(len(table), -1)
        named = roles.fields.get("feature_names")
        names = _shared_names(table, named) if named else [f"x{i}" for i in range(matrix.shape[1])]
        if len(names) != matrix.shape[1]:
            raise InputError(f"{named!r} has {len(names)} names for {matrix.shape[1]} features.")
        columns = dict(zip(map(str, names), matrix.T, strict=True))
    for name, categorical in layout.features.items():
        if (found := name if name in roles.features else find_column(name, list(roles.features))) is None:
            raise InputError(f"there is no column {name!r}, which earlier rows have. Add it here, or --ignore it.")
        column = table[roles.features[found]]
        if categorical:
            categories[name], codes = _cells.encoded(column)
            columns[name] = np.where(codes < 0, np.nan, codes)
            continue
        try:
            columns[name] = _cells.numbers(column, name, layout.options.decimal)
            if (bad := np.isinf(columns[name])).any():
                _cells.refuse(column, name, bad, "where a finite number or an empty cell is needed.")
        except InputError as error:
            raise InputError(f"{error} Or leave the column out with --ignore.") from None
    return {"features": columns, "categories": categories} if columns else {}


def _regression(table: pa.Table, roles: Roles, decimal: str | None) -> dict[str, Any]:
    fields = {}
    if name := roles.fields.get("predictions"):
        levels = _cells.encoded(table[name][:1000])[0]
        words = not any(character.isdigit() for level in levels for character in level)
        if levels and (words or (len(table) >= 10 and set(map(name_key, levels)) == {"0", "1"})):
            raise InputError(
                f"column {name!r} holds classes ({listing(levels)}), and a classifier needs its scores. "
                "Give --score COLUMN, or name the score columns prob_<class> or logit_<class>."
            )
        fields["predictions"] = _finite(table, name, decimal)
        if is_untyped(table) and _ends_in_total(fields["predictions"]):
            last = np.arange(len(table)) == len(table) - 1
            _cells.refuse(table[name], name, last, "which is the sum of the rows above. Remove the row of totals.")
    if name := roles.fields.get("labels"):
        fields["labels"] = _cells.numbers(table[name], name, decimal)
    return fields


def _ends_in_total(values: Array) -> bool:
    if values.ndim > 1 or len(values) < 6:
        return False
    return bool(abs(values[-1]) > 2 * abs(values[:-1]).max() and np.isclose(values[-1], values[:-1].sum(), 1e-3, 0))


def _classified(table: pa.Table, roles: Roles, fields: dict[str, Any], source: str) -> Outputs:
    classes = fields.get("classes")
    for field in roles.fields.keys() & {"labels", "predictions"}:
        fields[field] = _class_names(table[roles.fields[field]], classes)
    outputs = Outputs(**fields, source=source)
    if "predictions" in fields and roles.scores and fields[roles.score_kind].ndim == 1:
        check_direction(outputs.probs[:, 1], outputs.predictions, *roles.scores.values())
    numbered = len(roles.scores) > 1 and classes == list(map(str, range(len(roles.scores))))
    return outputs._evolve(_named=False) if numbered else outputs


def _class_names(column: _cells.Column, classes: Sequence[Any] | None) -> Array:
    """Names as text, without markers of gaps. Beside unnamed scores, whole numbers are positions."""
    levels, codes = _cells.encoded(column)
    known = find_names(levels, list(map(str, classes or ()))) != UNKNOWN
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
    outside, k = set(first._outside.tolist()) - {""}, len(first.classes)
    if not (first.labels >= 0).any() or first.classes[0] == f"not {first.classes[1]}":
        raise InputError(
            f"the labels {listing(sorted(outside))} are not among the classes {listing(first.classes)}. Use the same "
            "names in labels and score columns, or write -1 for a class that the model lacks."
        )
    if not first._named and set(map(name_key, outside)) == {str(k)} and not (first.labels == 0).any():
        raise InputError(f"the labels run from 1 to {k} but the score columns from 0. Number both in the same way.")
