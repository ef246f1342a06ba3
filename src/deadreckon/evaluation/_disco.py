"""A benchmark's full score from a few of its items."""

import warnings
from typing import Any, Self

import numpy as np

from deadreckon._base.errors import MismatchError, OptionError, check_fraction
from deadreckon._base.fitted import Fitted
from deadreckon._base.progress import track
from deadreckon._base.results import Interval
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, Seed, as_array
from deadreckon._numerics.quantile import LEVEL, conformal_quantile, rows_needed
from deadreckon.evaluation._joint import choose_jointly
from deadreckon.evaluation._scores import check_known, check_results, marks
from deadreckon.evaluation._signature import Forest, disagreement
from deadreckon.io import PathLike, load_object, save_object

FOLDS = {"joint": 64, "jsd": 10, "pds": 10}


@saveable("disco")
class Disco(Fitted):
    """Picks the items on which known models disagree, and predicts a new model's full score from them.

    ``"jsd"`` and ``"pds"`` are DISCO (Rubinstein et al. 2025): the items of most disagreement, and a random forest
    on the principal components of a model's answers to them. The default, ``"joint"``, is a variant for the few dozen
    models that most tables hold: it picks each item for the disagreement that earlier items leave unexplained, and
    predicts linearly. Both assume that a new model resembles the known ones, and was not tuned on the chosen items.

    Attributes:
        items_: the chosen items' positions, most useful first.
        totals_: each known model's full score.
        held_out_: its prediction when it took no part in choosing the items or in fitting.

    >>> rng = np.random.default_rng(0)
    >>> scores = 2 * rng.normal(size=(50, 1)) + rng.logistic(size=(50, 500)) > rng.normal(size=500)
    >>> disco = Disco(n_items=30).fit(scores[:40])
    >>> errors = disco.predict(scores[40:, disco.items_]) - scores[40:].mean(axis=1)
    >>> bool(np.abs(errors).mean() < 0.1)
    True
    """

    def __init__(self, n_items: int = 30, *, method: str = "joint", rng: Seed = 0) -> None:
        if method not in FOLDS:
            raise OptionError(f"The method must be one of {', '.join(FOLDS)}, not {method!r}.")
        self.n_items = n_items
        self.method = method
        self.rng = rng

    def fit(self, scores: Any, *, labels: Any = None) -> Self:
        """Learn from (models, items) scores from 0 to 1, or (models, items, classes) probabilities and ``labels``."""
        results, answers = check_known(scores, labels)
        if not 1 <= self.n_items <= results.shape[1]:
            raise OptionError(f"The number of items must be from 1 to {results.shape[1]:,}, not {self.n_items}.")
        rng = np.random.default_rng(self.rng)
        seed = int(rng.integers(2**31))
        folds = min(FOLDS[self.method], len(results))
        self.totals_ = marks(results, answers).mean(axis=1)
        self.held_out_ = np.empty(len(results))
        for out in track(np.array_split(rng.permutation(len(results)), folds), "Leaving models out"):
            self._learn(np.delete(results, out, axis=0), answers, seed)
            self.held_out_[out] = self._predict(results[out][:, self.items_])
        self._learn(results, answers, seed)
        self.edges_ = np.quantile(self._standing(results[:, self.items_]), [0.05, 0.95])
        return self

    def predict(self, scores: Any) -> Array:
        """Full scores from results on ``items_``, in that order, with one row a model."""
        return self._predict(self._checked(scores))

    def intervals(self, scores: Any, *, level: float = LEVEL) -> list[Interval]:
        """Each prediction, give or take the conformal quantile of the errors on held-out models (the jackknife).

        Those errors say little about a model beyond the known ones. So the range reaches up to 1 for a model that does
        as well as their top twentieth, and claims no more for it than for them. Predictions are pulled towards the
        middle, so in the top quarter the margin above is doubled. The same holds, mirrored, at the bottom.
        """
        results = self._checked(scores)
        values = self._predict(results)
        (weak, strong) = self._at_edges(results)
        margin = conformal_quantile(np.abs(self.held_out_ - self.totals_), check_fraction("level", level))
        if np.isinf(margin):
            message = f"A range at {level:.0%} needs {rows_needed(level)} known models, so it spans every score."
            warnings.warn(message, stacklevel=2)
        bottom, lower, upper, top = np.quantile(self.totals_, [0.05, 0.25, 0.75, 0.95])
        low = np.minimum(values, top) - np.where(values < lower, 2, 1) * margin
        high = np.maximum(values, bottom) + np.where(values > upper, 2, 1) * margin
        low = np.where(weak, 0, np.maximum(low, 0))
        high = np.where(strong, 1, np.minimum(high, 1))
        return list(map(Interval, values.tolist(), low.tolist(), high.tolist()))

    def save(self, path: PathLike) -> None:
        """Write one file, atomically. Nothing is pickled."""
        _ = self.items_  # Raises before fit.
        save_object(path, self)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what ``save`` wrote."""
        return load_object(path, cls)

    def _learn(self, results: Array, labels: Array | None, seed: int) -> None:
        scores = marks(results, labels)
        if self.method == "joint":
            self.items_, self.weights_, self.offset_ = choose_jointly(scores, self.n_items)
        else:
            # On scores of 0 and 1 many items tie, and their place in the file must not decide.
            order = np.random.default_rng(seed).permutation(scores.shape[1])
            spread = disagreement(results, self.method).round(12)
            self.items_ = order[np.argsort(-spread[order], kind="stable")[: self.n_items]]
            self.forest_ = Forest.of(results[:, self.items_].reshape(len(results), -1), scores.mean(axis=1), seed)
        self.labels_ = None if labels is None else labels[self.items_]
        self.shape_ = (self.n_items, *results.shape[2:])

    def _checked(self, scores: Any) -> Array:
        results = as_array(scores, "scores")
        results = check_results(results[None] if results.shape == self.shape_ else results)
        if results.shape[1:] != self.shape_:
            raise MismatchError(
                f"Each model needs results of shape {self.shape_}, on the chosen items only, not {results.shape[1:]}. "
                "Pass scores[:, disco.items_]."
            )
        return results

    def _standing(self, results: Array) -> Array:
        """What ranks a model among the known ones. A forest's prediction cannot, since it never passes them."""
        scores = self._predict(results) if self.method == "joint" else marks(results, self.labels_).mean(axis=1)
        return scores.round(9)

    def _at_edges(self, results: Array) -> tuple[Array, Array]:
        """Which models stand in the known ones' bottom twentieth or below, and which in their top one or above."""
        standing = self._standing(results)
        return standing <= self.edges_[0], standing >= self.edges_[1]

    def _predict(self, results: Array) -> Array:
        if self.method == "joint":
            return np.clip(marks(results, self.labels_) @ self.weights_ + self.offset_, 0, 1)
        return self.forest_.predict(results.reshape(len(results), -1))
