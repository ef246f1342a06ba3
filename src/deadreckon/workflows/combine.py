"""Fit a cascade on several models' logs, and show it beside every other way of using them."""

from collections.abc import Mapping

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import binomial_interval
from deadreckon.combining import Cascade, Logs, Router, Selector, majority
from deadreckon.outputs import Outputs
from deadreckon.results.combination import CombinationRecord, Strategy
from deadreckon.workflows._catalogue import cited
from deadreckon.workflows._result import Document

WORTHS = np.geomspace(1, 1000, 30)
"""Of a right answer, in multiples of the dearest model's cost."""


def combine(cascade: Cascade, logs: Mapping[str, Outputs]) -> Document[CombinationRecord]:
    """Fit the cascade, and report on it."""
    from deadreckon.report.combine import page, summary

    matched = Logs.of(logs)
    fitting, held = cascade.halves(matched)
    cascade.fit_on(fitting, held)
    costs = np.array(list(cascade.costs_.values()))
    rows = np.arange(len(held))
    selector = Selector().fit_among(fitting, fitting.names)
    singles = {name: _strategy(name, "model", held.right[:, at], costs[at]) for at, name in enumerate(held.names)}
    together = (
        _strategy("Vote", "vote", held.right[rows, majority(held, fitting.right.mean(axis=0))], costs.sum()),
        _strategy("Fitted choice", "selector", held.right[rows, selector.chances(held).argmax(axis=1)], costs.sum()),
        _strategy("Perfect choice", "oracle", held.right.max(axis=1), costs.sum()),
    )
    outcome = cascade.outcome(cascade.stages_, held)
    step = cascade.step_
    accepted = outcome.is_sure[step] | (cascade.max_risk is None)
    own = _strategy("Cascade", "cascade", outcome.right[step, accepted], outcome.cost[step].mean(), accepted.mean())
    router = Router(costs=cascade.costs_).fit_on(fitting)
    chances = router.chances(held.prompts.tolist())
    routes = [router.choose(chances, worth * costs.max()) for worth in WORTHS]
    curves = {
        "cascade": _curve(outcome.cost, outcome.right),
        "router": _curve(costs[routes], held.right[rows, routes]),
    }
    record = CombinationRecord(
        questions=len(matched.graded(0)),
        held_out=len(held),
        best_model=singles[cascade.best_],
        cascade=own,
        order=cascade.models_,
        threshold=cascade.threshold_,
        tolerance=cascade.tolerance if cascade.max_risk is None else None,
        max_risk=cascade.max_risk,
        strategies=(*singles.values(), own, *together),
        curves=curves,
        methods_used=tuple(cited({"combining": ("vote", "router", "cascade")})),
    )
    return Document(record, page, summary)


def _strategy(name: str, kind: str, right: Array, cost: float, accepted: float = 1.0) -> Strategy:
    return Strategy(name, kind, binomial_interval(right.sum(), len(right)), float(cost), float(accepted))


def _curve(costs: Array, right: Array) -> tuple[tuple[float, float], ...]:
    return tuple(sorted(set(zip(costs.mean(axis=1).tolist(), right.mean(axis=1).tolist(), strict=True))))
