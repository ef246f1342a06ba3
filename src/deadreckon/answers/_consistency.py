"""Signals from several answers to one question."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import entr

from deadreckon._base.errors import MismatchError, TooFewError
from deadreckon._numerics.arrays import Array, Seed, as_floats
from deadreckon.answers._grading import similarity, word_f1
from deadreckon.answers._probabilities import entropy, normalised
from deadreckon.answers._text import words

SAME_MEANING = 0.75
"""The similarity at which two answers count as one, where no entailment model says so."""


def agreement(answer: str, rivals: Sequence[str], prompt: str = "") -> float:
    """The answer's mean ``similarity`` to samples or to other models' answers. Two refusals agree too.

    >>> dr.answers.agreement("18", ["The answer is 18.", "#### 18.0", "17", "$18"])
    0.75
    """
    if not rivals:
        raise TooFewError("Agreement needs at least one other answer.")
    return sum(similarity(answer, rival, prompt) for rival in rivals) / len(rivals)


def wording(answer: str, rivals: Sequence[str]) -> float:
    """The mean word F1 of the whole texts. Of worked solutions with one result, it tells whether the steps agree."""
    return sum(word_f1(words(answer), words(rival)) for rival in rivals) / len(rivals)


def semantic_entropy(
    samples: Sequence[str],
    prompt: str = "",
    *,
    logprobs: Sequence[float] | None = None,
    same: Callable[[str, str, str], bool] | None = None,
) -> float:
    """The entropy of the samples' meanings (Farquhar, Kossen, Kuhn, Gal 2024). It is 0 for a model that repeats itself.

    Each sample joins the first cluster whose first member means the same. The paper decides that by entailment both
    ways: pass ``same=Entailment().same``. The default is a lexical variant, by ``similarity``. ``logprobs``, one for
    each sample, weight the clusters; without them each sample counts once.

    >>> round(dr.answers.semantic_entropy(["Paris", "paris.", "It is Paris", "Lyon", "Nice"]), 4)
    0.9503
    """
    same = same or _same_words
    weights = normalised([0.0] * len(samples) if logprobs is None else logprobs)
    clusters: dict[str, float] = {}
    # Sorting keeps the clusters from depending on the order in which the samples were drawn.
    for sample, weight in sorted(zip(samples, weights, strict=True)):
        first = sample if sample in clusters else next((c for c in clusters if same(c, sample, prompt)), sample)
        clusters[first] = clusters.get(first, 0.0) + weight
    return entropy(list(clusters.values()))


def _same_words(one: str, other: str, prompt: str) -> bool:
    return similarity(one, other, prompt) >= SAME_MEANING


def inverse_entropy(questions: Any, answers: Any, *, resamples: int = 20, rng: Seed = 0) -> float:
    """Inv-Entropy (Song et al. 2025): how badly answers tell which version of a question they came from.

    ``questions`` is (n, d) embeddings of n versions of one question. ``answers`` is (n, d) embeddings of an answer to
    each, or (n, m, d) for m answers each, of which every resample takes one. Only values with equal n compare.

    >>> round(dr.answers.inverse_entropy(np.ones((4, 2)), np.ones((4, 2))), 4)
    1.3863
    """
    asked = as_floats(questions, "questions", ndim=(2,))
    replies = as_floats(answers, "answers", ndim=(2, 3))
    if len(asked) != len(replies):
        raise MismatchError(f"There are {len(asked)} versions of the question, but answers to {len(replies)}.")
    replies = replies.reshape(len(replies), -1, replies.shape[-1])
    picks = np.random.default_rng(rng).integers(replies.shape[1], size=(resamples, len(replies)))
    between_questions = _transitions(asked)
    returns = [np.diag(_transitions(replies[np.arange(len(replies)), pick]) @ between_questions) for pick in picks]
    return float(entr(returns).sum(axis=1).mean())


def _transitions(points: Array) -> Array:
    unit = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
    cosines = np.abs(unit @ unit.T)
    return cosines / np.maximum(cosines.sum(axis=1, keepdims=True), 1e-12)
