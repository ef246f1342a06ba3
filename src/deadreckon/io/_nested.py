"""Columns of the types that Spark, transformers and Arrow's extensions write, as plain columns and lists."""

import ast
import json
import re
import uuid
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deadreckon._base.errors import InputError
from deadreckon._base.limits import MAX_COLUMNS
from deadreckon.io import _cells

_WRITTEN_RECORD = re.compile(r"""\[*\{\s*["'](label|score)["']""")


def flat(table: pa.Table) -> pa.Table:
    """Nested records as columns named ``outer.inner``, and every other column in a plain type."""
    while True:
        for at, kind in enumerate(table.schema.types):
            if not pa.types.is_primitive(kind) and kind != pa.string():
                table = table.set_column(at, table.field(at).name, _plain(table[at]))
        if not any(map(pa.types.is_struct, table.schema.types)):
            return table
        table = table.flatten()


def _plain(column: pa.ChunkedArray) -> _cells.Column:
    kind = column.type
    if isinstance(kind, pa.FixedShapeTensorType) and len(kind.shape) > 1 and len(column) and not column.null_count:
        return _cells.list_column(np.ascontiguousarray(column.combine_chunks().to_numpy_ndarray()))
    if isinstance(kind, pa.BaseExtensionType) and not kind.extension_name.startswith("pandas."):
        storage = pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type)
        return storage.cast(pa.bool_()) if kind.extension_name == "arrow.bool8" else _plain(storage)
    if pa.types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if kind == pa.binary(16):
        return pa.array([cell and str(uuid.UUID(bytes=cell)) for cell in column.to_pylist()], pa.string())
    if pa.types.is_string_view(kind):
        return column.cast(pa.large_string())
    if pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind):
        return pa.array(column.to_pylist(), pa.list_(kind.value_type))
    if pa.types.is_struct(kind) and {"type", "values"} <= set(kind.names) <= {"type", "size", "indices", "values"}:
        return _spark_vectors(column)
    return column


def _spark_vectors(column: pa.ChunkedArray) -> _cells.Column:
    """Type 1 is dense. Type 0 is sparse, with a size and the indices of its values."""
    if not pc.any(pc.equal(pc.struct_field(column, "type"), 0)).as_py():
        return pc.struct_field(column, "values")
    if pc.max(pc.struct_field(column, "size")).as_py() > MAX_COLUMNS:
        return column

    def dense(vector: dict[str, Any] | None) -> Any:
        if vector is None or vector["type"] == 1:
            return vector and vector["values"]
        values = np.zeros(vector["size"])
        values[vector["indices"]] = vector["values"]
        return values

    return pa.array(list(map(dense, column.to_pylist())), pa.list_(pa.float64()))


def with_scores_spread(table: pa.Table) -> pa.Table:
    """Scores that carry their classes' names in each row, as one column ``<name>.<class>`` for each class."""
    for name in table.column_names:
        if (rows := _named_scores(table, name)) is None:
            continue
        has_names_apart = name == "scores" and _lists_of_texts(table, "labels")
        table = table.drop_columns([name, "labels"] if has_names_apart else [name])
        if all(len(row) <= 1 for row in rows):
            columns = {"label": [next(iter(row), None) for row in rows]}
            columns["score"] = [next(iter(row.values()), None) for row in rows]
        else:
            classes = sorted({label for row in rows for label in row})
            if len({len(row) for row in rows} - {0, len(classes)}):
                raise InputError(
                    f"column {name!r} scores only some of the {len(classes):,} classes in a row. Save all of them "
                    "(top_k=None in transformers), or only the best one."
                )
            columns = {label: [row.get(label) for row in rows] for label in classes}
        for label, cells in columns.items():
            table = table.append_column(f"{name}.{label}", pa.array(cells))
    return table


def _lists_of_texts(table: pa.Table, name: str) -> bool:
    return name in table.column_names and _cells.is_list(table[name]) and "string" in str(table[name].type.value_type)


def _named_scores(table: pa.Table, name: str) -> list[dict[str, Any]] | None:
    """Each row's scores by class, from lists of ``{label, score}``, maps, or lists ``labels`` and ``scores``."""
    column = table[name]
    if name == "scores" and _cells.is_list(column) and _lists_of_texts(table, "labels"):
        pairs = zip(table["labels"].to_pylist(), column.to_pylist(), strict=True)
        return [dict(zip(labels or (), scores or (), strict=False)) for labels, scores in pairs]
    if pa.types.is_map(column.type) and pa.types.is_floating(column.type.item_type):
        scored = re.search("(?i)prob|logit|score", name)
        return [{str(key): value for key, value in row or ()} for row in column.to_pylist()] if scored else None
    if _cells.is_text(column):
        head = column[:100].drop_null()
        return (
            _by_label(map(_parsed, column.to_pylist())) if len(head) and _WRITTEN_RECORD.match(str(head[0])) else None
        )
    kind = column.type
    while isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        kind = kind.value_type
    return _by_label(column.to_pylist()) if pa.types.is_struct(kind) and set(kind.names) == {"label", "score"} else None


def _parsed(cell: str | None) -> Any:
    """JSON, or the Python spelling that pandas writes into a CSV file."""
    try:
        return cell and (json.loads(cell) if cell.lstrip("[{ ").startswith('"') else ast.literal_eval(cell))
    except (ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
        return cell


def _by_label(cells: Iterable[Any]) -> list[dict[str, Any]] | None:
    rows = []
    for cell in cells:
        while isinstance(cell, list) and len(cell) == 1:
            cell = cell[0]
        records = cell if isinstance(cell, list) else [] if cell is None else [cell]
        if not all(isinstance(record, dict) and record.keys() == {"label", "score"} for record in records):
            return None
        rows.append({str(record["label"]): record["score"] for record in records})
    return rows
