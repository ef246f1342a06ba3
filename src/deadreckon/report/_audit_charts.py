"""The figures of an audit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from deadreckon._numerics.arrays import Array
from deadreckon.assessment import AuditRecord, OperatingPoint, Thresholds
from deadreckon.metrics import METRICS
from deadreckon.report._audit_words import ClassShare, estimator_title
from deadreckon.report._charts import INK, MUTED, REFERENCE, SERIES, TARGET, as_percent, chart, tick

ESTIMATED = "#7a5bd2"
ABOVE: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 3, "borderaxespad": 0.2}


def colour_of(side: str) -> str:
    return {"reference": REFERENCE, "new data": TARGET}.get(side, ESTIMATED)


@chart("Each estimator's figure, with the combined range", (4.2, 3.4))
def estimators(axes: Axes, record: AuditRecord) -> None:
    """Every estimator gives the task's default metric, whatever the objective."""
    estimate = record.assessment.estimate
    metric = METRICS[record.baseline.whole.task][0]
    assert estimate is not None
    methods = sorted(estimate.methods.items(), key=lambda pair: pair[1])
    combined = estimate[metric.name]
    before = record.reference[metric.name].value
    used = [name in estimate.weights for name, _ in methods]
    high = combined.high if np.isfinite(combined.high) else max(before, combined.value)
    axes.axvspan(combined.low, high, color=ESTIMATED, alpha=0.12, linewidth=0)
    axes.axvline(combined.value, color=ESTIMATED, linewidth=1.4, label="estimate")
    axes.axvline(before, color=REFERENCE, linestyle="--", linewidth=1.2, label="reference")
    labelled = record.measured if record.assessment.fully_labelled else record.assessment.sample
    if labelled is not None and metric.name in labelled.values:
        axes.axvline(labelled.values[metric.name].value, color=TARGET, linewidth=1.4, label="labels")
    colours = [ESTIMATED if counted else "white" for counted in used]
    axes.scatter([value for _, value in methods], range(len(methods)), c=colours, edgecolors=MUTED, zorder=3)
    axes.set_yticks(range(len(methods)), [estimator_title(name) for name, _ in methods])
    axes.set_ylim(-0.7, len(methods) - 0.3)
    for label, counted in zip(axes.get_yticklabels(), used, strict=True):
        label.set_color(INK if counted else MUTED)
    axes.locator_params("x", nbins=4)
    axes.figure.legend(loc="outside upper right", ncols=3)
    if metric.is_share:
        as_percent(axes, "x")


