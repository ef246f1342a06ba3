"""A finite-sample bound on the error among accepted rows: SGR and Learn-then-Test."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from deadreckon._base.errors import OptionError, check_fraction
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, as_floats
from deadreckon._numerics.quantile import LEVEL, ROUNDING, binomial_upper
from deadreckon.metrics import flags, vectors

STARTS = 4
"""Learn-then-Test walks from this many thresholds, so that a few early errors cannot stop it."""


@saveable("conformal.risk_threshold")
@dataclass(frozen=True)
class RiskThreshold:
    """Accept the rows whose uncertainty is at most ``threshold``; minus infinity accepts none."""

    threshold: float
    max_risk: float
    level: float
    """The chance, over the draw of the calibration rows, that the error among accepted rows is within ``max_risk``."""
    rows: int
    coverage: float
    """The share of the calibration rows that is accepted."""
    risk: float
    """The error among those rows; NaN when there are none."""

    def accepts(self, uncertainty: Any) -> Array:
        return as_floats(uncertainty, "uncertainty", ndim=(1,)).astype(np.float64) <= self.threshold


def control_risk(
    uncertainty: Any, wrong: Any, *, max_risk: float, level: float = LEVEL, method: Literal["ltt", "sgr"] = "ltt"
) -> RiskThreshold:
    """The loosest threshold that is shown to keep the error among accepted rows within ``max_risk``.

    The bound holds with probability ``level`` for new rows that are drawn like the calibration rows, provided that the
    uncertainty was not fitted on these. It does not survive a shift. Tied rows are accepted together.

    ``ltt`` is Learn-then-Test with fixed sequences from several starts (Angelopoulos et al. 2021), and ``sgr`` is the
    bisection of Geifman and El-Yaniv (2017). Both take the calibration scores themselves as candidate thresholds.

    >>> wrong = np.arange(1000) >= 800
    >>> dr.conformal.control_risk(np.arange(1000), wrong, max_risk=0.05).coverage
    0.833
    """
    scores, errors = vectors(uncertainty=uncertainty, wrong=wrong)
    max_risk = check_fraction("max_risk", max_risk)
    level = check_fraction("level", level)
    if method not in ("ltt", "sgr"):
        raise OptionError(f"method must be 'ltt' or 'sgr', not {method!r}.")
    thresholds, point = np.unique(scores, return_inverse=True)
    accepted = np.cumsum(np.bincount(point))
    mistakes = np.cumsum(np.bincount(point, flags(errors, "wrong")))
    best = (learn_then_test if method == "ltt" else _sgr)(accepted, mistakes, max_risk, 1 - level)
    if best < 0:
        return RiskThreshold(-math.inf, max_risk, level, len(scores), 0.0, math.nan)
    coverage = float(accepted[best] / len(scores))
    risk = float(mistakes[best] / accepted[best])
    return RiskThreshold(float(thresholds[best]), max_risk, level, len(scores), coverage, risk)


def rows_to_certify(max_risk: float, tail: float = 1 - LEVEL) -> int:
    """The fewest accepted rows, all of them right, with which one test can show ``max_risk``."""
    return math.ceil(math.log(tail) / math.log1p(-max_risk) - ROUNDING)


def learn_then_test(accepted: Array, mistakes: Array, max_risk: float, tail: float) -> int:
    """Walk from strict to loose until a test fails. The starts depend on counts alone, never on the errors."""
    rows = int(accepted[-1])
    fewest = rows_to_certify(max_risk, tail / STARTS)
    # With few rows only the full set has a chance, and it gets the whole of the tail.
    counts = np.linspace(1.5 * fewest, rows, STARTS + 1)[:-1] if rows > 2 * fewest else np.array([rows])
    starts = np.unique(np.searchsorted(accepted, counts))
    best = -1
    shares = 0
    for start, end in zip(starts.tolist(), [*starts[1:].tolist(), len(accepted)], strict=True):
        shares += 1
        bounds = binomial_upper(mistakes[start:end], accepted[start:end], tail * shares / len(starts))
        passed = int(np.append(bounds > max_risk, True).argmax())
        best = start + passed - 1 if passed else best
        # A walk that reaches the next start hands its share of the tail on: the fallback procedure of Wiens 2003.
        shares = shares if start + passed == end else 0
    return best


def _sgr(accepted: Array, mistakes: Array, max_risk: float, tail: float) -> int:
    steps = math.ceil(math.log2(len(accepted) + 1))
    passed = -1
    failed = len(accepted)
    while failed - passed > 1:
        probe = (passed + failed) // 2
        if binomial_upper(mistakes[probe], accepted[probe], tail / steps) <= max_risk:
            passed = probe
        else:
            failed = probe
    return passed
