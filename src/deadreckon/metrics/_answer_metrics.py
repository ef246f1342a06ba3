"""A language model's metric. The belief about a row is the chance that its answer is right."""

from deadreckon._numerics.arrays import Array
from deadreckon.metrics._decision_metrics import Accuracy
from deadreckon.metrics._metric import per_row
from deadreckon.metrics._totals import Statistics
from deadreckon.outputs import Outputs


class ShareRight(Accuracy):
    """The share of the answers that are right."""

    def statistics(self, rows: Outputs) -> Statistics:
        return per_row(rows._require("labels"))

    def expected(self, rows: Outputs, beliefs: Array) -> Statistics:
        return per_row(beliefs)
