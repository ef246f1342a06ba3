"""What the server saw, as JSON Lines that ``monitor`` reads."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic_core import to_json


class Log:
    """A file, or a folder with one file a day. Rows reach the system before their reply, so no signal loses one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._one_file = path.suffix.lower() in (".jsonl", ".ndjson")
        (path.parent if self._one_file else path).mkdir(parents=True, exist_ok=True)

    def append(self, rows: list[dict[str, Any]]) -> None:
        """The file is opened each time, so it can be rotated. A write that fails is taken back whole."""
        lines = b"\n".join(map(to_json, rows)) + b"\n"
        file = self.path if self._one_file else self.path / f"{datetime.now(UTC):%Y-%m-%d}.jsonl"
        handle = os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            if (written := os.write(handle, lines)) < len(lines):
                os.ftruncate(handle, os.fstat(handle).st_size - written)
                raise OSError("The disk is full.")
        finally:
            os.close(handle)
