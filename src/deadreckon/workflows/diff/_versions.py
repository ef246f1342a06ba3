"""Two versions' outputs, matched and decided, and which rows bear on their difference."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deadreckon._base.errors import OptionError
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.assessment import Objective, ObjectiveOptions
from deadreckon.metrics import Metric, Totals
from deadreckon.outputs import Outputs, task_of
from deadreckon.paired import Pair, flips, row_losses
from deadreckon.workflows.guard import Guard

FROM_DECISIONS = frozenset({"accuracy", "cost", "flagged", "mae", "mape", "dice", "iou", "exact_match"})
"""Means over rows of a figure that only the decision sets. An unchanged row adds nothing to their change."""


@dataclass(frozen=True, eq=False)
class Versions:
    pair: Pair
    given: tuple[Outputs, Outputs]
    objective: Objective | None
    """None for encoders, which have no metric."""
    guard: Guard | None
    show_rows: bool
    seed: int

    @classmethod
    def of(
        cls, old: Outputs, new: Outputs, options: ObjectiveOptions, *, guard: Guard | None, show_rows: bool, rng: Seed
    ) -> "Versions":
        pair = Pair.of(old, new)
        objective = None
        if task_of(old).predicts:
            objective = Objective.of(pair.old, pair.new, **options)
            pair = replace(pair, old=objective.decide(pair.old, pair.old), new=objective.decide(pair.new, pair.old))
        elif any(value is not None for value in options.values()):
            raise OptionError("Embeddings alone have no metric or threshold. Leave those options out.")
        return cls(pair, (old, new), objective, guard, show_rows, int(np.random.default_rng(rng).integers(2**63)))

    @cached_property
    def changed(self) -> Array:
        return flips(self.pair.old, self.pair.new)

    @cached_property
    def design_effect(self) -> float:
        """How much units and weights add to the variance of the share of changed rows."""
        old = self.pair.old
        share = self.changed.mean()
        totals = Totals.of((self.changed - share)[:, None], old.weights, old.units)
        if share in (0, 1):
            return len(old) / totals.effective_size
        return max(1.0, totals.variance(np.ones(1)) / totals.weight**2 * len(old) / (share * (1 - share)))

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        if self.objective is None:
            return ()
        return tuple(self.objective.metric(name, self.as_if_right) for name in self.objective.metrics)

    @cached_property
    def as_if_right(self) -> Outputs:
        return task_of(self.pair.old).as_if_right(self.pair.old)

    @cached_property
    def flips_settle(self) -> bool:
        """Whether labels on the changed rows alone give the change in every metric."""
        one = self.as_if_right.take([0])
        return all(m.name in FROM_DECISIONS and row_losses(m, one) is not None for m in self.metrics)

    @cached_property
    def pool(self) -> Array:
        """The rows whose labels bear on the change: those that changed, those that either flags, or all."""
        if self.flips_settle:
            return np.flatnonzero(self.changed)
        if all(metric.labels_from == "flagged rows" for metric in self.metrics):
            positive = self.metrics[0].positive
            return np.flatnonzero((self.pair.old.predictions == positive) | (self.pair.new.predictions == positive))
        return np.arange(len(self.changed))
