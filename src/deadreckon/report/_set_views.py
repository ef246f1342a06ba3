"""The tables, charts and examples of an audit of labels, masks or entities."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from PIL import Image

from deadreckon._numerics.arrays import Array
from deadreckon.assessment import ClassRow, SetDetails
from deadreckon.outputs import Masks, Outputs, Tokens, words_of
from deadreckon.report._audit_charts import ABOVE, ESTIMATED, colour_of
from deadreckon.report._audit_words import weakest_classes
from deadreckon.report._charts import GRID, REFERENCE, TARGET, as_percent, chart, tick
from deadreckon.report._figures import figure, ranged
from deadreckon.report._format import number, short

MOST_CHARTED = 14
MOST_LISTED = 200
SIDE = 190
FOUND = (31, 111, 235)
WRONG = (224, 123, 0)
MISSED = (201, 52, 44)


def class_table(details: SetDetails, f1_title: str) -> tuple[list[str], list[list[Any]]]:
    compared = details.by_class[0].target is not None
    thresholds = details.label_thresholds.thresholds if details.label_thresholds else {}
    headers = ["", f1_title, "Precision", "Recall", "Reference rows"]
    headers += [f"{f1_title} on the reference"] if compared else []
    headers += ["Threshold"] if thresholds else []
    rows = []
    for row in weakest_classes(details)[:MOST_LISTED]:
        figures = row.target or row.reference
        cells = [short(row.name), *(ranged(figures[name], True) for name in ("f1", "precision", "recall"))]
        cells.append(number(row.reference_rows))
        cells += [figure(row.reference["f1"].value, True)] if compared else []
        rows.append(cells + ([f"{thresholds[row.name]:.2g}"] if thresholds else []))
    return headers, rows


def commonest(details: SetDetails) -> list[ClassRow]:
    return sorted(details.by_class, key=lambda row: -row.reference_rows)[:MOST_CHARTED]


@chart("Each class's F1, before and after", (4.2, 3.6))
def by_class(axes: Axes, rows: Sequence[ClassRow], basis: str, title: str) -> None:
    at = -np.arange(len(rows))
    axes.scatter([row.reference["f1"].value for row in rows], at, color=REFERENCE, label="reference", zorder=3)
    if figures := [row.target["f1"] for row in rows if row.target]:
        colour, side = (TARGET, "new data") if basis == "measured" else (ESTIMATED, "new data, estimated")
        values, low, high = np.array([(f1.value, f1.low, f1.high) for f1 in figures]).T
        axes.hlines(at, low, high, color=colour, alpha=0.35, linewidth=3)
        axes.scatter(values, at, color=colour, label=side, zorder=4, s=22)
    axes.set_yticks(at, [tick(row.name, 16) for row in rows])
    axes.set(xlim=(-0.03, 1.03), ylim=(-len(rows) + 0.4, 0.6), xlabel=title)
    axes.grid(axis="y", color=GRID)
    axes.figure.legend(loc="outside upper right", ncols=2)
    as_percent(axes, "x")


@chart("The share of true items that each threshold misses", (4.2, 3.6))
def missed(axes: Axes, thresholds: Array, sides: Mapping[str, Array], item: str) -> None:
    for side, shares in sides.items():
        axes.plot(thresholds, shares, color=colour_of(side), linestyle="--" if "estimated" in side else "-", label=side)
    first = min((int(np.argmax(shares > 0.005)) for shares in sides.values()), default=0)
    axes.set(xscale="log", xlim=(min(thresholds[first], 0.1), 1), ylim=(0, 1.02))
    axes.set(xlabel="Threshold", ylabel=f"True {item} under it")
    axes.xaxis.set_major_formatter(lambda threshold, _: f"{threshold:g}")
    axes.minorticks_off()
    axes.legend(**ABOVE, columnspacing=1, handlelength=1.4)
    as_percent(axes, "y")


def overlay(row: Outputs) -> Markup:
    """The prediction and the mask over the image, or over the probabilities where there is no image."""
    task = Masks()
    probs, decided, _ = task.decided_items(row, 1.0)
    shape = probs.shape[-2:]
    truth = task.truths_of(row)[0]
    predicted = decided.any(axis=0)
    layers = [(predicted, FOUND)]
    if truth is not None and (judged := task.row_truth(truth, probs, row.classes)) is not None:
        kept, true = judged
        hit = (decided & true).any(axis=0)
        layers = [(hit, FOUND), (predicted & kept & ~hit, WRONG), (true.any(axis=0) & ~predicted, MISSED)]
    scale = SIDE / max(shape)
    size = max(1, math.ceil(shape[1] * scale)), max(1, math.ceil(shape[0] * scale))
    ground = Image.fromarray((255 * task.row_items(probs, row.classes)[0].max(axis=0)).astype(np.uint8).reshape(shape))
    if row.paths is not None and Path(row.paths[0]).is_file():
        with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(row.paths[0]) as image:
            ground = image.convert("RGB")
    plain = np.asarray(ground.convert("RGB").resize(size), np.float32)
    marked = plain.copy()
    for flags, colour in layers:
        # Averaging, and then a low cut, keeps a thin crack visible in a small picture.
        small = Image.fromarray(flags.reshape(shape).astype(np.float32)).resize(size, Image.Resampling.BOX)
        inside = np.asarray(small) > 0.1
        marked[inside] = 0.4 * plain[inside] + 0.6 * np.array(colour)
    Image.fromarray(np.vstack([plain, np.full((4, *plain.shape[1:]), 255), marked]).astype(np.uint8)).save(
        file := io.BytesIO(), "JPEG", quality=85
    )
    source = base64.b64encode(file.getvalue()).decode()
    return Markup('<img alt="The image, and under it the masks" src="data:image/jpeg;base64,{}">').format(source)


def entities(row: Outputs) -> dict[str, str]:
    """The predicted entities and the true ones, in the row's own words if it has them."""
    task = Tokens()
    words = words_of(row)[0] if row.texts is not None else []
    sides = {"Predicted": task.predicted_sets(row, 1.0)[0][0], "True": task.true_spans(row)[0]}

    def told(kind: str, start: int, stop: int) -> str:
        return f"{kind}: {' '.join(words[start:stop]) or f'words {start} to {stop - 1}'}"

    return {side: "; ".join(told(*span) for span in own) or "none" for side, own in sides.items() if own is not None}
