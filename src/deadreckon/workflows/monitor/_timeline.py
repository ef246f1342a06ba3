"""What ``monitor`` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from deadreckon._base.results import document, plain
from deadreckon.results.briefing import Briefing
from deadreckon.results.monitoring import Monitoring
from deadreckon.workflows._result import Judged

if TYPE_CHECKING:
    import pyarrow as pa
    from rich.console import RenderableType


@dataclass(frozen=True, repr=False)
class Timeline(Judged):
    """A log's windows, in order. Print it, show it in a notebook, or ``save`` it."""

    _record: Monitoring

    @property
    def windows(self) -> list[dict[str, Any]]:
        """As in the JSON. An empty window has None for its verdict, shift and estimate."""
        return plain(self._record.windows)

    def to_dict(self) -> dict[str, Any]:
        return document(self._record)

    def to_html(self) -> str:
        from deadreckon.report.monitor import page

        return page(self._record)

    def to_table(self) -> "pa.Table":
        """An Arrow table with one row for each metric of each audited window. It has ``to_pandas``."""
        import pyarrow as pa

        rows = [
            {"window": at, "start": window.start, "rows": window.rows, "shift": window.shift.kind}
            | {"metric": metric.name, **vars(metric.current), "basis": metric.basis, "level": metric.level}
            | {"verdict": window.verdict.level}
            for at, window in enumerate(self._record.windows)
            if window.verdict is not None and window.shift is not None
            for metric in window.metrics
        ]
        return pa.Table.from_pylist(plain(rows))

    def to_prometheus(self) -> str:
        """The latest window and the run's totals, in Prometheus's text format."""
        from deadreckon.report.monitor_prometheus import exposition

        return exposition(self._record)

    def __repr__(self) -> str:
        return f"<Timeline: {len(self._record.windows):,} windows>"

    def _briefing(self) -> Briefing:
        from deadreckon.report.briefing import of_monitor

        return of_monitor(self._record)

    def _summary(self) -> "RenderableType":
        from deadreckon.report.monitor_terminal import summary

        return summary(self._record)
