"""The metric of rows without a model. The belief about a row is the chance that it is anomalous."""

from deadreckon._numerics.arrays import Array
from deadreckon.metrics._metric import Ratio, per_row
from deadreckon.metrics._totals import Statistics
from deadreckon.outputs import Outputs


class ShareAnomalous(Ratio):
    name = "anomalous"
    title = "Share of anomalies"
    direction = -1
    is_share = True
    default_tolerance = 0.03

    def statistics(self, rows: Outputs) -> Statistics:
        return per_row(rows._require("labels"))

    def expected(self, rows: Outputs, beliefs: Array) -> Statistics:
        return per_row(beliefs)
