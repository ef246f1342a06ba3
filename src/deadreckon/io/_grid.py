"""A sheet of text cells, from CSV or Excel, to a table: find the header and drop what is not data."""

import itertools
import re
import statistics
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from deadreckon._base.errors import FileError, listing
from deadreckon._base.notes import warn

UNTYPED = {b"deadreckon": b"untyped"}
"""Marks a table whose file gave its columns no types."""
_HEAD_ROWS = 50
_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#N/A", "#SPILL!", "#CALC!")
_RULE = re.compile(r":?-{2,}:?")


def under_header(grids: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The rows below the header, trimmed, with empty cells as nulls. There is always at least one table."""
    filled = (grid for grid in map(_tidy, grids) if len(grid))
    if (first := next(filled, None)) is None:
        raise FileError("the file is empty.")
    at = _header_row(first.slice(0, _HEAD_ROWS))
    names = [column[at].as_py() or "" for column in first.columns]
    if any(re.fullmatch(r"-?\d+[.,]\d*[1-9]\d*", name) for name in names[1:]) and _like_next_row(first, at):
        raise FileError(
            f"the header would be {listing(names)}, which looks like data. "
            "Put column names above the data, and give every row as many cells as there are names."
        )
    body = first.slice(at + 1)
    if len(body) and all(_RULE.fullmatch(column[0].as_py() or "---") for column in body.columns):
        body = body.slice(1)  # The line under a Markdown table's header.
    for grid in itertools.chain([body], filled):
        table = _without_errors(_without_header(grid, names).rename_columns(names))
        yield table.replace_schema_metadata(UNTYPED)


def _without_errors(table: pa.Table) -> pa.Table:
    """What a spreadsheet shows where a formula failed is a gap."""
    for at, column in enumerate(table.columns):
        if pc.any(pc.starts_with(column, "#")).as_py():
            failed = pc.is_in(column, pa.array(_ERRORS))
            if count := pc.sum(failed).as_py():
                name = table.column_names[at]
                example = column.filter(failed)[0]
                warn(f"Spreadsheet errors such as {example} were read as missing: {count:,} in {name!r}.")
                table = table.set_column(at, name, pc.if_else(failed, None, column))
    return table


def _tidy(grid: pa.Table) -> pa.Table:
    columns = []
    used = pa.repeat(False, len(grid))
    for column in grid.columns:
        column = pc.utf8_trim_whitespace(column)
        if pc.any(empty := pc.equal(column, "")).as_py():
            column = pc.if_else(empty, None, column)
        columns.append(column)
        used = pc.or_(used, pc.is_valid(column))
    grid = pa.table(columns, names=grid.column_names)
    return grid if pc.all(used).as_py() else grid.filter(used)


def _without_header(grid: pa.Table, names: list[str]) -> pa.Table:
    """Files that were joined end to end repeat their header. The first cell may then carry a byte-order mark."""
    named = [(column, name) for column, name in zip(grid.columns[1:], names[1:], strict=True) if name]
    again = pa.repeat(bool(named), len(grid))
    for column, name in named:
        if not pc.any(again := pc.and_(again, pc.equal(column, name).fill_null(False))).as_py():
            return grid
    first = pc.utf8_trim(grid[0].fill_null(""), '\ufeff"')
    return grid.filter(pc.invert(pc.and_(again, pc.equal(first, names[0]))))


def _header_row(head: pa.Table) -> int:
    """The first row as full as a typical one. A title is shorter, and an index column may lack a name."""
    used = [column.is_valid().to_pylist() for column in head.columns if column.null_count < len(head)]
    rows = list(zip(*used, strict=True))
    counts = [sum(row) for row in rows]
    typical = max(statistics.median_low(counts), min(2, max(counts)))
    return next(i for i, row in enumerate(rows) if counts[i] + (not row[0]) >= typical)


def _like_next_row(grid: pa.Table, at: int) -> bool:
    """Whether every number in the next row lies below a number."""
    rows = grid.slice(at, 2)
    numbers = [pc.match_substring_regex(column, r"^[-+\d.,eE%]+$").to_pylist() for column in rows.columns]
    return all(pair[0] for pair in numbers if pair[-1])
