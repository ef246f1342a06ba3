"""Members' weights learned from labelled rows."""

from typing import Self

import numpy as np

from deadreckon._base.errors import MismatchError, OptionError, TooFewError
from deadreckon._base.fitted import Fitted
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.blocks import map_rows
from deadreckon._numerics.softmax import TINY, entropy, softmax, softmax_block
from deadreckon.ensembles._average import mixed
from deadreckon.ensembles._members import members_of
from deadreckon.outputs import Outputs, Schema, align, task_of
from deadreckon.sampling import folds

PENALTIES = (np.inf, 1.0, 0.1, 0.01, 1e-3, 1e-4)
"""Strengths of the pull towards equal weights. The first is the plain average, which therefore wins ties."""


@saveable("ensembles.stacking")
class Stacking(Fitted):
    """One weight a member, positive and summing to one, that minimises log loss or squared error on the reference.

    Cross-validation chooses how far the weights may leave the plain average. Stacking pays when members differ in
    quality; the members must not have been trained on the reference (Wolpert 1992; Breiman 1996).

    Attributes:
        weights_: each member's mean weight on the reference.
        loss_, average_loss_: the cross-validated loss, and that of the plain average. The first is slightly
            optimistic, as it is the best of a few penalties.

    >>> members = np.log([[[0.9, 0.1]] * 50, [[0.2, 0.8]] * 50])
    >>> Stacking().fit(dr.Outputs(member_logits=members, labels=[0] * 50)).weights_.round(1)
    array([1., 0.])
    """

    def __init__(self, *, folds: int = 5, rng: Seed = 0) -> None:
        if folds < 2:
            raise OptionError(f"folds must be at least 2, not {folds}.")
        self.folds = folds
        self.rng = rng

    def fit(self, reference: Outputs) -> Self:
        rows = reference._labelled_rows("Stacking")
        if task_of(rows).has_classes:
            rows = rows.take(rows._require("labels") >= 0)
        if len(rows) < 2 * self.folds:
            raise TooFewError(f"Stacking needs at least {2 * self.folds} rows with a known label, not {len(rows)}.")
        members = members_of(rows, "Stacking")
        signals = self._signals(members)
        self.schema_ = Schema.of(reference._evolve(embeddings=None))
        self.centre_ = signals.mean(axis=(0, 1))
        self.scale_ = np.maximum(signals.std(axis=(0, 1)), 1e-9)
        design = self._design(signals)
        (merits, unit) = _merits(rows, members)
        squared = not task_of(rows).has_classes
        losses = np.zeros(len(PENALTIES))
        for held in folds(len(rows), self.folds, units=rows.units, rng=np.random.default_rng(self.rng)):
            for at, penalty in enumerate(PENALTIES):
                gate = _solve(design[~held], merits[~held], squared, penalty)
                losses[at] += _loss(gate, design[held], merits[held], squared)[0] * held.mean()
        self.gate_ = _solve(design, merits, squared, PENALTIES[losses.argmin()])
        self.weights_ = _weights(self.gate_, design).mean(axis=0)
        self.loss_ = float(losses.min() * unit)
        self.average_loss_ = float(losses[0] * unit)
        return self

    def apply(self, outputs: Outputs) -> Outputs:
        """The outputs with the weighted mean as their scores. Members must come in the reference's order."""
        outputs = align(outputs, self.schema_)
        members = members_of(outputs, "Stacking")
        if len(members) != len(self.gate_):
            raise MismatchError(
                outputs._about(f"there are {len(members)} members; the reference had {len(self.gate_)}.")
            )
        return mixed(outputs, members, _weights(self.gate_, self._design(self._signals(members))))

    def _signals(self, members: Array) -> Array:
        """(rows, members, signals): what a member's weight may depend on."""
        return np.zeros((members.shape[1], len(members), 0))

    def _design(self, signals: Array) -> Array:
        return np.dstack([np.ones(signals.shape[:2]), (signals - self.centre_) / self.scale_])


@saveable("ensembles.gated_stacking")
class GatedStacking(Stacking):
    """Stacking whose weights change from row to row: a mixture of fixed experts (Jacobs et al. 1991).

    A linear gate reads each member's confidence, entropy and agreement with the others; for regression, its value
    and its distance from their mean. It pays when members are good on different rows and their outputs show which.
    """

    def _signals(self, members: Array) -> Array:
        if members.ndim == 2:
            return np.dstack([members.T, np.abs(members - members.mean(axis=0)).T])

        def block(logits: Array) -> Array:
            probs = softmax_block(logits.astype(np.float64))
            return np.dstack([probs.max(axis=2), entropy(probs), np.einsum("nmk,nk->nm", probs, probs.mean(axis=1))])

        return map_rows(block, members.swapaxes(0, 1))


def _merits(rows: Outputs, members: Array) -> tuple[Array, float]:
    """(rows, members) probabilities of the label, or errors of unit mean square; and the loss's unit."""
    labels = rows._require("labels")
    if not task_of(rows).has_classes:
        errors = (members - labels).T
        unit = float(np.mean(errors**2)) or 1.0
        return errors / np.sqrt(unit), unit
    chances = [softmax(logits)[np.arange(len(rows)), labels] for logits in members]
    return np.maximum(np.column_stack(chances).astype(np.float64), TINY), 1.0


def _weights(gate: Array, design: Array) -> Array:
    return softmax(np.einsum("nms,ms->nm", design, gate))


def _loss(gate: Array, design: Array, merits: Array, squared: bool) -> tuple[float, Array]:
    """The mixture's mean loss, and its gradient in the gate."""
    weights = _weights(gate, design)
    mix = (weights * merits).sum(axis=1, keepdims=True)
    losses, slopes = (mix**2, 2 * mix) if squared else (-np.log(mix), -1 / mix)
    return losses.mean(), np.einsum("nm,nms->ms", slopes * weights * (merits - mix), design) / len(design)


def _solve(design: Array, merits: Array, squared: bool, penalty: float) -> Array:
    from scipy.optimize import minimize

    start = np.zeros(design.shape[1:])
    if np.isinf(penalty):
        return start

    def objective(flat: Array) -> tuple[float, Array]:
        loss, gradient = _loss(flat.reshape(start.shape), design, merits, squared)
        return loss + penalty * float(flat @ flat) / 2, gradient.ravel() + penalty * flat

    return minimize(objective, start.ravel(), jac=True, method="L-BFGS-B").x.reshape(start.shape)
