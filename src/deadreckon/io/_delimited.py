"""CSV and TSV files as grids of text, and the apostrophe that keeps text from becoming a spreadsheet's formula."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from deadreckon._base.errors import FileError, TooLargeError
from deadreckon._base.limits import MAX_LINE_BYTES
from deadreckon.io._files import BLOCK_CELLS, check_columns, opened

_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}
_SNIFF = """
    select Delimiter, SkipRows, len(Columns) from sniff_csv(
        ?, all_varchar = true, header = false, quote = '"', escape = ?, compression = ?, comment = '', sample_size = ?,
        max_line_size = ?, buffer_size = ?, ignore_errors = ?, strict_mode = ? {}
    )"""
_NUMBER = re.compile(r" *[-+]?[.,]?\d[-+\d.,eE% ]*")
_FORMULA = r"'*[=+\-@\t\r]"


def escaped(texts: pa.Array) -> pa.Array:
    """An apostrophe before any text, other than a plain number, that a spreadsheet would run."""
    marked = pc.replace_substring_regex(texts, f"^({_FORMULA})", r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(texts, r"^-\d+(\.\d+)?$"), texts, marked)


def _unescaped(texts: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, f"^'({_FORMULA})", r"\1", max_replacements=1)


def grids(path: Path) -> Iterator[pa.Table]:
    with opened(path) as file:
        head = file.read(MAX_LINE_BYTES + 1)
    line = re.match(rb"[^\r\n]*", head).group()  # type: ignore[union-attr]
    if len(line) > MAX_LINE_BYTES:
        raise TooLargeError(
            f"the first line is longer than the limit of {MAX_LINE_BYTES // 2**20} MiB. Is this a table?"
        )
    check_columns(max(map(line.count, b",;\t|")) + 1)
    if not head.strip():
        return
    if re.search(rb"(?m)^```", head[:1000]) and head.rstrip().endswith(b"```"):
        raise FileError("the table is inside a Markdown code fence. Remove the lines that begin with ```.")
    try:
        yield from _parsed(path, head)
    except (duckdb.Error, pa.ArrowInvalid) as error:
        raise FileError(_explained(str(error))) from None


def _dialect(path: Path, head: bytes, escape: str) -> tuple[str, int, int]:
    """The separator, the lines above the table and its width. Arrow then checks every row against them."""
    sample = max(2, min(2048, head.count(b"\n", 0, 2**20)))
    compression = "gzip" if path.suffix.lower() == ".gz" else "none"
    options = [glob.escape(str(path.resolve())), escape, compression, sample, MAX_LINE_BYTES, 2 * MAX_LINE_BYTES]
    with duckdb.connect(config=dict(_OFFLINE)) as database:

        def sniff(separator: str = "", *, lenient: bool = False, strict: bool = True) -> tuple[str, int, int]:
            query = _SNIFF.format(separator and f", delim = '{separator}'")
            return database.execute(query, [*options, lenient, strict]).fetchall()[0]

        try:
            found = sniff()
        except duckdb.InvalidInputException:  # Strict mode refuses a file with two kinds of line end.
            return sniff(strict=False)
        if found[2] == 1:  # One uneven row makes the whole file look like one column.
            return sniff(lenient=True)
        if found[0] == "," and found[1]:
            # With a decimal comma in every cell, commas give the most columns, and the header passes for a title.
            header = b"".join(head.splitlines()[found[1] : found[1] + 1])
            others = [sniff(mark, strict=False) for mark in ";\t|" if mark.encode() in header]
            return next((other for other in others if other[1] < found[1] and other[2] > 1), found)
        return found


def _escape(head: bytes) -> str:
    """A quote inside a quoted cell is doubled, but Spark puts a backslash before it."""
    if b'\\"' not in head:
        return '"'
    backslashed = re.search(rb'[^"\\]\\"[^",;\t|\r\n]', head)
    doubled = re.search(rb'[^,;\t|\n\\]""[^,;\t|\r\n]', head)
    return "\\" if backslashed and not doubled else '"'


def _parsed(path: Path, head: bytes) -> Iterator[pa.Table]:
    escape = _escape(head)
    separator, skipped, width = _dialect(path, head, escape)
    if width == 1 and re.match(rb'[^"\n]*[,;\t].*\n[^"\n]*[,;\t]', head):
        raise FileError("the rows cannot be split into cells. Check that every quote is closed.")
    check_columns(width)
    names = [str(i) for i in range(width)]
    with (
        opened(path) as file,
        pyarrow.csv.open_csv(
            file,
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=skipped, block_size=MAX_LINE_BYTES, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator[0],
                escape_char=escape == "\\" and escape,
                newlines_in_values=True,
                invalid_row_handler=_uneven,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ) as reader,
    ):
        waiting: list[pa.RecordBatch] = []
        for batch in reader:
            _check_quotes(batch, separator[0])
            waiting.append(batch)
            if sum(map(len, waiting)) * width >= BLOCK_CELLS or len(waiting) == 8:
                yield _joined(waiting)
                waiting = []
        if waiting:
            yield _joined(waiting)


def _check_quotes(batch: pa.RecordBatch, separator: str) -> None:
    """A stray quote turns the rows up to the next quote, or to the end of the file, into one cell."""
    for at, column in enumerate(batch.columns if batch.num_columns > 1 else ()):
        text = column.buffers()[2].to_pybytes()
        if b"\n" not in text and b"\r" not in text:
            continue
        broken = pc.and_(pc.match_substring_regex(column, r"[\r\n]"), pc.match_substring(column, separator))
        for row in pc.indices_nonzero(broken).to_pylist():
            cell = column[row].as_py()
            whole = separator * at + cell.rstrip("\r\n") + separator * (batch.num_columns - 1 - at)
            lines = [line.split(separator) for line in re.split(r"[\r\n]+", whole)]
            if len(lines) > 1 and _are_rows(lines, batch, at):
                raise FileError(
                    f"the quote before {lines[0][at][:60]!r} joins {len(lines):,} rows into one. Close or remove it. "
                    "If the cell is meant to hold those lines, save the table as Parquet."
                )


def _are_rows(lines: list[list[str]], batch: pa.RecordBatch, quoted: int) -> bool:
    """Whether a cell's lines are as wide as the table, and put under another column what that column holds."""
    if any(len(line) != batch.num_columns for line in lines):
        return False
    for at, column in enumerate(batch.columns):
        cells = [line[at] for line in (lines[1:] if at < quoted else lines[:-1])]
        if at != quoted and all(cells):
            others = column[-1000:].to_pylist()
            numeric = any(map(_NUMBER.fullmatch, others))
            if len(lines) > 5 or set(cells) <= set(others) or (numeric and all(map(_NUMBER.fullmatch, cells))):
                return True
    return False


def _joined(batches: list[pa.RecordBatch]) -> pa.Table:
    grid = pa.Table.from_batches(batches)
    return pa.table([_unescaped(column) for column in grid.columns], names=grid.column_names)


def _uneven(row: pyarrow.csv.InvalidRow) -> str:
    return "error" if row.text.strip(" \t,;|") else "skip"


def _explained(error: str) -> str:
    if re.search("not utf-8|invalid UTF8", error):
        return 'the text is not UTF-8. Save the file as "CSV UTF-8".'
    if uneven := re.search(r"Expected (\d+) columns, got (\d+): (.{0,80})", error):
        return f"the row {uneven[3]!r} has {uneven[2]} cells, but the others have {uneven[1]}. Fix or remove it."
    return (
        f"this cannot be read as a table ({error.splitlines()[0][:200]}). Check that it is UTF-8, that quotes are "
        f"closed, that all rows have as many cells, and that no line is longer than {MAX_LINE_BYTES // 2**20} MiB."
    )
