"""Signals from a model's own probabilities: of the tokens that it wrote, and of the options that it had."""

import math
from collections.abc import Mapping, Sequence

from deadreckon.answers._text import as_option, final_answer, folded

LOWEST = -100.0
"""Servers write -9999 for a token outside their top few."""


def token_signals(logprobs: Sequence[float], alternatives: Sequence[Sequence[float]] = ()) -> dict[str, float]:
    """The sum, mean, lowest and first of the answer's log-probabilities.

    ``alternatives`` holds, for each token, the log-probabilities of the top few. They add the mean entropy and the mean
    gap between the best two, and the entropy of the first token, which Snel and Oh (2025) found to betray most.

    >>> round(dr.answers.token_signals(np.log([0.5, 0.8, 0.9]))["logprob_mean"], 5)
    -0.34055
    """
    values = [max(float(value), LOWEST) for value in logprobs]
    if not values:
        return {}
    signals = {
        "logprob_sum": sum(values),
        "logprob_mean": sum(values) / len(values),
        "logprob_min": min(values),
        "logprob_first": values[0],
    }
    if steps := [sorted(step, reverse=True) for step in alternatives if len(step) > 1]:
        entropies = [entropy(normalised(step)) for step in steps]
        signals["token_entropy"] = sum(entropies) / len(steps)
        signals["first_token_entropy"] = entropies[0]
        signals["token_margin"] = sum(math.exp(step[0]) - math.exp(step[1]) for step in steps) / len(steps)
    return signals


def option_signals(logprobs: Mapping[str, float], answer: str = "") -> dict[str, float]:
    """The probability of the given option, or else of the top one, the gap between the best two, and the entropy.

    Probabilities are normalised over the options, and spellings such as "A" and " A" are added up.

    >>> round(dr.answers.option_signals({"A": np.log(0.6), "B": np.log(0.2), "C": np.log(0.1)})["option_margin"], 4)
    0.4444
    """
    if len(shares := _shares(logprobs)) < 2:
        return {}
    best, second = sorted(shares.values(), reverse=True)[:2]
    return {
        "option_probability": shares.get(_option_key(final_answer(answer)), best),
        "option_margin": best - second,
        "option_entropy": entropy(list(shares.values())),
    }


def p_true(logprobs: Mapping[str, float]) -> float | None:
    """P(True) of Kadavath et al. (2022), from the next tokens after a model is asked whether its answer is right.

    It is the probability of "true" or "yes" among those and "false" or "no", and None if none of them is listed.

    >>> round(dr.answers.p_true({"True": np.log(0.3), " true": np.log(0.3), "False": np.log(0.2), "I": -3.0}), 2)
    0.75
    """
    shares = _shares(logprobs)
    true, false = (sum(shares.get(word, 0.0) for word in pair) for pair in (("true", "yes"), ("false", "no")))
    return true / (true + false) if true + false else None


def _shares(logprobs: Mapping[str, float]) -> dict[str, float]:
    shares: dict[str, float] = {}
    for name, share in zip(logprobs, normalised(list(logprobs.values())), strict=True):
        shares[_option_key(name)] = shares.get(_option_key(name), 0.0) + share
    return shares


def _option_key(text: str) -> str:
    return as_option(text) or folded(text).strip(" .\n")


def normalised(logprobs: Sequence[float]) -> list[float]:
    top = max([*logprobs, -1e300])
    weights = [math.exp(max(value - top, LOWEST)) for value in logprobs]
    total = sum(weights)
    return [weight / total for weight in weights]


def entropy(shares: Sequence[float]) -> float:
    return max(0.0, -sum(share * math.log(share) for share in shares if share > 0))
