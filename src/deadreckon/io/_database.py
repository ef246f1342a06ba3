"""The rows of a SQL query, streamed into one Parquet file."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from deadreckon._base import progress
from deadreckon._base.errors import InputError, MissingError, OptionError, RemoteError, import_extra, listing

BATCH_ROWS = 20_000
_TABLE = re.compile(r"\w+(\.\w+){0,2}")
_QUERY = re.compile(r"(?i)(select|with)\s|\(|--\s|/\*")
FORM = "Write a database source as 'URL#table' or 'URL#SELECT ...', and percent-encode any # or @ in the password."


@dataclass(frozen=True)
class Query:
    url: sa.URL = field(repr=False)
    text: str

    @classmethod
    def of(cls, source: str) -> "Query":
        """No message repeats the source, which may hold a password."""
        address, _, text = (part.strip() for part in source.partition("#"))
        try:
            url = sa.make_url(address)
        except (sa.exc.ArgumentError, ValueError):
            raise OptionError(FORM) from None
        if not (_TABLE.fullmatch(text) or _QUERY.match(text)) or "@" in (url.host or ""):
            raise OptionError(FORM)
        if url.drivername in ("postgres", "postgresql"):
            import_extra("psycopg", "postgres")
            url = url.set(drivername="postgresql+psycopg")
        return cls(url, text)

    @property
    def name(self) -> str:
        """A query can hold values that should not be passed on, so only its table is named."""
        table = _TABLE.fullmatch(self.text) or re.search(r"(?i)(?<=\bfrom\s)[\w.]+", self.text)
        place = f"{self.url.get_backend_name()}://{self.url.host or ''}/{self.url.database or ''}"
        return f"{place}#{table[0]}" if table else place

    @property
    def identity(self) -> str:
        return f"{self.name} {hashlib.sha256(self.text.encode()).hexdigest()[:8]}"

    def download(self, folder: Path) -> Path:
        """A column's type is known only after the last row, so the batches are joined in a second pass."""
        parts: list[Any] = []
        rows = 0
        for batch in self._batches():
            parts.append(folder / f"_{len(parts)}.parquet")
            pq.write_table(batch, parts[-1], compression="none")
            rows += len(batch)
            progress.step(f"Reading {self.name}: {rows:,} rows")
        schemas = [pq.read_schema(part) for part in parts]
        schema = pa.schema(map(_common, zip(*schemas, strict=True)))
        with pq.ParquetWriter(folder / "query.parquet", schema) as writer:
            for part in parts:
                writer.write_table(pq.ParquetFile(part).read().cast(schema))
                part.unlink()
        return folder / "query.parquet"

    def _batches(self) -> Iterator[pa.Table]:
        """There is always at least one. Nothing is committed."""
        if self.url.get_backend_name() == "sqlite" and not Path(self.url.database or "").is_file():
            raise MissingError("no such file. A relative path follows sqlite:/// and an absolute one sqlite:////.")
        text = f"SELECT * FROM {self.text}" if _TABLE.fullmatch(self.text) else self.text
        try:
            with sa.create_engine(self.url, poolclass=sa.NullPool).connect() as connection:
                streaming = connection.execution_options(stream_results=True, no_parameters=True)
                result = streaming.exec_driver_sql(text)
                names = list(result.keys())
                if repeated := {name for name in names if names.count(name) > 1}:
                    raise InputError(f"the query gives {listing(repeated)} twice. Select each column once.")
                rows = result.fetchmany(BATCH_ROWS)
                while True:
                    yield pa.table([_column([row[at] for row in rows]) for at in range(len(names))], names)
                    if not (rows := result.fetchmany(BATCH_ROWS)):
                        return
        except sa.exc.SQLAlchemyError as error:
            message = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            if self.url.password:
                message = message.replace(self.url.password, "***")
            raise RemoteError(f"the query failed ({message[:300]}).") from None


def _column(values: Sequence[Any]) -> pa.Array:
    first = next((value for value in values if value is not None), None)
    if isinstance(first, Decimal):
        # Whole numbers may be keys, which a float would round.
        whole = all(value is None or (value.is_finite() and value == int(value)) for value in values)
        values = [None if value is None else int(value) if whole else float(value) for value in values]
    try:
        if not isinstance(first, UUID):
            return pa.array(values)
    except (pa.ArrowException, OverflowError):
        pass  # SQLite lets a column hold numbers and text together.
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def _common(fields: Sequence[pa.Field]) -> pa.Field:
    try:
        return pa.unify_schemas([pa.schema([one]) for one in fields], promote_options="permissive").field(0)
    except pa.ArrowException:
        return fields[0].with_type(pa.string())
