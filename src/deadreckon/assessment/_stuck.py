"""The estimate when the model's output is stuck. Its confidence then says nothing, and every estimator reads that."""

import dataclasses

import numpy as np

from deadreckon.assessment._checks import stuck_rows
from deadreckon.assessment._objective import Objective
from deadreckon.estimation import Estimate
from deadreckon.metrics import METRICS
from deadreckon.outputs import Outputs

DESIGN_EFFECT = 4.0
"""The labels are those of the reference, so both samples' noise counts, and as much again for a changed mix."""
REASON = (
    "Many rows have the very same output, so it does not depend on their inputs. Those rows are scored as if their "
    "labels were drawn from the reference at random, and the others as the reference's own."
)


def estimate_when_stuck(estimate: Estimate, objective: Objective, reference: Outputs, target: Outputs) -> Estimate:
    stuck = stuck_rows(target)
    share = float(stuck.mean())
    blind = target.take(np.full(len(reference), stuck.argmax()))._evolve(
        labels=reference.labels, units=reference.units, weights=reference.weights, amounts=reference.amounts
    )
    values = {}
    for kind in METRICS[reference.task]:
        if kind.name in objective.metrics or (kind.name in estimate.values and kind.name != "auroc"):
            metric = objective.metric(kind.name, reference)
            totals = metric.totals(blind).reweighted(share) + metric.totals(reference).reweighted(1 - share)
            values[kind.name] = metric.interval(totals, design_effect=DESIGN_EFFECT)
    return dataclasses.replace(
        estimate, values=values, weights={}, reason=REASON, classes={}, confusion=None, groups={}
    )
