"""A language model behind an OpenAI-compatible URL."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from deadreckon._base.errors import OptionError, RemoteError, import_extra
from deadreckon.models._language import TOP_LOGPROBS, Completion, Refused, Reply, Request

RETRIES = 6
"""The client waits as long as a 429's Retry-After asks, and otherwise backs off exponentially."""
OPTIONAL = ("logprobs", "temperature", "seed", "max_tokens")
"""Parameters that some servers refuse. The request is then sent again without them."""


class ServedModel:
    def __init__(self, name: str, url: str, key_env: str | None, at_once: int) -> None:
        self.name = name
        self.at_once = at_once
        self._openai = import_extra("openai", "openai")
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise OptionError("--url must look like http://127.0.0.1:8080/v1.")
        if key_env is not None and not os.environ.get(key_env):
            # The name is not repeated, in case it is the key itself.
            raise OptionError(
                "--key-env must name an environment variable that holds the key, and this one is not set."
            )
        # OpenAI's key goes to no other server unless the user says so.
        key_env = key_env or ("OPENAI_API_KEY" if address.hostname == "api.openai.com" else None)
        self._key = os.environ.get(key_env, "").strip() if key_env else ""
        self._host = address.hostname
        self._client = self._openai.OpenAI(base_url=url, api_key=self._key or "none", max_retries=RETRIES)
        self._refused: set[str] = set()

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """After an error or Ctrl-C nothing more is sent, but replies that are on their way are still given."""
        waiting = iter(enumerate(requests))
        failure: BaseException | None = None
        with ThreadPoolExecutor(self.at_once) as pool:
            flying: dict[Any, int] = {}
            while True:
                room = 0 if failure else self.at_once - len(flying)
                flying |= {pool.submit(self._reply, request): at for at, request in islice(waiting, room)}
                if not flying:
                    break
                try:
                    done = wait(flying, return_when=FIRST_COMPLETED).done
                except (KeyboardInterrupt, SystemExit) as stop:
                    if failure:
                        raise
                    failure = stop
                    continue
                for future in done:
                    at = flying.pop(future)
                    if future.exception() is None:
                        yield at, future.result()
                    else:
                        failure = failure or future.exception()
        if failure:
            raise failure

    def _reply(self, request: Request) -> Reply:
        options = self._options(request)
        try:
            response = self._client.chat.completions.create(model=self.name, messages=request.messages, **options)
        except (self._openai.BadRequestError, self._openai.UnprocessableEntityError) as error:
            if (name := _blamed(error, options)) is None:
                return Refused(self._without_key(error))
            if name not in self._refused and name in ("logprobs", "temperature"):
                warnings.warn(f"{self._host} refuses {name}, so it is left out.", stacklevel=2)
            self._refused.add(name)
            return self._reply(request)
        except self._openai.AuthenticationError:
            raise RemoteError(
                f"{self._host} refused the key. Name the variable that holds it with --key-env."
            ) from None
        except self._openai.OpenAIError as error:
            raise RemoteError(
                f"{self._host} did not answer: {self._without_key(error)} Check --url, which usually ends in /v1, and "
                "the model's name. The same command resumes."
            ) from None
        if not getattr(response, "choices", None):
            return Refused("the server's reply has no choices.")
        return [_completion(choice) for choice in response.choices[: request.count]]

    def _options(self, request: Request) -> dict[str, Any]:
        options: dict[str, Any] = {"temperature": request.temperature, "seed": request.seed}
        options["max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"] = request.max_tokens
        if request.count > 1:
            options["n"] = request.count
        if request.logprobs and "logprobs" not in self._refused:
            options |= {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        return {name: value for name, value in options.items() if name not in self._refused}

    def _without_key(self, error: Exception) -> str:
        return (str(error).replace(self._key, "[key]") if self._key else str(error))[:300]


def _blamed(error: Any, options: dict[str, Any]) -> str | None:
    """The parameter that an error is about. One about the prompt's length may mention max_tokens too."""
    text = f"{error.param} {error.message}"
    if re.search(r"context (length|size|window)|too long", text, re.IGNORECASE):
        return None
    for name in OPTIONAL:
        word = "max_completion_tokens" if name == "max_tokens" else name
        if name in options and word in text:
            return name
    # Servers have many names for n. llama-server, for one, refuses more choices than it has slots.
    return "n" if "n" in options else None


def _completion(choice: Any) -> Completion:
    steps = getattr(choice.logprobs, "content", None) or []
    if any(step.logprob is None for step in steps):
        steps = []
    return Completion(
        text=choice.message.content or choice.message.refusal or "",
        finish=choice.finish_reason or "stop",
        tokens=[step.token for step in steps],
        logprobs=[step.logprob for step in steps],
        alternatives=[
            {other.token: other.logprob for other in reversed(step.top_logprobs or ()) if other.logprob is not None}
            for step in steps
        ],
    )
