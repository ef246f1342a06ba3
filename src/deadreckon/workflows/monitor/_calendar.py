"""Which window a row falls in. A row's clock is its time in microseconds, or without times its position."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from deadreckon._base.errors import MissingError, OptionError, listing
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array

UNITS = {"hour": ("h", 1), "day": ("D", 1), "week": ("D", 7), "month": ("M", 1), "quarter": ("M", 3), "year": ("Y", 1)}
MONDAY = 4
"""Days from 1970-01-01 to the first Monday."""
FAR_AHEAD = np.timedelta64(366, "D")


@saveable("monitor.calendar")
@dataclass(frozen=True)
class Calendar:
    every: str | None
    rows: int | None
    timezone: str
    timed: bool
    starts: Array = field(default_factory=lambda: np.empty(0, np.int64), compare=False)
    """For windows of so many timed rows, the clock at which each begins."""

    @classmethod
    def checked(cls, every: str | None, rows: int | None, timezone: str, timed: bool) -> "Calendar":
        if (every is None) == (rows is None):
            raise OptionError("Give either --every, such as month, or --rows, such as 5000.")
        if every is not None and every not in UNITS:
            raise OptionError(f"--every must be one of {listing(UNITS)}, not {every!r}.")
        if rows is not None and rows < 1:
            raise OptionError(f"--rows must be at least 1, not {rows}.")
        if every is not None and not timed:
            raise MissingError("The stream has no times. Name their column with --time, or use --rows.")
        try:
            ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            raise OptionError(f"There is no time zone {timezone!r}. Use a name such as Europe/Oslo.") from None
        return cls(every, rows, timezone, timed)

    def usable(self, times: Array) -> Array:
        """Which rows have a time. Windows of so many rows only ever grow forwards, so one far ahead would stop them."""
        known = ~np.isnat(times)
        ahead = times > np.datetime64("now") + FAR_AHEAD
        return known & ~ahead if self.rows and 2 * ahead.sum() < known.sum() else known

    def windows(self, clock: Array) -> Array:
        """Each row's window, as a number. Consecutive windows have consecutive numbers."""
        if self.every is None:
            return np.maximum(np.searchsorted(self.starts, clock, "right") - 1, 0) if self.timed else clock // self.rows
        (unit, step) = UNITS[self.every]
        times = clock.astype("datetime64[us]")
        # Hours are cut in UTC, since a local hour can occur twice.
        if self.timezone != "UTC" and unit != "h":
            import pyarrow as pa
            import pyarrow.compute as pc

            times = pc.local_timestamp(pa.array(times).cast(pa.timestamp("us", self.timezone))).to_numpy()
        return (times.astype(f"datetime64[{unit}]").astype(np.int64) - MONDAY * (step == 7)) // step

    def start(self, window: int) -> str | None:
        """In ISO 8601, with the zone's offset."""
        if not self.timed:
            return None
        unit, step = ("us", 0) if self.every is None else UNITS[self.every]
        count = self.starts[window] if self.every is None else window * step + MONDAY * (step == 7)
        naive: datetime = np.array(count).astype(f"datetime64[{unit}]").astype("datetime64[us]").item()
        zone = ZoneInfo(self.timezone)
        return (
            naive.replace(tzinfo=UTC).astimezone(zone) if unit in ("us", "h") else naive.replace(tzinfo=zone)
        ).isoformat()

    def extended(self, later: Array, filled: int) -> "Calendar":
        """With windows for rows that are later than any before, when the last window holds ``filled`` rows.

        Rows of one time stay together, so a window can hold more than was asked for.
        """
        assert self.rows is not None
        later = np.sort(later)
        starts = self.starts.tolist()
        at = max(0, self.rows - filled) if starts else 0
        while (at := int(np.searchsorted(later, later[at - 1], "right")) if 0 < at < len(later) else at) < len(later):
            starts.append(int(later[at]))
            at += self.rows
        return replace(self, starts=np.array(starts, np.int64))
