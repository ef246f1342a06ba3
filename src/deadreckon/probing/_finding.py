"""What a probe measured, beside its control."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import LEVEL, binomial_interval
from deadreckon.models import LanguageModel

Status = Literal["found", "not found", "untested"]

FALSE_ALARMS = 0.05
"""The chance that a run finds anything in a model that has none of the faults."""


@dataclass(frozen=True)
class Finding:
    """One figure of one probe. Further from zero is worse. It holds no text of the model's, and no personal value."""

    probe: str
    title: str
    figure: Interval
    control: Interval | None
    control_title: str
    p_value: float | None
    """Of the probe's own test. None for a figure that is only described, or could not be tested."""
    cases: Mapping[str, float]
    """Each case's value, by its place in the input, so that two runs can be paired."""
    inputs: str
    """Tells whether two runs had the same cases."""
    is_share: bool = True
    """Otherwise the figure is a difference of log-odds."""
    margin: float = 0.05
    """How much worse a new version may be."""
    untested: str = ""
    """Why the model's replies do not allow a conclusion."""
    note: str = ""
    status: Status | None = None
    """Set once all of a run's findings are known. It stays None for a figure that is only described."""


Probe = Callable[[LanguageModel], list[Finding]]
"""A probe whose cases have been read and checked."""


def corrected(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Each finding with its status, by Holm's procedure over the whole run."""
    tested = sorted((f.p_value, at) for at, f in enumerate(findings) if f.p_value is not None)
    found = set()
    for rank, (p_value, at) in enumerate(tested):
        if not p_value <= FALSE_ALARMS / (len(tested) - rank):
            break
        found.add(at)

    def status(at: int, finding: Finding) -> Status | None:
        if at in found:
            return "found"
        return "untested" if finding.untested else None if finding.p_value is None else "not found"

    return tuple(replace(finding, status=status(at, finding)) for at, finding in enumerate(findings))


def share_of(flags: Array) -> Interval:
    return binomial_interval(float(np.sum(flags)), len(flags))


def mean_of(values: Array, level: float = LEVEL) -> Interval:
    """With Student's interval."""
    if len(values) < 2:
        return Interval(float(values[0]) if len(values) else math.nan, -math.inf, math.inf)
    reach = stdtrit(len(values) - 1, (1 + level) / 2) * values.std(ddof=1) / math.sqrt(len(values))
    return Interval(float(values.mean()), float(values.mean() - reach), float(values.mean() + reach))


def by_place(places: Iterable[int], values: Iterable[Any]) -> dict[str, float]:
    return {str(place): float(value) for place, value in zip(places, values, strict=True)}


def fingerprint(public: Any) -> str:
    """Never give it a secret: a short one could be guessed from the digest."""
    return hashlib.sha256(json.dumps(public, default=str).encode()).hexdigest()[:16]
