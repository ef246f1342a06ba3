"""Result types that every family returns, and their strict JSON form."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from deadreckon._base.saveable import saveable

FORMAT_VERSION = 1
"""The ``format_version`` of every JSON result."""


@saveable("interval")
@dataclasses.dataclass(frozen=True)
class Interval:
    """A figure with the range it probably lies in. The level is 90% unless its source says otherwise."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        digits = ",.0f" if abs(self.value) >= 1000 else ".3g"
        return f"{self.value:{digits}} ({self.low:{digits}} to {self.high:{digits}})"


def plain(value: Any) -> Any:
    """Dataclasses and arrays as dicts, lists and finite numbers; NaN and infinities become None."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value) if not f.name.startswith("_")}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain((value.astype(str) if value.dtype.kind == "M" else value).tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def to_json(value: Any) -> str:
    return json.dumps(plain(value), indent=2, allow_nan=False)


def document(record: Any) -> dict[str, Any]:
    """A result's record as its JSON."""
    return {"format_version": FORMAT_VERSION, **plain(record)}
