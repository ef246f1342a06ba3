"""Files in S3, Google Cloud Storage or Azure, through Arrow's file systems."""

import fnmatch
import re
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.fs

from deadreckon._base.errors import MissingError, RemoteError, UnsupportedError
from deadreckon.io._files import KINDS
from deadreckon.io._folders import HIDDEN


def name_of(url: str) -> str:
    """Without the keys before the bucket, and the settings after the path."""
    return re.sub(r"://[^/]*:.*@", "://", url).partition("?")[0].rstrip("/")


def download(url: str, folder: Path) -> Path:
    """One object, or the data files under a prefix or matching a pattern."""
    try:
        store, path = pyarrow.fs.FileSystem.from_uri(url.replace("*", "%2A"))
    except (pa.ArrowException, OSError):
        # Arrow's message would repeat the URL.
        raise RemoteError("the URL cannot be opened. Check the bucket, and percent-encode any / in a key.") from None
    try:
        root, names = _listing(store, path)
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            pyarrow.fs.copy_files(f"{root}/{name}", str(folder / name), source_filesystem=store)
    except (pa.ArrowException, OSError) as error:
        message = str(error)
        if keys := re.search(r"://[^/]*?:(.+)@", url):
            message = message.replace(keys[1], "***").replace(unquote(keys[1]), "***")
        raise RemoteError(f"the store could not be read ({message[:300]}).") from None
    return folder / names[0] if f"{root}/{names[0]}" == path else folder


def _listing(store: pyarrow.fs.FileSystem, path: str) -> tuple[str, list[str]]:
    """A prefix, and the objects' names below it."""
    if "*" not in path and store.get_file_info(path).is_file:
        root, _, name = path.rpartition("/")
        return root, [name]
    root = path.partition("*")[0].rpartition("/")[0] if "*" in path else path.rstrip("/")
    found = store.get_file_info(pyarrow.fs.FileSelector(root, recursive=True, allow_not_found=True))
    files = [PurePosixPath(info.path) for info in found if info.is_file]
    if any({"_delta_log", ".hoodie"} & set(file.parts) or file.name.endswith(".metadata.json") for file in files):
        raise UnsupportedError("a Delta, Iceberg or Hudi table can hold deleted rows. Export it to Parquet.")
    below = [file.relative_to(root) for file in files if "*" not in path or fnmatch.fnmatchcase(str(file), path)]
    visible = [str(file) for file in below if not any(part.startswith(HIDDEN) for part in file.parts)]
    if not (names := [name for name in visible if name.lower().endswith(tuple(KINDS))]):
        raise MissingError("there are no data files here.")
    return root, names
