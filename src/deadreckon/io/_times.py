"""A column of dates and times, however they are spelled."""

import re
import warnings
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from deadreckon._numerics.arrays import Array
from deadreckon.io import _cells

_THREE_NUMBERS = r"(?:^|[\s,])(?P<date>\d\d?[-/.] ?\d\d?[-/.] ?\d{2,4})"
"""A date that does not begin with a year of four digits, perhaps after a weekday or a time of day."""
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d{2,4}|\d\d?\.\d\d?\.\d{4})($|[T ,])"


def holds_times(column: _cells.Column) -> bool:
    if not _cells.is_text(column):
        return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
    return bool(pc.all(pc.match_substring_regex(_cells.without_gaps(pc.unique(column[:1000])), _DATE)).as_py())


def date_order(column: _cells.Column) -> str | None:
    """The order of day and month, where a number above 12, or the dots of 01.02.2024, settle it."""
    if not _cells.is_text(column):
        return None
    dates = pc.unique(pc.struct_field(pc.extract_regex(column, _THREE_NUMBERS), "date")).drop_null().to_pylist()
    if not dates:
        return None
    firsts, _, thirds = map(set, zip(*map(_numbers, dates), strict=True))
    if max(thirds) <= 31 and len(thirds) > len(firsts) + 1:  # As in 24-01-15, the year may come first.
        return None
    for date in dates:
        first, second, _ = _numbers(date)
        if first > 12 or "." in date:
            return "day-first"
        if second > 12:
            return "month-first"
    return None


def times(column: _cells.Column, name: str, order: str | None) -> Array:
    """Times in UTC. Numbers may be years, Excel's day numbers, dates such as 20240131, or Unix time."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return np.asarray(column).astype("datetime64[us]")
    text = _cells.without_gaps(column)
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            return np.asarray(text.cast(kind))
        except pa.ArrowInvalid:
            continue
    levels, codes = _cells.encoded(text)
    parsed = np.full(len(levels) + 1, "NaT", "datetime64[us]")
    with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
        for i, level in enumerate(levels):
            try:
                time = _parse(level, order)
                parsed[i] = time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
            except _Ambiguous:
                why = "whose order is unclear. Give --dates day-first or --dates month-first, or write 2024-01-31."
                _cells.refuse(column, name, codes == i, why)
            except (ValueError, OverflowError, parser.UnknownTimezoneWarning):
                why = "which is not a time like the others. Write it as 2024-01-31 or 2024-01-31T12:00:00+01:00."
                _cells.refuse(column, name, codes == i, why)
    return parsed[codes]


def with_clock(dates: Array, column: _cells.Column, name: str, order: str | None) -> Array:
    """The times of a table that has a column of times beside its dates. Durations there are passed over."""
    if holds_times(column):
        return times(column, name, order)
    clock = _cells.without_gaps(column)
    if not pc.all(pc.match_substring_regex(clock, r"^\d\d?:\d\d")).as_py():
        return dates
    days = dates.astype("datetime64[D]")
    since_midnight = times(pc.binary_join_element_wise("1970-01-01", clock, " "), name, order) - np.datetime64(0, "us")
    return np.where(np.isnat(since_midnight) | (days != dates), dates, days + since_midnight)


def _numbers(date: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", date)))


class _Ambiguous(Exception):
    pass


def _parse(text: str, order: str | None) -> datetime:
    if re.fullmatch(r"\d+(\.\d+)?(e\+?\d+)?", text):
        return _from_number(float(text))
    # dateutil reads GMT+1 as POSIX does, as an hour behind, but people and browsers mean an hour ahead.
    text = re.sub(r"(?i)(?:GMT|UTC) ?([-+][\d:]+)( \(.*\))?$", r"\1", text)
    if found := re.search(_THREE_NUMBERS, text):
        first, second, _ = _numbers(found["date"])
        if order is None and first != second:
            raise _Ambiguous
        time = parser.parse(text, dayfirst=order == "day-first")
        if time.day != (first if order == "day-first" else second):
            raise ValueError(text)
        return time
    time = parser.parse(text, default=datetime(1, 1, 1))
    if time.year == 1:
        raise ValueError(text)
    return time


def _from_number(number: float) -> datetime:
    if 1800 <= number <= 2200 and number.is_integer():
        return datetime(int(number), 1, 1)
    if 20_000 <= number <= 80_000:
        return datetime(1899, 12, 30) + timedelta(seconds=round(number * 86_400))
    if len(digits := f"{number:.0f}") in _COMPACT and "1800" <= digits[:4] <= "2200":
        return datetime.strptime(digits, _COMPACT[len(digits)])
    for unit in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / unit < 1e10:
            return datetime.fromtimestamp(number / unit, UTC)
    raise ValueError(number)
