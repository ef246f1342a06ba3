"""Files of objects with any keys, such as questions and answers."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from deadreckon._base.errors import FileError, MissingError, OptionError, UnsupportedError
from deadreckon.io._atomic import PathLike, atomic
from deadreckon.io._files import check_unpacked, kind_of

MOST_JSON_BYTES = 2**30


def write_records(records: Iterable[Mapping[str, Any]], path: PathLike) -> None:
    import pyarrow as pa

    if kind_of(path) != "jsonl":
        raise OptionError(f"{path}: answers are written as JSON Lines. End the name in .jsonl.")
    with atomic(path) as file, pa.output_stream(file, "gzip" if str(path).endswith(".gz") else None) as stream:
        for record in records:
            stream.write(json.dumps(record, default=str).encode() + b"\n")


def rows_in(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object of a file, with its place for messages."""
    from deadreckon.io._json_lines import objects

    if not path.is_file():
        raise MissingError("no such file.")
    if path.suffix.lower() == ".eval":
        raise UnsupportedError("convert this Inspect log first: inspect log convert FILE --to json --output-dir FOLDER")
    if path.suffix.lower() == ".json":
        check_unpacked(path.stat().st_size, MOST_JSON_BYTES)
        try:
            whole = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise FileError(f"it is not JSON ({error}). A file with one object a line must end in .jsonl.") from None
        for number, entry in enumerate(whole if isinstance(whole, list) else [whole], 1):
            if not isinstance(entry, dict):
                raise FileError(f"entry {number} is not a JSON object.")
            yield f"entry {number}", entry
    elif kind_of(path) == "jsonl":
        yield from ((f"line {number}", line) for number, line in objects(path))
    else:
        from deadreckon.io._table import tables

        rows = (row for table in tables(path) for row in table.to_pylist())
        yield from ((f"row {number} below the header", row) for number, row in enumerate(rows, 1))
