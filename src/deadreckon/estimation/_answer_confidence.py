"""The signals of a language model's answers, combined into a chance of being right."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import expit

from deadreckon._base.errors import MissingError, listing
from deadreckon._base.fitted import Fitted
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.logistic import fit_logistic
from deadreckon.answers import has_direction, is_signal, trust
from deadreckon.outputs import Outputs, canonical_order
from deadreckon.sampling import folds

PENALTY = 0.5
FOLDS = 10
EMPTY_LOG_ODDS = -10.0
FARTHEST = 10.0
"""In standard deviations, so that a signal that hardly varies on the reference cannot outvote the rest."""


@saveable("estimation.answer_confidence")
class AnswerConfidence(Fitted):
    """Logistic regression of correctness on the standardised signals (Platt 1999), fitted on a graded reference.

    A signal may count only in its own direction: more agreement never lowers the chance. Opposed weights on related
    signals cancel on the reference, and stop cancelling under a shift. Lengths are left out. The chance is calibrated
    while a signal means on new answers what it meant on the reference, which no method can check without labels.

    Args:
        signals: the names of those to use. By default, all that the reference has.

    >>> rows = [{"judge": score, "correct": score > 0.5} for score in np.linspace(0, 1, 50)]
    >>> model = dr.estimation.AnswerConfidence().fit(dr.answers.outputs(rows))
    >>> model.predict(dr.answers.outputs([{"judge": 0.1}, {"judge": 0.9}])).round(1)
    array([0., 1.])
    """

    def __init__(self, *, signals: Sequence[str] | None = None) -> None:
        self.signals = None if signals is None else tuple(signals)

    def fit(self, reference: Outputs) -> Self:
        reference = reference._labelled_rows("Combining signals")
        names = signals_in(reference) if self.signals is None else self.signals
        self._fit(names, signal_columns(reference, names), reference._require("labels"))
        return self

    def predict(self, outputs: Outputs) -> Array:
        """(n,) the chance that each answer is right."""
        return expit(self.log_odds(outputs))

    def log_odds(self, outputs: Outputs) -> Array:
        return _unless_empty(outputs, self._log_odds(signal_columns(outputs, self.names_)))

    def held_out(self, reference: Outputs) -> Array:
        """Each graded row's log-odds, from a fit that saw no row of its unit."""
        order = canonical_order(reference, by_labels=True)
        names = signals_in(reference) if self.signals is None else self.signals
        values = signal_columns(reference, names)[order]
        labels = reference._require("labels")[order]
        units = None if reference.units is None else reference.units[order]
        odds = np.zeros(len(order))
        for held in folds(len(order), FOLDS, strata=labels, units=units, rng=np.random.default_rng(0)):
            if not held.all():
                model = AnswerConfidence()
                model._fit(names, values[~held], labels[~held])
                odds[order[held]] = model._log_odds(values[held][:, [names.index(name) for name in model.names_]])
        return _unless_empty(reference, odds)

    def lacking(self, outputs: Outputs) -> Array:
        """Which rows lack a signal that counts and that every row of the reference had. Their chance is a guess."""
        return np.asarray(np.isnan(signal_columns(outputs, self.names_)[:, ~self.gappy_]).any(axis=1))

    def _fit(self, names: Sequence[str], values: Array, labels: Array) -> None:
        present = ~np.isnan(values)
        count = np.maximum(present.sum(axis=0), 1)
        self.mean_ = np.nansum(values, axis=0) / count
        self.scale_ = np.maximum(np.sqrt(np.nansum((values - self.mean_) ** 2, axis=0) / count), 1e-6)
        self.gappy_ = ~present.all(axis=0)
        self.names_ = tuple(names)
        self.weights_ = fit_logistic(self._design(values), labels, penalty=PENALTY)
        directed = [self.weights_[at] if has_direction(name) else 0.0 for at, name in enumerate(names)]
        if min(directed, default=0.0) < 0:
            worst = int(np.argmin(directed))
            self._fit([*names[:worst], *names[worst + 1 :]], np.delete(values, worst, axis=1), labels)

    def _design(self, values: Array) -> Array:
        """A gap is the mean, with a column that marks it where the reference had gaps."""
        standard = np.clip(np.nan_to_num((values - self.mean_) / self.scale_), -FARTHEST, FARTHEST)
        return np.column_stack([standard, np.isnan(values[:, self.gappy_]), np.ones(len(values))])

    def _log_odds(self, values: Array) -> Array:
        return (self._design(values) * self.weights_).sum(axis=1)


def _unless_empty(outputs: Outputs, log_odds: Array) -> Array:
    """An empty answer is wrong, whatever its signals or their absence suggest."""
    if "answer_words" not in outputs.feature_names:
        return log_odds
    lengths = outputs._require("features")[:, outputs.feature_names.index("answer_words")]
    return np.where(lengths == 0, EMPTY_LOG_ODDS, log_odds)


def signals_in(outputs: Outputs) -> tuple[str, ...]:
    """Those that some row has."""
    features = outputs._require("features", "Combining signals")
    columns = zip(outputs.feature_names, features.T, strict=True)
    return tuple(name for name, column in columns if is_signal(name) and not np.isnan(column).all())


def signal_columns(outputs: Outputs, names: Sequence[str]) -> Array:
    """(n, len(names)) signals, each on a scale where higher means more trust."""
    if missing := [name for name in names if name not in outputs.feature_names]:
        raise MissingError(
            outputs._about(
                f"the signals {listing(missing)} are missing. Log what the reference logs, or fit again with these "
                "rows as the target."
            )
        )
    values = np.empty((len(outputs), len(names)))
    for at, name in enumerate(names):
        values[:, at] = trust(name, outputs._require("features")[:, outputs.feature_names.index(name)])
    return values
