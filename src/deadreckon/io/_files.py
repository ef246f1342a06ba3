"""The kinds of file, and the limits on their size."""

from pathlib import Path
from typing import TYPE_CHECKING

from deadreckon._base.errors import OptionError, TooLargeError
from deadreckon._base.limits import MAX_COLUMNS, MAX_UNPACKED_BYTES
from deadreckon.io._atomic import PathLike

if TYPE_CHECKING:
    import pyarrow as pa

BLOCK_CELLS = 2**22
"""Values read at a time."""

TASK_COLUMN = "row:task"
"""It names the task in a table whose other columns do not show it."""

KINDS = {
    ".npz": "npz",
    ".npy": "npy",
    ".safetensors": "safetensors",
    ".csv": "csv",
    ".tsv": "tsv",
    ".txt": "csv",
    ".csv.gz": "csv",
    ".tsv.gz": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".jsonl.gz": "jsonl",
    ".ndjson.gz": "jsonl",
    ".json": "jsonl",
    ".json.gz": "jsonl",
    ".xlsx": "xlsx",
}
ARRAY_KINDS = ("npz", "npy", "safetensors")


def kind_of(path: PathLike) -> str:
    for ending, kind in KINDS.items():
        if Path(path).name.lower().endswith(ending):
            return kind
    raise OptionError(f"{path}: the name must end in .npz, .safetensors, .csv, .tsv, .parquet, .jsonl or .xlsx.")


def check_writable(path: PathLike) -> None:
    if kind_of(path) == "npy":
        raise OptionError(f"{path}: a .npy file holds one array only. End the name in .npz.")


def opened(path: Path) -> "pa.NativeFile":
    """The file's bytes, unpacked if its name ends in .gz."""
    import pyarrow as pa

    return pa.input_stream(path, compression="gzip" if path.suffix.lower() == ".gz" else None)


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise TooLargeError(
            f"there are {count:,} columns, and the limit is {MAX_COLUMNS:,}. Keep wide fields in list columns or .npz."
        )


def check_unpacked(size: int, limit: int = MAX_UNPACKED_BYTES) -> None:
    if size > limit:
        raise TooLargeError(
            f"the data unpack to {size / 2**30:,.1f} GiB, and the limit for holding them whole is "
            f"{limit / 2**30:g} GiB. Take a sample of the rows."
        )
