"""Every signal that a row allows, and how each enters the combination."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.answers._consistency import agreement, semantic_entropy, wording
from deadreckon.answers._probabilities import option_signals, token_signals
from deadreckon.answers._records import Record, checked
from deadreckon.answers._support import sentence_support, support_signals
from deadreckon.answers._text import words

EPSILON = 1e-12


def _from_logprob(values: Array) -> Array:
    """Chat models put most answers very near probability 1, and this scale keeps those apart."""
    return -np.log(EPSILON - np.minimum(values, 0))


def _from_chance(values: Array) -> Array:
    return _from_logprob(np.log(np.maximum(values, EPSILON)))


def _from_entropy(values: Array) -> Array:
    return _from_logprob(-values)


def _from_count(values: Array) -> Array:
    return -np.log1p(values)


@dataclass(frozen=True)
class Signal:
    source: str
    """The key of the log that it needs."""
    trust: Callable[[Array], Array] = np.positive
    """Its values on a scale where higher means likelier to be right."""
    reads_answer: bool = False


SIGNALS = {
    "logprob_sum": Signal("token_logprobs", _from_logprob),
    "logprob_mean": Signal("token_logprobs", _from_logprob),
    "logprob_min": Signal("token_logprobs", _from_logprob),
    "logprob_first": Signal("token_logprobs", _from_logprob),
    "token_entropy": Signal("top_logprobs", _from_entropy),
    "first_token_entropy": Signal("top_logprobs", _from_entropy),
    "token_margin": Signal("top_logprobs"),
    "option_probability": Signal("option_logprobs", _from_chance),
    "option_margin": Signal("option_logprobs"),
    "option_entropy": Signal("option_logprobs", _from_entropy),
    "sample_agreement": Signal("samples", reads_answer=True),
    "sample_wording": Signal("samples", reads_answer=True),
    "semantic_entropy": Signal("samples", np.negative),
    "model_agreement": Signal("other_answers", reads_answer=True),
    "model_wording": Signal("other_answers", reads_answer=True),
    "support_words": Signal("context", reads_answer=True),
    "support_bigrams": Signal("context", reads_answer=True),
    "support_worst_sentence": Signal("context", reads_answer=True),
    "unsupported_words": Signal("context", _from_count, reads_answer=True),
    "unsupported_numbers": Signal("context", _from_count, reads_answer=True),
    "stated_confidence": Signal("stated_confidence"),
    "p_true": Signal("p_true"),
    "judge": Signal("judge"),
}
OWN = "signal:"
"""The prefix of a signal that the user computed."""
LENGTHS = {f"{key}_words": key for key in ("prompt", "context", "answer")}
"""Shift tests compare these. They never enter the chance of being right, since length rarely survives a shift."""


def signals(row: Mapping[str, Any]) -> dict[str, float]:
    """Every signal that one row of an answer log allows.

    >>> dr.answers.signals({"answer": "Paris", "samples": ["Paris", "Lyon"], "judge": 0.9})["sample_agreement"]
    0.5
    """
    return signals_of(checked(row))


def signals_of(record: Record) -> dict[str, float]:
    answer = record.get("answer")
    prompt = record.get("prompt", "")
    found = token_signals(record.get("token_logprobs", ()), record.get("top_logprobs", ()))
    found |= option_signals(record.get("option_logprobs", {}), answer or "")
    if samples := record.get("samples"):
        found["semantic_entropy"] = semantic_entropy(samples, prompt)
    if answer is not None:
        if samples:
            found["sample_agreement"] = agreement(answer, samples, prompt)
            found["sample_wording"] = wording(answer, samples)
        if others := list(record.get("other_answers", {}).values()):
            found["model_agreement"] = agreement(answer, others, prompt)
            found["model_wording"] = wording(answer, others)
        if "context" in record:
            found |= support_signals(answer, record["context"])
    found |= {name: record[name] for name in ("stated_confidence", "p_true", "judge") if name in record}
    return found | {OWN + name: value for name, value in record.get("signals", {}).items()}


def lengths_of(record: Record) -> dict[str, float]:
    """In words. A text of symbols alone counts as one, so that only an empty text has none."""
    texts = {name: record[key] for name, key in LENGTHS.items() if key in record}
    return {name: max(len(words(text)), 1) if text.strip() else 0 for name, text in texts.items()}


def columns_for(keys: Collection[str]) -> tuple[str, ...]:
    """The signals and lengths of a log that has these keys, the user's own signals among them."""
    names = [name for name, signal in SIGNALS.items() if signal.source in keys]
    names = [name for name in names if "answer" in keys or not SIGNALS[name].reads_answer]
    own = sorted(key for key in keys if key.startswith(OWN))
    return (*names, *own, *(name for name, key in LENGTHS.items() if key in keys))


def is_signal(name: str) -> bool:
    return name in SIGNALS or name.startswith(OWN)


def has_direction(name: str) -> bool:
    """Whether it is known which way a signal points. A judge may score faults, and so may the user's own signal."""
    return name in SIGNALS and name != "judge"


def trust(name: str, values: Array) -> Array:
    """A signal on its scale for the combination."""
    return SIGNALS[name].trust(values) if name in SIGNALS else values


def sentence_scores(record: Record) -> list[float] | None:
    """How well each sentence is supported: as the row states, or by its context, or else by its samples."""
    answer = record.get("answer", "")
    if "sentence_scores" in record:
        return record["sentence_scores"]
    if "context" in record:
        return sentence_support(answer, record["context"])
    if samples := record.get("samples"):
        each = zip(*(sentence_support(answer, sample) for sample in samples), strict=True)
        return [math.fsum(shares) / len(samples) for shares in each]
    return None