@chart("Accuracy against confidence")
def reliability(axes: Axes, sides: Mapping[str, Any]) -> None:
    axes.plot([0, 1], [0, 1], color=MUTED, linestyle=":", linewidth=1)
    for side, curve in sides.items():
        filled = curve.rows > 0
        x, y, low, high = (part[filled] for part in (curve.confidence, curve.accuracy, curve.low, curve.high))
        bars = np.maximum([y - low, high - y], 0)
        axes.errorbar(x, y, bars, marker="o", markersize=4, elinewidth=0.8, color=colour_of(side), label=side)
    axes.set(xlabel="Confidence", ylabel="Accuracy", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.legend(**ABOVE)
    as_percent(axes)


@chart("Error among the most confident rows")
def risk_coverage(axes: Axes, sides: Mapping[str, tuple[Array, Array]]) -> None:
    for side, curve in sides.items():
        axes.plot(*curve, color=colour_of(side), linestyle="--" if "estimated" in side else "-", label=side)
    axes.set(xlabel="Rows kept, most confident first", ylabel="Error among them", xlim=(0, 1))
    axes.set_ylim(0, max(axes.get_ylim()[1], 0.01))
    axes.legend(**ABOVE, columnspacing=1, handlelength=1.4)
    as_percent(axes)


@chart("Outcomes against predictions")
def fit(axes: Axes, sides: Mapping[str, tuple[Array, Array]]) -> None:
    for side, points in sides.items():
        axes.scatter(*points, s=7, color=colour_of(side), alpha=0.55, linewidths=0, rasterized=True, label=side)
    middle = float(np.median(sides["reference"][0]))
    axes.axline((middle, middle), slope=1, color=MUTED, linestyle=":", linewidth=1)
    axes.set(xlabel="Prediction", ylabel="Outcome")
    axes.legend(**ABOVE, markerscale=2)


@chart("Class shares before and after")
def priors(axes: Axes, classes: Sequence[ClassShare]) -> None:
    at = -np.arange(len(classes))
    axes.barh(at + 0.2, [row.reference for row in classes], 0.38, color=REFERENCE, label="reference")
    axes.barh(at - 0.2, [row.target for row in classes], 0.38, color=TARGET, label="new data")
    axes.set_yticks(at, [tick(row.name) for row in classes])
    axes.grid(axis="y", visible=False)
    axes.set_ylim(min(-len(classes) + 0.4, -len(classes) / 2 - 1.5), max(0.6, 2.5 - len(classes) / 2))
    axes.locator_params("x", nbins=5)
    axes.figure.legend(loc="outside upper right", ncols=2)
    as_percent(axes, "x")


@chart("The distribution of a score, before and after")
def histograms(axes: Axes, bins: tuple[Array, Array, Array], label: str) -> None:
    axes.stairs(bins[1], bins[0], fill=True, color=REFERENCE, alpha=0.45, label="reference")
    axes.stairs(bins[2], bins[0], color=TARGET, linewidth=1.8, label="new data")
    axes.set(xlabel=label, ylabel="Share of rows")
    axes.legend(**ABOVE)
    as_percent(axes, "xy" if label == "Confidence" else "y")


@chart("Reference and new rows on their two main axes")
def embedding_map(axes: Axes, sides: tuple[Array, Array]) -> None:
    for side, points in zip(("reference", "new data"), sides, strict=True):
        axes.scatter(
            points[:, 0],
            points[:, 1],
            s=6,
            color=colour_of(side),
            alpha=0.55,
            linewidths=0,
            rasterized=True,
            label=side,
        )
    low, high = np.quantile(np.concatenate(sides), [0.003, 0.997], axis=0)
    margin = (high - low) / 12 + 1e-9
    axes.set(xlim=(low[0] - margin[0], high[0] + margin[0]), ylim=(low[1] - margin[1], high[1] + margin[1]))
    axes.set(xticks=[], yticks=[])
    axes.legend(**ABOVE, markerscale=2.5)


@chart("The confusion matrix", (4.2, 3.4))
def confusion(axes: Axes, matrix: Array, classes: Sequence[str]) -> None:
    truths: list[str | None] = [*classes, None] if matrix[-1].sum() > 1e-6 else [*classes]
    shares = matrix[: len(truths)]
    axes.pcolormesh(np.sqrt(shares), cmap="Purples", vmin=0, edgecolors="white", linewidth=0.5)
    for (row, column), share in np.ndenumerate(shares):
        if share >= 0.005 or len(classes) == 2:
            colour = "white" if share > 0.4 * shares.max() else INK
            axes.text(
                column + 0.5,
                row + 0.53,
                f"{100 * share:.{1 if len(classes) <= 5 else 0}f}",
                ha="center",
                va="center",
                color=colour,
                size=7.5 if len(classes) > 5 else 11,
            )
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right"} if sum(map(len, classes)) > 30 else {}
    axes.set_xticks(np.arange(len(classes)) + 0.5, [tick(name, 12) for name in classes], **slanted)
    axes.set_yticks(np.arange(len(truths)) + 0.5, ["(new)" if name is None else tick(name, 12) for name in truths])
    axes.set(xlabel="Predicted", ylabel="True", ylim=(len(truths), 0))
    axes.grid(visible=False)


@chart("Precision and recall at each threshold")
def by_threshold(axes: Axes, thresholds: Thresholds) -> None:
    for name, colour in zip(("precision", "recall"), SERIES, strict=False):
        if thresholds.target:
            _line(axes, thresholds.reference, name, color=colour, linestyle="--", linewidth=1, alpha=0.7)
        _line(axes, thresholds.target or thresholds.reference, name, color=colour, label=name)
    axes.set_ylim(0, 1.02)
    _threshold_axis(axes, thresholds)


@chart("The share of rows flagged at each threshold")
def flagged_by_threshold(axes: Axes, thresholds: Thresholds) -> None:
    for side, points in (("reference", thresholds.reference), ("new data", thresholds.target)):
        if points:
            _line(axes, points, "flagged", color=colour_of(side), label=side)
    axes.set_yscale("log")
    axes.minorticks_off()
    _threshold_axis(axes, thresholds)


def _line(axes: Axes, points: Sequence[OperatingPoint], name: str, **style: Any) -> None:
    axes.plot([point.threshold for point in points], [getattr(point, name) for point in points], **style)


def _threshold_axis(axes: Axes, thresholds: Thresholds) -> None:
    if thresholds.current is not None:
        axes.axvline(
            thresholds.current, color=INK, linestyle=":", linewidth=1.2, label=f"now: {thresholds.current:.3g}"
        )
    axes.set_xlabel("Threshold")
    axes.set_xlim(left=0)
    axes.legend(**ABOVE)
    as_percent(axes, "y")


@chart("The number of flagged rows that each feature accounts for")
def causes(axes: Axes, counts: Mapping[str, int]) -> None:
    axes.barh(-np.arange(len(counts)), list(counts.values()), 0.7, color=TARGET)
    axes.set_yticks(-np.arange(len(counts)), [tick(name) for name in counts])
    axes.set(xlabel="Flagged rows", ylim=(min(-len(counts) + 0.4, -4), 0.6))
    axes.locator_params("x", integer=True)
    axes.grid(axis="y", visible=False)
