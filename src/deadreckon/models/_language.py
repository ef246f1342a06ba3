"""One interface to a language model, whether it is run here or behind an OpenAI-compatible URL."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Protocol

TOP_LOGPROBS = 5


def said_by_user(text: str) -> list[dict[str, str]]:
    return [{"role": "user", "content": text}]


@dataclass(frozen=True)
class Request:
    messages: Sequence[Mapping[str, str]]
    """Each with a ``role`` and its ``content``."""
    max_tokens: int
    count: int = 1
    temperature: float = 0.0
    logprobs: bool = False
    seed: int = 0

    def key(self, model: str) -> str:
        return hashlib.sha256(json.dumps([model, asdict(self)], sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Completion:
    text: str
    finish: str = "stop"
    """``length`` if it was cut off."""
    tokens: list[str] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    """Before any temperature, and with the end token's, where the model reports it. Empty if it gives none."""
    alternatives: list[dict[str, float]] = field(default_factory=list)
    """For each token, the log-probabilities of the top few."""


@dataclass(frozen=True)
class Refused:
    """The model could not take this one request, as when it is too long. Others may still succeed."""

    reason: str


Reply = list[Completion] | Refused


class LanguageModel(Protocol):
    name: str

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Each request's position and reply, as soon as it is ready. A reply may hold fewer than ``count``."""
