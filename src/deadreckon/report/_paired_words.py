"""Figures and tables that the pages of ``diff`` and ``stress`` share."""

import base64
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup

from deadreckon.paired import Change, Example
from deadreckon.report._format import number, short
from deadreckon.report._thumbnails import SIDE, thumbnail


def signed(value: float, is_share: bool) -> str:
    if not math.isfinite(value):
        return "n/a" if math.isnan(value) else "no limit"
    return f"{100 * value:+.1f}" if is_share else ("+" if value >= 0 else "") + number(value)


def change_text(change: Change) -> str:
    value, low, high = (signed(end, change.is_share) for end in vars(change.change).values())
    return f"{value}{' points' if change.is_share else ''} ({low} to {high})"


def margin_text(change: Change) -> str:
    points = f"{100 * change.margin:.3g}"
    return f"{points} {'point' if points == '1' else 'points'}" if change.is_share else number(change.margin)


def example_table(examples: Sequence[Example], sides: tuple[str, str]) -> tuple[list[str], list[list[Any]]]:
    """Headers and rows, without the columns that are empty."""
    columns: dict[str, list[Any]] = {
        "Row": [str(example.row) for example in examples],
        "Id": [short(example.id or "", 40) if example.id != str(example.row) else "" for example in examples],
    }
    for at, header in enumerate(("Input", "Changed input")):
        columns[header] = [_shown(e._inputs[at]) if len(e._inputs) > at else "" for e in examples]
    columns["Label"] = [short(example.label or "", 40) for example in examples]
    columns[sides[0]] = [short(example.old, 80) for example in examples]
    columns[sides[1]] = [short(example.new, 80) for example in examples]
    kept = {header: cells for header, cells in columns.items() if any(cells)}
    return list(kept), [list(row) for row in zip(*kept.values(), strict=True)]


def _shown(value: Any) -> str:
    """A text, the path of an image, or a (channels, height, width) tensor from 0 to 1."""
    if isinstance(value, str):
        return short(value, 240)
    if isinstance(value, Path):
        return thumbnail(str(value))
    from PIL import Image

    pixels = (value.clamp(0, 1) * 255).round().byte().expand(3, -1, -1).permute(1, 2, 0).numpy()
    image = Image.fromarray(pixels)
    image.thumbnail((SIDE, SIDE))
    image.save(small := io.BytesIO(), "PNG")
    return Markup('<img alt="" src="data:image/png;base64,{}">').format(base64.b64encode(small.getvalue()).decode())
