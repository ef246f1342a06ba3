"""Decisions stay the owner's: an adapter may change which rows are flagged, but not the rule or how many."""

import numpy as np

from deadreckon.adaptation import Adapter, KeptDecisions, PriorCorrection, Unchanged, threshold_flagging
from deadreckon.assessment import Objective
from deadreckon.outputs import Outputs


def keeping(adapter: Adapter, objective: Objective, reference: Outputs, target: Outputs) -> Adapter:
    """Give a fitted adapter the owner's decision rule. Both outputs have the owner's decisions."""
    if not objective.keeps_decisions:
        return adapter
    positive = objective.position(reference)
    threshold = None
    if (
        positive is not None
        and not objective.needs_predictions
        and not isinstance(adapter, PriorCorrection | Unchanged)
    ):
        # A threshold that flags nothing here would flag nothing ever.
        share = np.mean(target.predictions == positive) or np.mean(reference.predictions == positive)
        threshold = threshold_flagging(float(share), adapter.predict(target)[:, positive])
    adapter._kept = KeptDecisions(objective, threshold)
    return adapter
