"""The user's tables of people, scenarios and texts."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from deadreckon._base.errors import MissingError, TooFewError, TooLargeError, listing, naming
from deadreckon.io import rows_in
from deadreckon.outputs import text_of

Table = str | PathLike[str] | Iterable[Mapping[str, Any]]
"""A file, or rows as dicts."""


def rows_of(table: Table, what: str, needs: tuple[str, ...], fewest: int, most: int) -> list[dict[str, Any]]:
    """The rows without their empty cells, and with keys in lower case. Messages never quote a cell."""
    is_file = isinstance(table, str | PathLike)
    rows = []
    with naming(table if is_file else what):
        if isinstance(table, str | PathLike):
            placed = rows_in(Path(table).expanduser())
        else:
            placed = ((f"row {at}", dict(row)) for at, row in enumerate(table))
        for place, row in placed:
            filled = {str(key).strip().lower(): cell for key, cell in row.items() if _is_filled(cell)}
            if missing := [key for key in needs if key not in filled]:
                raise MissingError(f"{place} has no {listing(missing)}. Each row of {what} needs {listing(needs)}.")
            rows.append(filled)
            if len(rows) > most:
                raise TooLargeError(f"there are over {most:,} {what}. Give a sample of them.")
        if len(rows) < fewest:
            raise TooFewError(f"there are {len(rows)} {what}, and the test needs at least {fewest}.")
    return rows


def _is_filled(cell: Any) -> bool:
    return bool(cell) if isinstance(cell, list) else bool(text_of(cell).strip())


def plain_words(text: str) -> list[str]:
    """Runs of letters and of digits, without case or accents."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return re.findall(r"[^\W\d_]+|\d+", bare)


def searchable(text: str) -> str:
    """A form in which one text is a substring of another if its whole words are. A number's separators vanish."""
    return f" {re.sub(r'(?<=[0-9]) (?=[0-9])', '', ' '.join(plain_words(text)))} "


def mentions(text: str, value: str) -> bool:
    wanted = searchable(value)
    return bool(wanted.strip()) and wanted in searchable(text)
