"""ReTaSA: importance weights for a regression outcome whose distribution moved."""

from typing import Any, Self

import numpy as np

from deadreckon._base.errors import OptionError, TooFewError, UnsupportedError
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.blocks import row_blocks
from deadreckon._numerics.softmax import softmax_block
from deadreckon.metrics import vectors
from deadreckon.outputs import Outputs, align, drawn_rows

MOST_ROWS = 2_000


class ReTaSA(Fitted):
    """The density ratio of the outcome, target over reference, from the predictions alone.

    It assumes that the inputs given the outcome are unchanged, and solves the resulting integral equation with kernel
    estimates and Tikhonov's ``penalty``, on at most 2,000 rows a side. Kim, Zhang, Zhao, Tian 2024; the fixed penalty
    and Silverman's bandwidths are our choice. ``weights`` of the reference's labels reweight its errors, or a refit.
    """

    def __init__(self, *, penalty: float = 0.1, rng: Seed = 0) -> None:
        if not penalty > 0:
            raise OptionError(f"penalty must be above 0, not {penalty:g}.")
        self.penalty = penalty
        self.rng = rng

    def fit(self, reference: Outputs, target: Outputs) -> Self:
        if reference.task != "regression":
            raise UnsupportedError(reference._about("ReTaSA is for a regressor. For a classifier, use dr.shift.mlls."))
        reference, target = reference._labelled_rows("ReTaSA"), align(target, reference)
        rng = np.random.default_rng(self.rng)
        reference = reference.take(drawn_rows(reference, MOST_ROWS, rng, by_labels=True))
        predicted = reference.predictions
        labels = reference._require("labels")
        new = target.predictions[drawn_rows(target, MOST_ROWS, rng)]
        if np.ptp(predicted) == 0 or np.ptp(labels) == 0:
            raise TooFewError(reference._about("ReTaSA needs predictions and outcomes that vary."))
        own = np.exp(_log_kernel(predicted, predicted, predicted))
        change = np.exp(_log_kernel(predicted, new, predicted)).mean(axis=1) / own.mean(axis=1) - 1
        given_said = own / own.sum(axis=1, keepdims=True)
        given_label = softmax_block(_log_kernel(labels, labels, labels))
        system = self.penalty * np.eye(len(predicted)) + given_label @ given_said
        solution = np.linalg.solve(system, given_label @ change)
        # The solution is a kernel mean of these terms, which extends it to any outcome.
        self.outcomes_ = labels.copy()
        self.terms_ = (change - given_said @ solution) / self.penalty
        self.scale_ = max(float(np.maximum(1 + solution, 0).mean()), 1e-12)
        return self

    def weights(self, outcomes: Any) -> Array:
        """The ratio at each outcome. Its mean over the reference is 1."""
        (values,) = vectors(outcomes=outcomes)
        known = self.outcomes_
        blocks = row_blocks(len(values), len(known))
        moved = np.concatenate([softmax_block(_log_kernel(values[b], known, known)) @ self.terms_ for b in blocks])
        return np.maximum(1 + moved, 0) / self.scale_


def _log_kernel(at: Array, centres: Array, sample: Array) -> Array:
    bandwidth = 1.06 * sample.std() * len(sample) ** -0.2
    return -(((at[:, None] - centres) / bandwidth) ** 2) / 2
