"""Regions of the embedding space where the model errs. Each is fitted on half of the rows and measured on the rest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

from deadreckon._base.errors import OptionError, TooFewError, listing
from deadreckon._numerics.adam import Adam
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.outputs import Outputs
from deadreckon.shortcuts._rows import Rows, principal_axes

SHARE = 0.1
"""Of the held-out rows, in a slice."""
MOST_ROWS = 4_000
COMPONENTS = 64
DOMINO_PARTS = 25
DOMINO_WEIGHT = 10.0

Scorer = Callable[[Array, Array], Array]
"""From points and the model's probabilities to a score that is high inside the slice. It reads no label."""


@dataclass(frozen=True)
class ErrorSlice:
    method: str
    rows: Array
    """Positions in the reference, the most typical first. No fit has seen them."""
    others: Array
    """The other held-out rows."""


def failure_directions(points: Array, labels: Array, probs: Array, rng: np.random.Generator) -> Scorer:
    """A linear SVM for wrong against right in each class. Jain, Lawrence, Moitra, Madry 2023.

    This variant splits by predicted class. Within a true class, the model's own last layer gives the errors away.
    """
    predicted = probs.argmax(axis=1)
    slopes = np.zeros((probs.shape[1], points.shape[1]))
    offsets = np.full(probs.shape[1], -np.inf)
    for label in np.unique(predicted):
        own = points[predicted == label]
        wrong = labels[predicted == label] != label
        if min(wrong.sum(), (~wrong).sum()) >= 3:
            centre = own.mean(axis=0)
            scale = own.std(axis=0) + 1e-9
            machine = LinearSVC(class_weight="balanced", dual=False)
            search = GridSearchCV(machine, {"C": [1e-4, 1e-2, 1]}, cv=2, scoring="balanced_accuracy")
            best = search.fit((own - centre) / scale, wrong).best_estimator_
            slopes[label] = best.coef_[0] / scale
            offsets[label] = best.intercept_[0] - centre @ slopes[label]
    return lambda new, new_probs: (
        np.sum(new * slopes[new_probs.argmax(axis=1)], axis=1) + offsets[new_probs.argmax(axis=1)]
    )


def domino(points: Array, labels: Array, probs: Array, rng: np.random.Generator) -> Scorer:
    """A mixture over embeddings, labels and predictions. Eyuboglu et al. 2022.

    A row's score is its components' mean gap between labels and predictions, judged by its embedding alone.
    """
    truth = np.eye(probs.shape[1])[labels]
    floor = 0.05 * points.var(axis=0)
    cells = np.unique(labels * probs.shape[1] + probs.argmax(axis=1), return_inverse=True)[1]
    cell_of_part = np.resize(rng.permutation(cells.max() + 1), DOMINO_PARTS)
    beliefs = (cells[:, None] == cell_of_part) + 1e-3 * rng.random((len(points), DOMINO_PARTS))
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    for _ in range(30):
        totals = beliefs.sum(axis=0)[:, None] + 1e-9
        means, by_label, by_prediction = (beliefs.T @ values / totals for values in (points, truth, probs))
        variances = np.maximum(beliefs.T @ points**2 / totals - means**2, 0) + floor
        agreement = truth @ np.log(by_label.T + 1e-9) + probs @ np.log(by_prediction.T + 1e-9)
        beliefs = softmax(_log_density(points, means, variances, totals) + DOMINO_WEIGHT * agreement, axis=1)
    gaps = np.abs(by_label - by_prediction).sum(axis=1)
    return lambda new, _: softmax(_log_density(new, means, variances, totals), axis=1) @ gaps


def spotlight(points: Array, labels: Array, probs: Array, rng: np.random.Generator) -> Scorer:
    """The soft ball of highest mean loss that holds a twentieth of the rows. d'Eon et al. 2022."""
    losses = -np.log(np.maximum(probs[np.arange(len(labels)), labels], 1e-6))
    losses /= losses.mean() + 1e-12
    scale = np.sqrt(points.var(axis=0).sum())
    least = len(points) / 20
    points = points / scale
    centre = np.zeros(points.shape[1])
    log_precision = np.array([-2.0])
    optimiser = Adam([centre, log_precision], 0.02)
    for _ in range(300):
        precision = np.exp(log_precision[0])
        squares = cdist(points, centre[None], "sqeuclidean")[:, 0]
        weights = np.maximum(1 - precision * squares, 0)
        size = weights.sum() + 1e-9
        barrier = 200 * max(1 - size / least, 0) / least
        by_weight = (weights > 0) * (-(losses - weights @ losses / size) / size - barrier)
        by_centre = 2 * precision * (by_weight @ points - by_weight.sum() * centre)
        optimiser.step([by_centre, np.array([-precision * by_weight @ squares])])
    return lambda new, _: -np.sum((new / scale - centre) ** 2, axis=1)


def low_confidence(points: Array, labels: Array, probs: Array, rng: np.random.Generator) -> Scorer:
    """The baseline: the rows that the model is least sure of."""
    return lambda _, new_probs: -new_probs.max(axis=1)


FINDERS = {finder.__name__: finder for finder in (failure_directions, domino, spotlight, low_confidence)}


def error_slice(reference: Outputs, *, method: str, rng: Seed = 0) -> ErrorSlice:
    """The tenth of the held-out rows that ``failure_directions``, ``domino`` or ``spotlight`` distrusts most.

    These methods always return rows. Compare their error rate with that of ``low_confidence``.
    """
    if method not in FINDERS:
        raise OptionError(f"There is no method {method!r}. Choose from {listing(FINDERS)}.")
    generator = np.random.default_rng(rng)
    rows = Rows.of(reference, None, "Finding slices", MOST_ROWS, generator)
    centre, axes = principal_axes(rows.points, COMPONENTS)
    halves = rows.held_out(2, rows.labels)
    if len(halves) < 2 or min(half.sum() for half in halves) < 2 / SHARE or not axes.size:
        raise TooFewError(reference._about("finding slices needs 40 labelled rows that differ."))
    points = (rows.points - centre) @ axes
    probs = rows.reference.probs.astype(np.float64)
    (fitted, out) = halves
    scorer = FINDERS[method](points[fitted], rows.labels[fitted], probs[fitted], generator)
    ranked = rows.positions[out][np.argsort(-scorer(points[out], probs[out]), kind="stable")]
    return ErrorSlice(method, *np.split(ranked, [round(SHARE * len(ranked))]))


def _log_density(points: Array, means: Array, variances: Array, totals: Array) -> Array:
    squares = points**2 @ (1 / variances).T - 2 * points @ (means / variances).T
    return np.log(totals[:, 0]) - (squares + np.sum(means**2 / variances + np.log(variances), axis=1)) / 2
