"""The sheet that a person fills in. Each row's key records how it was drawn, so the sheet needs nothing beside it."""

import dataclasses
import hashlib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base.errors import InputError, MismatchError, MissingError, naming
from deadreckon._numerics.arrays import Array
from deadreckon.io import PathLike
from deadreckon.outputs import Outputs, find_names, name_key, task_of, text_of
from deadreckon.sampling import Draw

if TYPE_CHECKING:
    import pyarrow as pa

KEY = re.compile(r"k1" + r"-(\d{1,12})" * 5 + r"-([0-9a-f]{8})")
"""The version, the fields of a ``Draw``, and a check that ties them to the target."""
MOST_FEATURES = 40


def write_sheet(path: PathLike, target: Outputs, draws: Sequence[Draw], labels: Array, mark: str) -> None:
    """The model's prediction is left out, since people who see it tend to agree with it."""
    from deadreckon.io import write_table

    rows = target.take([draw.row for draw in draws])
    columns: dict[str, Any] = {"row": [draw.row for draw in draws]}
    for name, values in (("id", rows.ids), ("path", rows.paths), ("text", rows.texts), ("time", rows.times)):
        if values is not None:
            columns[name] = [text_of(value) for value in values]
    if own := task_of(target).sheet_columns(rows):
        # They take the place of the text, and of features that would sway the labeller.
        columns = {name: cells for name, cells in columns.items() if name != "text"} | own
        rows = rows._evolve(features=None, feature_names=())
    columns["label"] = task_of(target).write_labels(labels, target)
    for name, values in list(zip(rows.feature_names, () if rows.features is None else rows.features.T, strict=True))[
        :MOST_FEATURES
    ]:
        levels = rows.categories.get(name)
        cells = values if levels is None else [None if np.isnan(code) else levels[int(code)] for code in values]
        columns[f"feature {name}" if name_key(name) in (*columns, "key") else name] = cells
    columns["key"] = [_key(draw, target, mark) for draw in draws]
    write_table(columns, path)


def read_sheet(path: PathLike, target: Outputs, mark: str) -> tuple[list[Draw], Array]:
    """The draws in a fixed order, and their labels."""
    from deadreckon.io import local, read_table

    path = local(path)
    task = task_of(target)
    table = read_table(path, text=not isinstance(task.no_label, float))
    with naming(path):
        keys = _column(table, "key")
        cells = _column(table, "label")
        rows = _column(table, "row") if "row" in map(name_key, table.column_names) else [None] * len(keys)
        asked: set[Draw] = set()
        labels: dict[Draw, Any] = {}
        for key, row, cell in zip(keys, rows, cells, strict=True):
            key = text_of(key).strip().lower()
            empty = not text_of(cell).strip()
            if not key and empty:
                continue
            asked.add(draw := _draw(key, row, target, mark))
            if not empty:
                label = _label(cell, draw.row, target.take([draw.row]))
                if not np.array_equal(labels.setdefault(draw, label), label):
                    raise InputError(f"row {draw.row} is on the sheet twice, with different labels. Keep one.")
        draws = sorted(asked, key=lambda draw: (draw.round, draw.stratum, draw.row))
        _check_one_design(draws)
        if not labels:
            raise MissingError("no row has a label yet. Fill in the label column.")
    blank = task.blank_labels(target, 1)[0]
    return draws, np.array([labels.get(draw, blank) for draw in draws])


def _column(table: "pa.Table", name: str) -> list[Any]:
    at = find_names([name], table.column_names)[0]
    if at < 0:
        raise MissingError(f"there is no {name!r} column. Give a sheet from `deadreckon label`, with its columns kept.")
    return table.column(int(at)).to_pylist()


def _key(draw: Draw, target: Outputs, mark: str) -> str:
    fields = "k1-" + "-".join(map(str, dataclasses.astuple(draw)))
    score = task_of(target).row_check(target.take([draw.row]))
    return f"{fields}-{hashlib.sha256(f'{fields} {score} {mark}'.encode()).hexdigest()[:8]}"


def _draw(key: str, row: Any, target: Outputs, mark: str) -> Draw:
    if not (match := KEY.fullmatch(key)):
        where = "a row" if row is None else f"row {text_of(row)}"
        raise InputError(f"{where} has the key {key[:60]!r}. Label only the rows that were drawn, and keep their keys.")
    draw = Draw(*map(int, match.groups()[:5]))
    if draw.row >= len(target) or key != _key(draw, target, mark):
        raise MismatchError(
            f"the key of row {draw.row} does not fit {target.source or 'this target'}. The sheet was made for another "
            "file, or that file's rows have changed since. Give the file that it was made for."
        )
    if row is not None and not _is_row(text_of(row), draw.row):
        raise MismatchError(
            f"row {text_of(row)} stands beside the key of row {draw.row}, as if some columns were sorted without the "
            "others. Undo that sort."
        )
    return draw


def _is_row(text: str, row: int) -> bool:
    """Whether a cell is that number, with any thousands marks or exponent that a spreadsheet gave it."""
    if re.fullmatch(r"(?i)\d([.,]\d+)?e\+?\d{1,2}", text):
        return float(text.replace(",", ".")) == row
    return re.sub(r"\D", "", name_key(text)) == str(row)


def _label(cell: Any, row: int, target: Outputs) -> Any:
    try:
        return task_of(target).read_label(text_of(cell).strip(), target)
    except InputError as error:
        raise InputError(f"the label of row {row} is {error}") from None


def _check_one_design(draws: Sequence[Draw]) -> None:
    sizes = {(draw.round, draw.pool, draw.stratum, draw.size) for draw in draws}
    pools = {(number, pool) for number, pool, _, _ in sizes}
    too_many = any(sum(size for n, _, _, size in sizes if n == number) > pool for number, pool in pools)
    if too_many or len(pools) > len(dict(pools)) or len({draw.row for draw in draws}) < len(draws):
        raise MismatchError(
            "it joins sheets that were drawn separately. For more rows, run `deadreckon label --labels`."
        )
