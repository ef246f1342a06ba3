"""With a few labels: every method that applies, judged on labels that it did not see."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import InputError
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import LEVEL, effective_size
from deadreckon.adaptation import SETTINGS, Adapter, folds, named_labels
from deadreckon.assessment import Objective
from deadreckon.outputs import UNLABELLED, Outputs
from deadreckon.paired import tango_interval
from deadreckon.workflows.adapt._keeping import keeping


@dataclass(frozen=True)
class LabelledPool:
    """Target rows of which the first ``len(weights)`` have labels. Weights undo the way that they were drawn."""

    reference: Outputs
    pool: Outputs
    weights: Array
    objective: Objective

    @property
    def labelled(self) -> Outputs:
        return self.pool.take(slice(len(self.weights)))

    def hits(self, adapter: Adapter) -> Array:
        """Whether a fitted adapter gets each labelled row right."""
        return _hits(keeping(adapter, self.objective, self.reference, self.pool), self.labelled)

    def held_out_hits(self, adapter: Adapter) -> Array | None:
        """The same for an unfitted adapter, by cross-validation. None if some fold leaves it nothing to learn."""
        reference = adapter._begin(self.reference, self.pool)
        labels = self.pool._require("labels")
        hits = np.zeros(len(self.weights), bool)
        for out in folds(named_labels(self.labelled)):
            hidden = labels.copy()
            hidden[: len(out)][out] = UNLABELLED
            try:
                fitted = copy.copy(adapter)._learn(reference, self.pool._evolve(labels=hidden))
            except InputError:
                return None
            hits[out] = _hits(keeping(fitted, self.objective, self.reference, self.pool), self.labelled.take(out))
        return hits

    def lead(self, hits: Array, rival: Array) -> float:
        """The paired difference in accuracy, in standard errors under the hypothesis that there is none."""
        differences = self.weights * (hits.astype(float) - rival)
        return float(differences.sum() / max(np.linalg.norm(differences), 1e-12))

    def gain(self, hits: Array, unchanged: Array, tried: int) -> Interval:
        """In accuracy. The interval is widened by Bonferroni's rule, since the method was chosen among ``tried``."""
        rows = effective_size(self.weights)
        broken, fixed = (rows * float(self.weights @ flags) for flags in (unchanged & ~hits, hits & ~unchanged))
        return tango_interval(broken, fixed, rows, 1 - (1 - LEVEL) / tried)


def cross_validated(labelled: LabelledPool, candidates: Mapping[str, Adapter]) -> dict[str, Array]:
    hits = {name: labelled.held_out_hits(candidates[name]) for name in progress.track(candidates, "Cross-validating")}
    return {name: found for name, found in hits.items() if found is not None}


def winner(labelled: LabelledPool, hits: Mapping[str, Array], favourite: str) -> tuple[str, str]:
    """The method to use, and why. ``favourite`` is the choice made before the labels were seen."""
    labels = f"the {len(labelled.weights):,} labels"
    vetoed = labelled.lead(hits["none"], hits[favourite]) >= SETTINGS.veto
    holder = "none" if vetoed else favourite
    ahead = [name for name in hits if labelled.lead(hits[name], hits[holder]) >= SETTINGS.clear_lead]
    if ahead:
        best = max(ahead, key=lambda name: labelled.weights @ hits[name])
        return best, f"On {labels}, in cross-validation, {best} is clearly better than {_called(holder)}."
    if vetoed:
        return "none", f"On {labels}, {favourite} does worse than the unchanged model, and no method is clearly better."
    return holder, f"On {labels}, in cross-validation, no method is clearly better than {_called(holder)}."


def _called(method: str) -> str:
    return "the unchanged model" if method == "none" else method


def _hits(adapter: Adapter, rows: Outputs) -> Array:
    adapted = adapter.apply(rows)
    return adapted.predictions == adapted.labels
