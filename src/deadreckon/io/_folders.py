"""The data files that a folder or a glob stands for, and the columns that their paths hold."""

import functools
import glob
import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from deadreckon._base.errors import (
    FileError,
    MismatchError,
    MissingError,
    UnsupportedError,
    import_extra,
    listing,
)
from deadreckon.io._atomic import PathLike
from deadreckon.io._files import KINDS, kind_of

HIDDEN = (".", "_", "~$")
SIDECARS = (".txt", ".json", ".json.gz", ".npy")
"""Endings that are as often notes or settings, so they count as data only where there is nothing else."""
_WILD = re.compile(r"[*?\[]")


def shards(source: PathLike) -> list[Path]:
    """The file itself, or the data files under a folder or matching a glob, with part-2 before part-10."""
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [file for file in _under(path) if not file.name.lower().endswith(".txt")]
    elif _WILD.search(str(path)):
        found = _matching(path)
    elif path.exists():
        raise UnsupportedError(f"{source}: this is a pipe or a device. Save the data to a file first.")
    else:
        raise MissingError(f"{source}: no such file or folder.")
    known = _live({file for file in found if file.name.lower().endswith(tuple(KINDS))})
    files = sorted([file for file in known if not file.name.lower().endswith(SIDECARS)] or known, key=_natural)
    if not files:
        others = f", only {listing(sorted(file.name for file in found), 3)}" if found else ""
        raise MissingError(f"{source}: there are no data files here{others}.")
    if len(kinds := {kind_of(file): file.name for file in files}) > 1:
        raise MismatchError(
            f"{source}: the files are of several kinds ({listing(kinds.values())}). "
            "Choose one kind with a pattern in quotes, such as 'folder/*.parquet'."
        )
    return files


def _under(folder: Path) -> list[Path]:
    """A subfolder that cannot be listed is an error."""
    import pyarrow as pa
    import pyarrow.dataset

    # With a schema given, no file is opened, so the format does not matter.
    listed = pyarrow.dataset.dataset(folder, schema=pa.schema([]), ignore_prefixes=list(HIDDEN)).files
    return [folder / os.path.relpath(name, folder) for name in listed]


def _matching(pattern: Path) -> list[Path]:
    """What the pattern matches, with each folder's files. Names such as _temporary count only if it spells them."""
    root = _root(pattern)
    spelled = tuple(mark for mark in HIDDEN if any(part.startswith(mark) for part in pattern.relative_to(root).parts))

    def matches(pattern: Path) -> list[Path]:
        found = map(Path, glob.glob(str(pattern), recursive=True))  # noqa: PTH207
        return [path for path in found if not _is_hidden(path.relative_to(root), spelled)]

    for folder in filter(Path.is_dir, matches(pattern.parent)):
        os.scandir(folder).close()  # A glob passes over a folder that cannot be listed, and this does not.
    return [file for path in matches(pattern) for file in (_under(path) if path.is_dir() else [path])]


def _root(source: Path) -> Path:
    """A folder itself, or the part of a pattern before its first wildcard."""
    return source if source.exists() else Path(*itertools.takewhile(lambda part: not _WILD.search(part), source.parts))


def _is_hidden(path: Path, allowed: tuple[str, ...] = ()) -> bool:
    return any(part.startswith(HIDDEN) and not part.startswith(allowed) for part in path.parts)


def _live(files: Iterable[Path]) -> list[Path]:
    """Without the files that a Delta table has deleted but not yet removed."""

    @functools.cache
    def current(folder: Path) -> frozenset[Path] | None:
        if (folder / "_delta_log").is_dir():
            return _delta_files(folder)
        if (folder / ".hoodie").is_dir() or any((folder / "metadata").glob("*.metadata.json")):
            raise UnsupportedError(f"{folder}: Iceberg and Hudi files can hold deleted rows. Export it to Parquet.")
        return None if folder.parent == folder else current(folder.parent)

    def is_live(file: Path) -> bool:
        listed = current(file.parent.resolve()) if kind_of(file) == "parquet" else None
        return listed is None or file.resolve() in listed

    return list(filter(is_live, files))


def in_delta_table(file: Path) -> bool:
    return file.is_absolute() and any((folder / "_delta_log").is_dir() for folder in file.parents)


def _delta_files(folder: Path) -> frozenset[Path]:
    deltalake = import_extra("deltalake", "delta")
    try:
        table = deltalake.DeltaTable(folder)
        settings = table.metadata().configuration
        names = table.file_uris()
    except deltalake.exceptions.DeltaError as error:
        raise FileError(f"{folder}: the Delta table cannot be read ({str(error)[:200]}).") from None
    renames = settings.get("delta.columnMapping.mode", "none") != "none"
    if renames or "deletionVectors" in (table.protocol().reader_features or ()):
        raise UnsupportedError(
            f"{folder}: this Delta table uses deletion vectors or column mapping. Export it to Parquet."
        )
    files = frozenset(Path(name if Path(name).exists() else unquote(name)).resolve() for name in names)
    if lost := [file.name for file in files if not file.exists()]:
        raise FileError(f"{folder}: the Delta table lists {listing(lost, 2)}, which is not there. Copy all its files.")
    return files


def partition_of(file: Path, source: PathLike) -> dict[str, str | None]:
    """The columns that Hive-style folders such as ``date=2025-01-31`` stand for, below the source's own folder."""
    folders = file.relative_to(_root(Path(source).expanduser())).parts[:-1]
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder[1:])
    return {unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for name, value in pairs}


def would_join(file: Path, source: PathLike) -> bool:
    """Whether a new file, given by its resolved path, would be among the shards of a folder or glob."""
    path = Path(source).expanduser().resolve()
    name = file.name.lower()
    if not name.endswith(tuple(KINDS)) or name.endswith(SIDECARS):
        return False
    if path.is_dir():
        return file.is_relative_to(path) and not _is_hidden(file.relative_to(path))
    return not path.exists() and file != path and not _is_hidden(Path(file.name)) and file.match(str(path))


def _natural(path: Path) -> list[int | str]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", str(path)))]
