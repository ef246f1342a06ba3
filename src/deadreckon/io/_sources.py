"""Data frames, SQL queries and object stores. Each is copied once into a private folder, and read as files are."""

import os
import re
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from deadreckon._base.errors import InputError, OptionError, UnsupportedError, naming
from deadreckon.io._atomic import PathLike
from deadreckon.io._mask_folder import scores_folder, table_maker

Source = PathLike | Any
"""A path, a URL, or a pandas, Polars or Arrow frame."""
STORES = ("s3", "gs", "gcs", "abfs", "abfss")
_URL = re.compile(r"([A-Za-z][\w+]+)://")


class Copied(os.PathLike):
    """A local copy, made on first use and deleted with this object. As text it is the source's name, with no secret."""

    def __init__(self, name: str, copy_into: Callable[[Path], Path], identity: str = "") -> None:
        self.name = name
        self.identity = identity or name
        self._copy_into = copy_into
        self._folder = tempfile.TemporaryDirectory(prefix="deadreckon-")

    @cached_property
    def _path(self) -> Path:
        with naming(self.name):
            return self._copy_into(Path(self._folder.name))

    def __fspath__(self) -> str:
        return str(self._path)

    def __str__(self) -> str:
        return self.name

    def name_of(self, file: Path) -> str:
        """A name for one of the copied files that is the same in every run."""
        return f"{self.identity}/{file.relative_to(Path(self._folder.name).resolve())}"


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def local(source: Source) -> PathLike:
    """A path as it is, and any other source as the path of a copy."""
    if isinstance(source, Copied):
        return source
    if isinstance(source, os.PathLike) or (isinstance(source, str) and not is_url(source)):
        scores = scores_folder(source) if os.path.isdir(source) else None  # noqa: PTH112
        return source if scores is None else Copied(str(source), table_maker(scores))
    if not isinstance(source, str):
        return Copied("the data frame", partial(_copy_frame, source))
    if (url := _URL.match(source)) is None:
        return source
    if url[1].lower() in ("http", "https", "ftp", "file"):
        raise OptionError(f"{url[0]} addresses are not read. Give a path, a database URL, or an s3:// or gs:// URL.")
    if url[1].lower() in STORES:
        from deadreckon.io import _object_store

        return Copied(_object_store.name_of(source), partial(_object_store.download, source))
    from deadreckon.io._database import Query

    query = Query.of(source)
    return Copied(query.name, query.download, query.identity)


def _copy_frame(frame: Any, folder: Path) -> Path:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not hasattr(frame, "__arrow_c_stream__"):
        raise UnsupportedError(
            f"a {type(frame).__name__} cannot be read. Give a path, a URL, or a pandas, Polars or Arrow frame."
        )
    try:
        # A pandas index with a name is a column, even where it is a plain range.
        named = any(getattr(getattr(frame, "index", None), "names", ()))
        table = pa.Table.from_pandas(frame, preserve_index=True) if named else pa.table(frame)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"{' '.join(map(str, error.args))[:300]}. Give each column one name and one type.") from None
    plain = [field.with_type(_stored_type(field.type)) for field in table.schema]
    pq.write_table(table.cast(pa.schema(plain)), folder / "frame.parquet", compression="none", store_schema=False)
    return folder / "frame.parquet"


def _stored_type(kind: Any) -> Any:
    """Polars hands text over as views, which not every version of Parquet's writer takes."""
    import pyarrow as pa

    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return pa.dictionary(pa.int32(), pa.large_string())
    return pa.large_string() if pa.types.is_string_view(kind) else kind
