"""Aleatoric and epistemic uncertainty from an ensemble's members."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from deadreckon._base.errors import OptionError, UnsupportedError, listing
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.blocks import map_rows
from deadreckon._numerics.softmax import log_softmax
from deadreckon.ensembles._members import members_of
from deadreckon.outputs import Outputs, task_of

Split = Literal["information", "bregman", "variance"]


@dataclass(frozen=True)
class Uncertainty:
    """One value a row of each kind. Larger means less trust."""

    total: Array
    aleatoric: Array
    """What each member is unsure of by itself: noise in the data, if the members are right."""
    epistemic: Array
    """How far the members disagree."""


def decompose(outputs: Outputs, *, method: Split | None = None) -> Uncertainty:
    """Split each row's uncertainty into an aleatoric and an epistemic part.

    - ``information`` (the default for classes): the entropy of the mean prediction is the members' mean entropy plus
      the mutual information (Depeweg et al. 2018).
    - ``bregman``: the epistemic part is the mean divergence from the members' geometric mean to each member; the
      aleatoric part is estimated by their mean entropy (Gruber and Buettner 2023; Mucsányi et al. 2024).
    - ``variance`` (the only one for regression): the law of total variance, summed over the one-hot classes. A
      regressor's aleatoric part is the square of its ``std``, or zero without one.

    The two parts often rank rows almost alike, and members that share a blind spot agree on it. ``compare``
    measures both.

    >>> outputs = dr.Outputs(member_logits=np.log([[[0.9, 0.1]], [[0.5, 0.5]]]))
    >>> decompose(outputs).epistemic.round(4)
    array([0.1017])
    """
    members = members_of(outputs, "Splitting uncertainty")
    if method is not None and method not in _SPLITS:
        raise OptionError(f"method must be one of {listing(_SPLITS)}, not {method!r}.")
    if not task_of(outputs).has_classes:
        if method not in (None, "variance"):
            raise UnsupportedError(f"The {method} split is for classifiers. Use method='variance' for regression.")
        aleatoric = np.zeros(len(outputs)) if outputs.std is None else outputs.std**2
        epistemic = members.var(axis=0, dtype=np.float64)
    else:
        aleatoric, epistemic = np.maximum(_by_row(_SPLITS[method or "information"], members), 0).T
    return Uncertainty(aleatoric + epistemic, aleatoric, epistemic)


def diversity(outputs: Outputs) -> Array:
    """The predictive diversity score: the sum over classes of the largest probability that any member gives.

    It is 1 where the members agree and at most their number, so it compares only ensembles of one size. It finds
    novel rows best when the members were trained to disagree (Rubinstein et al. 2024).
    """
    if not task_of(outputs).has_classes:
        raise UnsupportedError(
            "The diversity score is for classifiers. Use decompose(outputs).epistemic for regression."
        )
    return _by_row(lambda logs: np.exp(logs.max(axis=1)).sum(axis=1), members_of(outputs, "The diversity score"))


def _by_row(function: Callable[[Array], Array], members: Array) -> Array:
    """Apply a function to blocks of (rows, members, classes) log-probabilities, in double precision."""
    return map_rows(lambda logits: function(log_softmax(logits.astype(np.float64))), members.swapaxes(0, 1))


def _entropy(logs: Array) -> Array:
    return -(np.exp(logs) * logs).sum(axis=-1)


def _information(logs: Array) -> Array:
    top = logs.max(axis=1)
    mean = top + np.log(np.exp(logs - top[:, None]).mean(axis=1))
    aleatoric = _entropy(logs).mean(axis=1)
    return np.column_stack([aleatoric, _entropy(mean) - aleatoric])


def _bregman(logs: Array) -> Array:
    return np.column_stack([_entropy(logs).mean(axis=1), -np.logaddexp.reduce(logs.mean(axis=1), axis=1)])


def _variance(logs: Array) -> Array:
    probs = np.exp(logs)
    return np.column_stack([(probs * -np.expm1(logs)).sum(axis=2).mean(axis=1), probs.var(axis=1).sum(axis=1)])


_SPLITS = {"information": _information, "bregman": _bregman, "variance": _variance}
