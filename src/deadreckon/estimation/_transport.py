"""Estimators that move the target's probabilities onto the reference's class shares.

They notice a model that collapses onto a few classes, and for that reason read a true change of priors as error.
"""

import numpy as np

from deadreckon._base.errors import OptionError, UnsupportedError
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.transport import optimal_plan
from deadreckon.estimation._estimator import Estimator, Scaled, Threshold, chosen
from deadreckon.estimation._prior_corrected import corrected_confidence
from deadreckon.estimation._settings import SETTINGS
from deadreckon.outputs import Outputs, drawn_rows
from deadreckon.shift import corrected

BATCH_ROWS = 10_000


class COT(Estimator):
    """One less the cost of the cheapest transport from the rows to the reference's class shares.

    The transport is exact. Above 10,000 rows it is solved on random batches. It never reads the decisions, so it
    refuses a model whose own threshold makes them differ from the top class. Lu et al. 2023.
    """

    _name = "cot"
    _title = "COT"
    _slow_with_many_classes = True

    def __init__(self, *, rng: Seed = 0) -> None:
        self.rng = rng

    def _fit(self, reference: Scaled) -> None:
        if not follows_scores(reference.outputs):
            raise UnsupportedError(
                "it needs predictions that are the top class, and these follow a threshold of their own."
            )
        self.priors_ = reference.priors

    def _estimate(self, target: Scaled) -> float:
        probs, mass = self._matches(target)
        return float(np.average(probs, weights=mass))

    def _matches(self, side: Scaled) -> tuple[Array, Array]:
        """The probability and the mass of each pair of a row and a class that the plan uses."""
        rows = drawn_rows(side.outputs, len(side.outputs), np.random.default_rng(self.rng))
        probs = []
        mass = []
        for batch in np.array_split(rows, -(-len(rows) // BATCH_ROWS)):
            plan = optimal_plan(1 - (part := side.probs[batch].astype(np.float64)), self.priors_)
            probs.append(part[plan > 0])
            mass.append(plan[plan > 0])
        return np.concatenate(probs), np.concatenate(mass)


class COTT(COT):
    """The mass that COT moves at a cost under the threshold which gives the reference its accuracy. Lu et al. 2023."""

    _name = "cott"
    _title = "COTT"

    def _fit(self, reference: Scaled) -> None:
        super()._fit(reference)
        self.threshold_ = Threshold.passing(self.accuracy_, *self._matches(reference))

    def _estimate(self, target: Scaled) -> float:
        return self.threshold_.share(*self._matches(target))


class SoftTransport(Estimator):
    """Difference of confidence, after the probabilities are pulled part of the way to the reference's class shares.

    The pull is unbalanced entropic transport (Chizat et al. 2018). A ``firmness`` of 0 leaves the probabilities
    alone, and 1 forces the shares. Its use for accuracy is ours.
    """

    _name = "soft_transport"
    _title = "Soft transport"
    _scores_only = True

    def __init__(self, *, firmness: float = SETTINGS.firmness) -> None:
        if not 0 <= firmness <= 1:
            raise OptionError(f"firmness must lie from 0 to 1, not {firmness:g}.")
        self.firmness = firmness

    def _fit(self, reference: Scaled) -> None:
        self.priors_ = reference.priors
        self.rows_ = len(reference.outputs)
        self.confidence_ = self._confidence(reference)

    def _estimate(self, target: Scaled) -> float:
        return self.accuracy_ - self.confidence_ + self._confidence(target)

    def _confidence(self, side: Scaled) -> float:
        weights = pulls(side.probs, self.priors_, self.rows_, self.firmness)
        return float(corrected_confidence(side.probs, side.outputs.predictions, weights).mean())


def follows_scores(outputs: Outputs) -> bool:
    """Whether the predictions are a top class, in all but the one row in a hundred that rounding may explain."""
    return bool(np.mean(chosen(outputs.probs, outputs.predictions) < outputs.probs.max(axis=1)) <= 0.01)


def balanced(probs: Array, priors: Array, rows: int, firmness: float = SETTINGS.firmness) -> Array:
    """Probabilities whose class totals are pulled towards ``priors``, the shares among that many reference rows."""
    return corrected(probs, pulls(probs, priors, rows, firmness))


def pulls(probs: Array, priors: Array, rows: int, firmness: float) -> Array:
    """The weight for each class that pulls its total towards its prior.

    The part of the gap that sampling alone would give is left, as James and Stein would. With few rows a class
    that is most of it.
    """
    gaps = probs.mean(axis=0, dtype=np.float64) - priors
    noise = priors @ (1 - priors) * (1 / rows + 1 / len(probs))
    priors = priors + gaps * min(1.0, noise / max(gaps @ gaps, 1e-300))
    weights = np.ones(len(priors))
    for _ in range(60):
        totals = (1 / (probs @ weights.astype(probs.dtype))) @ probs / len(probs) + 1e-12
        previous = weights
        weights = np.clip((priors / totals) ** firmness, 1e-9, 1e9)
        weights /= np.exp(priors @ np.log(weights))  # Only ratios matter, and fixing the scale speeds convergence.
        if np.abs(weights / previous - 1).max() < 1e-3:
            break
    return weights
