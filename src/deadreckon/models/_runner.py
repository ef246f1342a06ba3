"""Requests to a language model, with every reply kept on disk as it comes, so that none is paid for twice."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from deadreckon._base import progress
from deadreckon._base.errors import RemoteError
from deadreckon.models._language import Completion, LanguageModel, Refused, Reply, Request, said_by_user


class Runner:
    """``journal`` is a file of the replies so far. Delete it once the results are saved."""

    def __init__(self, model: LanguageModel, journal: Path | None = None) -> None:
        self.model = model
        self.journal = journal
        self._replies: dict[str, list[Completion]] = {}
        if journal is not None and journal.exists():
            self._load(journal)

    def run(self, requests: Sequence[Request], doing: str = "Asking") -> list[Reply]:
        """A reply for each request. A server that gives fewer than ``count`` is asked again for the rest."""
        replies = self._once(requests, doing)
        while True:
            short = {}
            for at, (request, reply) in enumerate(zip(requests, replies, strict=True)):
                if isinstance(reply, list) and len(reply) < request.count:
                    # With the same seed, the same text would come back.
                    short[at] = (
                        reply,
                        replace(request, count=request.count - len(reply), seed=request.seed + len(reply)),
                    )
            if not short:
                return replies
            more = self._once([request for _, request in short.values()], doing)
            for (at, (before, _)), reply in zip(short.items(), more, strict=True):
                replies[at] = reply if isinstance(reply, Refused) else before + reply

    def completions(self, requests: Sequence[Request], doing: str = "Asking") -> list[list[Completion]]:
        """For callers that need every reply: a refusal is an error."""
        replies = self.run(requests, doing)
        for reply in replies:
            if isinstance(reply, Refused):
                raise RemoteError(f"{self.model.name} refused a request: {reply.reason}")
        return [reply for reply in replies if isinstance(reply, list)]

    def texts(self, prompts: Sequence[str], max_tokens: int, doing: str = "Asking") -> list[str]:
        """The greedy answer to each prompt."""
        requests = [Request(said_by_user(prompt), max_tokens) for prompt in prompts]
        return [reply[0].text for reply in self.completions(requests, doing)]

    def _once(self, requests: Sequence[Request], doing: str) -> list[Reply]:
        keys = [request.key(self.model.name) for request in requests]
        new = {key: request for key, request in zip(keys, requests, strict=True) if key not in self._replies}
        new_keys = list(new)
        refused = {}
        for at, reply in progress.track(self.model.complete(list(new.values())), doing, len(new)):
            if isinstance(reply, Refused):
                refused[new_keys[at]] = reply
            else:
                self._keep(new_keys[at], reply)
        return [refused.get(key) or self._replies[key] for key in keys]

    def _keep(self, key: str, completions: list[Completion]) -> None:
        self._replies[key] = completions
        if self.journal is not None:
            with self.journal.open("a", encoding="utf-8") as file:
                file.write(json.dumps([key, [asdict(completion) for completion in completions]]) + "\n")

    def _load(self, journal: Path) -> None:
        """A kill can cut the last line short, and it is dropped."""
        with journal.open("r+b") as file:
            whole = 0
            for line in file:
                if line.endswith(b"\n"):
                    key, completions = json.loads(line)
                    self._replies[key] = [Completion(**fields) for fields in completions]
                    whole += len(line)
            file.truncate(whole)
