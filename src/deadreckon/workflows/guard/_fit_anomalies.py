"""A guard without a model: it defers the rows whose conformal p-value is small."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._base.errors import TooFewError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import conformal_quantile, rows_needed
from deadreckon.outputs import Outputs
from deadreckon.workflows.guard._rules import Fit
from deadreckon.workflows.guard._setting import Setting


@saveable("guard.anomalies")
@dataclass(frozen=True)
class AnomalyRule:
    normal: Array
    """The sorted scores of normal rows that the score was not fitted on."""
    cut: float

    def decide(self, outputs: Outputs, novelty: Array) -> tuple[dict[str, Any], Array]:
        as_high = len(self.normal) - np.searchsorted(self.normal, novelty)
        fields = {"predictions": novelty > self.cut, "p_values": (1 + as_high) / (1 + len(self.normal))}
        return fields, np.ones(len(outputs), bool)


def fit_anomalies(setting: Setting) -> Fit[AnomalyRule]:
    """A target changes nothing, since its anomalies must not pass for a shift of the normal rows."""
    normal = np.sort(setting.novelty.usual)
    if len(normal) < (needed := max(10, rows_needed(setting.coverage))):
        raise TooFewError(
            f"A coverage of {setting.coverage:g} needs {2 * needed:,} independent normal rows. Give more."
        )
    cut = conformal_quantile(normal, setting.coverage)
    return Fit(AnomalyRule(normal, cut), "normal_rows", len(normal), novelty_cut=cut)
