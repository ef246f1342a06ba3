"""A guard for forecasts, whose file learns from the outcomes in the rows that it is applied to."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from deadreckon.conformal import Online
from deadreckon.io import PathLike, Source, read, write_table
from deadreckon.results.guarding import OnlineState, OnlineTally
from deadreckon.sampling import series_names


def state_of(online: Online) -> OnlineState:
    trackers = online.trackers_.values()
    latest = max(tracker.latest for tracker in trackers)
    return OnlineState(
        method=online.method,
        coverage=online.coverage,
        delay=online.delay,
        series=len({name for name, _ in online.trackers_}),
        horizons=tuple(sorted({horizon for _, horizon in online.trackers_})),
        outcomes=int(sum(tracker.outcomes for tracker in trackers)),
        waiting=sum(math.isnan(issued.label) for tracker in trackers for issued in tracker.issued.values()),
        latest=str(np.datetime64(int(latest), "us").astype("M8[s]")),
    )


def update_file(saved: PathLike, path: Source, out: PathLike, **options: Any) -> OnlineTally:
    """Write the rows' intervals, and then the guard. If either fails, the same call can be made again."""
    rows = read(path, **options)
    with FileLock(Path(saved).with_name(f".{Path(saved).name}.lock")):
        online = Online.load(saved)
        found = online.update(rows)
        columns: dict[str, Any] = {"row": np.arange(len(rows))} | ({} if rows.ids is None else {"id": rows.ids})
        if online.named_:
            columns["series"] = series_names(rows, online.columns_)
        write_table(columns | {"time": rows.times, "prediction": rows.predictions, **vars(found)}, out)
        online.save(saved)
    given = ~np.isnan(found.low)
    labels = np.full(len(rows), np.nan) if rows.labels is None else rows.labels
    held = ((found.low <= labels) & (labels <= found.high))[given & rows.labelled]
    return OnlineTally(
        rows=len(rows),
        too_old=int((~given).sum()),
        labelled=len(held),
        coverage=float(held.mean()) if len(held) else None,
        median_width=float(np.median((found.high - found.low)[given])) if given.any() else None,
        guard=state_of(online),
    )
