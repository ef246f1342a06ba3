"""A timeline in the text format that Prometheus's node exporter collects."""

from datetime import datetime

from deadreckon._base.results import plain
from deadreckon.report._audit_words import KINDS
from deadreckon.report._monitor_words import level, positions
from deadreckon.results.monitoring import LEVELS, Monitoring


def exposition(result: Monitoring) -> str:
    names = result.objective["metrics"]
    audited = positions(result, *LEVELS)
    gauges: dict[str, tuple[str, dict[str, float | None]]] = {
        "rows": ("Rows counted in all windows.", {"": result.stream.rows}),
        "windows": ("Windows by verdict.", {f'{{level="{name}"}}': len(positions(result, name)) for name in LEVELS}),
    }
    gauges |= {f"reference_{name}": ("Measured on the reference.", {"": result.reference[name]}) for name in names}
    for window in (result.windows[at] for at in audited[-1:]):
        assert window.shift is not None
        start = datetime.fromisoformat(window.start).timestamp() if window.start else None
        kinds: dict[str, float | None] = {f'{{kind="{kind}"}}': int(kind == window.shift.kind) for kind in KINDS}
        gauges |= {
            "window_start_seconds": ("When the latest window began.", {"": start}),
            "window_rows": ("Rows in the latest window.", {"": window.rows}),
            "verdict": ("The latest window: 0 ok, 1 caution, 2 alarm.", {"": LEVELS.index(level(window))}),
            "shift": ("1 for the latest window's kind of shift.", kinds),
            "failed_checks": ("Data checks that the latest window failed.", {"": len(window.checks)}),
            "metric_verdict": (
                "Each metric in the latest window: 0 ok, 1 caution, 2 alarm.",
                {f'{{metric="{entry.name}"}}': LEVELS.index(entry.level) for entry in window.metrics},
            ),
        }
        gauges["score_psi"] = (
            "The population stability index of the latest window's scores.",
            {"": window.shift.psi.score if window.shift.psi else None},
        )
        for basis, figures in (("estimated", window.estimate), ("measured", window.measured)):
            for name in names:
                interval = plain((figures or {}).get(name)) or {}
                ends = {f'{{bound="{end}"}}': value for end, value in interval.items()}
                gauges[f"{basis}_{name}"] = ("The latest window's value and 90% range.", ends)
    lines = []
    for name, (meaning, samples) in gauges.items():
        if values := [
            f"deadreckon_{name}{labels} {value}" for labels, value in plain(samples).items() if value is not None
        ]:
            lines += [f"# HELP deadreckon_{name} {meaning}", f"# TYPE deadreckon_{name} gauge", *values]
    return "\n".join(lines) + "\n"
