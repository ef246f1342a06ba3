"""The inputs to run a model on: a folder of images, a table of texts or paths, or a list."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from deadreckon._base.errors import (
    MismatchError,
    MissingError,
    OptionError,
    UnsupportedError,
    listing,
    naming,
)
from deadreckon._numerics.arrays import Array
from deadreckon.outputs import as_texts, check_times, find_names

Kind = Literal["image", "text"]

TEXT_COLUMNS = ("text", "texts", "sentence", "review", "content")
PATH_COLUMNS = ("path", "paths", "file", "file name", "filename", "image")
IMAGE_ENDINGS = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".avif", ".jp2")
SIDECARS = (".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".db", ".ini", ".npz", ".parquet", ".head")


@dataclass(frozen=True)
class Columns:
    """Which columns of a table to use. None looks for the usual names."""

    inputs: str | None = None
    groups: Sequence[str] = ()
    time: str | None = None


@dataclass(frozen=True)
class Rows:
    kind: Kind
    items: list[str]
    """Texts, or the absolute paths of images."""
    ids: Array
    labels: Array | None
    """Text, empty where a row has no label."""
    extras: dict[str, Array] = field(default_factory=dict)
    """Further fields of Outputs, one value a row."""


def read_rows(data: Any, labels: Any, columns: Columns) -> Rows:
    """``labels`` is a column's name, one value a row, None to look for them, or False to go without."""
    if not isinstance(data, str | os.PathLike):
        rows = _from_list(data)
    elif (path := Path(data).expanduser()).is_dir():
        if columns != Columns() or isinstance(labels, str):
            raise OptionError(f"{data} is a folder, so it has no columns. Give a table of paths to use columns.")
        rows = _from_folder(path)
    else:
        rows = _from_table(path, labels if isinstance(labels, str) else None, columns)
    if not rows.items:
        raise MissingError(f"{data if isinstance(data, str | os.PathLike) else 'data'}: there are no images or texts.")
    found = None if labels is False else rows.labels
    if labels is not None and not isinstance(labels, str | bool):
        found = as_texts(labels, "labels")
        if len(found) != len(rows.items):
            raise MismatchError(f"There are {len(found):,} labels for {len(rows.items):,} rows. Give one a row.")
    found = None if found is None else np.char.strip(found.astype(str))
    return Rows(rows.kind, rows.items, rows.ids, found if found is not None and any(found) else None, rows.extras)


def _from_list(data: Any) -> Rows:
    items = list(data) if np.iterable(data) and not hasattr(data, "columns") else [data]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise UnsupportedError("A named model takes a folder, a table's path, or a list of texts or of image paths.")
    items = list(map(os.fspath, items))
    kind = _kind_of(items)
    return Rows(kind, _absolute(items, Path()) if kind == "image" else items, np.arange(len(items)), None)


def _from_folder(folder: Path) -> Rows:
    files = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        wanted = (name for name in names if not name.startswith(".") and not name.lower().endswith(SIDECARS))
        files += [Path(parent, name).relative_to(folder) for name in wanted]
    files.sort()
    ids = np.array([file.as_posix() for file in files], str)
    labels = np.array([file.parts[0] if len(file.parts) > 1 else "" for file in files], str)
    return Rows("image", _absolute(ids.tolist(), folder), ids, labels)


def _from_table(path: Path, label: str | None, columns: Columns) -> Rows:
    from deadreckon.io import read_table

    table = read_table(path, text=True)

    def cells(*names: str) -> Array | None:
        found = [at for at in find_names(names, table.column_names).tolist() if at >= 0]
        return as_texts(table.column(found[0]).to_pylist(), names[0]) if found else None

    def required(option: str, *names: str) -> Array:
        if (values := cells(*names)) is None:
            found = listing(table.column_names, 12)
            raise MissingError(f"there is no column {names[0]!r}. Name one of {found} with {option}.")
        return values

    with naming(path):
        items = required("--column", *([columns.inputs] if columns.inputs else TEXT_COLUMNS + PATH_COLUMNS)).tolist()
        labels = required("--label", label) if label else cells("label", "labels")
        extras = {f"group:{name}": required("--group", name) for name in columns.groups}
        if columns.time:
            extras["times"] = check_times(required("--time", columns.time))
    kind = _kind_of(items)
    ids = cells("id", "ids")
    items = _absolute(items, path.parent) if kind == "image" else items
    return Rows(kind, items, np.arange(len(items)) if ids is None else ids, labels, extras)


def _kind_of(items: list[str]) -> Kind:
    return "image" if 2 * sum(item.lower().endswith(IMAGE_ENDINGS) for item in items) > len(items) else "text"


def _absolute(paths: list[str], base: Path) -> list[str]:
    base = base.absolute()
    return [path and str(base / path) for path in paths]


def check_kind(given: Kind, taken: Kind) -> None:
    if given != taken:
        raise MismatchError(f"this model takes {taken}s, but the data are {given}s. In a table, choose with --column.")
