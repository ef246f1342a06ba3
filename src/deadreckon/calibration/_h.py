"""h-calibration: a loss on the local gap between probability and frequency, and a map that is trained on it."""

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import OptionError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.adam import Adam
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.blocks import map_rows
from deadreckon._numerics.softmax import log_odds, softmax_block
from deadreckon.calibration._calibrator import Calibrator
from deadreckon.calibration._temperature import best_factor

WINDOW = 201
CLUSTERS = 15
SCALE = 1e5
RATE = 0.005
PATIENCE = 20
BATCH_ROWS = 5_000
BATCH_CELLS = 2**17


@saveable("calibration.h")
class HCalibration(Calibrator):
    """A mixture of temperature-scaled softmaxes, trained so that each probability matches its class's frequency.

    The loss sorts the probabilities of all classes, takes the mean error in a window of 201, and averages it over
    15 clusters of probability (Huang et al. 2025). This variant has the paper's first map alone, starts from the best
    single temperature, uses one loss over all rows, and keeps the epoch with the lowest loss on one batch of them. Its
    clusters start evenly spaced, where the authors' code starts them at randomly drawn probabilities.
    """

    keeps_ranking = True

    def __init__(self, *, components: int = 16, epochs: int = 200, rng: Seed = 0) -> None:
        if min(components, epochs) < 1:
            raise OptionError("components and epochs must be at least 1.")
        self.components = components
        self.epochs = epochs
        self.rng = rng

    def _fit(self, logits: Array, labels: Array) -> None:
        start = best_factor(logits, labels)[0]
        rng = np.random.default_rng(self.rng)
        order = np.lexsort((labels, log_odds(logits, labels).round(9)))
        rows = order[rng.permutation(len(order))[: min(BATCH_ROWS, max(1, BATCH_CELLS // logits.shape[1]))]]
        logits = logits[rows].astype(np.float64)
        labels = labels[rows]
        spread = (np.arange(self.components) + 0.5) / self.components - 0.5
        parameters = [np.log(start) + spread, np.zeros(self.components)]
        optimiser = Adam(parameters, RATE)
        best = np.inf
        flat = 0
        for _ in progress.track(range(self.epochs), "Fitting h-calibration"):
            loss, gradients = mixture_loss(logits, labels, *parameters)
            if loss < best:
                best = loss
                flat = 0
                self.factors_ = np.exp(parameters[0])
                self.weights_ = softmax_block(parameters[1])
            elif (flat := flat + 1) % PATIENCE == 0:
                optimiser.rate /= 2
            optimiser.step(gradients)

    def _probs(self, logits: Array) -> Array:
        pairs = list(zip(self.weights_.tolist(), self.factors_.tolist(), strict=True))
        return map_rows(
            lambda z: np.sum([weight * softmax_block(z * factor) for weight, factor in pairs], axis=0), logits
        )


def mixture_loss(logits: Array, labels: Array, log_factors: Array, log_weights: Array) -> tuple[float, list[Array]]:
    """The loss of the mixture, and its gradients."""
    factors = np.exp(log_factors)
    weights = softmax_block(log_weights)
    centred = np.ascontiguousarray((logits - logits.max(axis=1, keepdims=True)).T)  # Classes first: faster sums.
    parts = np.exp(np.maximum(factors[:, None, None] * centred, -700))
    parts /= parts.sum(axis=1, keepdims=True)
    loss, slope = h_loss(np.tensordot(weights, parts, 1).T, labels)
    each = np.einsum("mkn,nk->mn", parts, slope)
    means = np.einsum("mkn,kn->mn", parts, centred)
    by_factor = np.tensordot(parts, slope.T * centred, 2) - (each * means).sum(axis=1)
    totals = each.sum(axis=1)
    return loss, [weights * factors * by_factor, weights * (totals - weights @ totals)]


def h_loss(probs: Array, labels: Array) -> tuple[float, Array]:
    """The loss and its gradient in the probabilities, with their order and their clusters held constant."""
    from scipy.ndimage import uniform_filter1d

    order = np.argsort(probs, axis=None)
    ordered = probs.ravel()[order]
    hits = (labels[:, None] == np.arange(probs.shape[1])).ravel()[order]
    local = uniform_filter1d(ordered - hits, WINDOW, mode="constant")
    sizes = _cluster_sizes(ordered)
    shares = np.repeat(SCALE / len(sizes) / sizes, sizes)
    slope = np.empty(probs.size)
    slope[order] = uniform_filter1d(shares * np.sign(local), WINDOW, mode="constant")
    return float(shares @ np.abs(local)), slope.reshape(probs.shape)


def _cluster_sizes(ordered: Array) -> Array:
    """Lloyd's k-means on sorted values, where a cluster is a run."""
    totals = np.append(0, ordered.cumsum())
    centres = np.linspace(ordered[0], ordered[-1], CLUSTERS)
    for _ in range(30):
        ends = np.unique(np.r_[0, np.searchsorted(ordered, (centres[1:] + centres[:-1]) / 2), len(ordered)])
        centres = np.diff(totals[ends]) / np.diff(ends)
    return np.diff(ends)
