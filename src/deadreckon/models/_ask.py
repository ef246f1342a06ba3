"""From a file of questions to a log of answers."""

import hashlib
import json
import warnings
from collections.abc import Container, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, count
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from deadreckon import answers
from deadreckon._base.errors import (
    AmbiguousError,
    InputError,
    MissingError,
    OptionError,
    OverwriteError,
    listing,
    naming,
)
from deadreckon.answers import Record
from deadreckon.io import PathLike, read, refuse_overwrite, rows_in, write_records
from deadreckon.models._language import Completion, Refused, Request
from deadreckon.models._open_language import language_model
from deadreckon.models._runner import Runner
from deadreckon.outputs import Outputs

SELF_CHECK = "{question}\n\nProposed answer: {answer}\n\nIs the proposed answer true or false? Reply with one word."
ABOUT_ANOTHER_ANSWER = (
    *("answer", "correct", "tokens", "token_logprobs", "top_logprobs", "option_logprobs", "samples", "signals"),
    *("stated_confidence", "p_true", "judge", "sentence_correct", "sentence_scores", "finish"),
)
"""Keys of a question's row that would be untrue of the new answer."""


@dataclass(frozen=True)
class Asking:
    """All that decides a question's row in the log."""

    model: str
    url: str | None
    system: str | None
    samples: int
    temperature: float
    max_tokens: int
    p_true: bool
    seed: int

    def mark(self, question: "Question") -> str:
        about = [asdict(self), question.messages, question.record["id"]]
        return hashlib.sha256(json.dumps(about, default=str).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Question:
    record: Record
    messages: list[dict[str, Any]]


def ask(
    model: str,
    questions: PathLike,
    *,
    out: PathLike,
    url: str | None = None,
    key_env: str | None = None,
    system: str | None = None,
    samples: int = 0,
    temperature: float = 1.0,
    max_tokens: int = 256,
    p_true: bool = False,
    at_once: int = 8,
    device: str | None = None,
    seed: int = 0,
) -> Outputs:
    """Put each question to a language model, and write a log of its greedy answers with their token probabilities.

    The same call resumes an interrupted run, or adds the answers to new questions, and repeats no request.

    Args:
        model: a hub name or a folder, or with ``url`` the server's name for the model.
        questions: a table with ``prompt`` or ``messages``, and optionally ``context``. Other columns are kept.
        url: of an OpenAI-compatible server, such as ``http://127.0.0.1:8080/v1``.
        key_env: the environment variable that holds the key. ``OPENAI_API_KEY`` is the default for OpenAI alone.
        system: an instruction to put before every question.
        samples, temperature: how many more answers to draw for each question, and how.
        p_true: whether to ask the model, in one more request, if its answer is true.
        at_once: the batch size, or the most requests in flight.
    """
    out = Path(out).expanduser()
    refuse_overwrite(out, [questions])
    if not out.name.endswith((".jsonl", ".jsonl.gz")):
        raise OptionError(f"{out}: the log's name must end in .jsonl.")
    if samples < 0 or max_tokens < 1 or at_once < 1 or not temperature > 0:
        raise OptionError("samples must be at least 0, max_tokens and at_once at least 1, and temperature above 0.")
    opened = language_model(model, url=url, key_env=key_env, at_once=at_once, device=device)
    asking = Asking(
        model if isinstance(model, str) else opened.name, url, system, samples, temperature, max_tokens, p_true, seed
    )
    asked = {asking.mark(question): question for question in read_questions(questions, system)}
    rows = _already_in(out, asked)
    out.parent.mkdir(parents=True, exist_ok=True)
    journal = out.with_name(f".{out.name}.replies")
    runner = Runner(opened, journal)
    waiting = [mark for mark in asked if mark not in rows]
    refused = {}
    for mark, row in zip(waiting, _answered([asked[mark] for mark in waiting], asking, runner), strict=True):
        if isinstance(row, Refused):
            refused[asked[mark].record["id"]] = row.reason
        else:
            rows[mark] = row | {"asked": mark}
    if refused:
        message = f"The model refused {len(refused):,} questions ({listing(refused)}): {next(iter(refused.values()))}"
        if not rows:
            raise InputError(message)
        warnings.warn(message, stacklevel=2)
    write_records((rows[mark] for mark in asked if mark in rows), out)
    if not refused:
        journal.unlink(missing_ok=True)
    if not any(row.get("token_logprobs") for row in rows.values()):
        advice = "" if samples else " The log has no signal of its own: ask again with --samples 5."
        warnings.warn(f"The model gave no log-probabilities.{advice}", stacklevel=2)
    return read(out, task="answers")


def read_questions(path: PathLike, system: str | None = None) -> list[Question]:
    found: dict[str, Question] = {}
    with naming(path):
        for place, row in rows_in(Path(path).expanduser()):
            with naming(place):
                row = answers.with_known_keys(row)
                record = _question_in(row)
                if "id" not in record:
                    record = {"id": _id_from_content(record, found)} | record
                if str(record["id"]) in found:
                    raise InputError(f"the id {str(record['id'])[:60]!r} is there twice. Give each question its own.")
                found[str(record["id"])] = Question(record, _messages(row, record, system))
        if not found:
            raise MissingError("there are no questions.")
    return list(found.values())


def _question_in(row: Record) -> Record:
    record = answers.checked({key: value for key, value in row.items() if key != "label"})
    if not record.get("prompt", "").strip():
        raise MissingError(f"there is no prompt among {listing(row)}. Name it prompt, question or messages.")
    if record.get("answer") and not record.keys() & {"gold", "model", *ABOUT_ANOTHER_ANSWER[1:]}:
        raise AmbiguousError("answer would be replaced by the model's. If it is the right answer, name it gold.")
    if isinstance(choices := record.pop("choices", None), list):
        lettered = [f"{letter}. {choice}" for letter, choice in zip(ascii_uppercase, choices, strict=False)]
        record["prompt"] = "\n".join([record["prompt"], *lettered])
    elif choices is not None:
        raise InputError("choices must be a list of the options' texts.")
    return {key: value for key, value in record.items() if key not in ABOUT_ANOTHER_ANSWER}


def _id_from_content(record: Record, taken: Container[str]) -> str:
    """It stays the same when other questions are added, so two logs can be compared. A repeat is numbered."""
    content = json.dumps([record["prompt"], record.get("context")])
    first = "q" + hashlib.sha256(content.encode()).hexdigest()[:12]
    candidates = chain([first], (f"{first}-{number}" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)


def _messages(row: dict[str, Any], record: Record, system: str | None) -> list[dict[str, Any]]:
    chat = row.get("messages") or row.get("prompt")
    if not isinstance(chat, list) or not all(isinstance(turn, dict) and "role" in turn for turn in chat):
        chat = [{"role": "user", "content": record["prompt"]}]
    if "context" in record:
        chat = [*chat[:-1], chat[-1] | {"content": f"{record['context']}\n\n{answers.text_in(chat[-1])}"}]
    return [{"role": "system", "content": system}, *chat] if system else chat


def _already_in(out: Path, asked: dict[str, Question]) -> dict[str, Record]:
    """The rows of an earlier run, with any grades that were added to them. A log that holds others is not replaced."""
    if not out.exists():
        return {}
    with naming(out):
        rows = {str(row.get("asked")): row for _, row in rows_in(out)}
        if rows.keys() - asked.keys():
            raise OverwriteError("it holds answers to other questions, or from other settings. Choose another --out.")
    return {mark: row | _key_of(asked[mark]) for mark, row in rows.items()}


def _key_of(question: Question) -> Record:
    return {"gold": question.record["gold"]} if "gold" in question.record else {}


def _answered(questions: Sequence[Question], asking: Asking, runner: Runner) -> list[Record | Refused]:
    requests = [Request(question.messages, asking.max_tokens, logprobs=True) for question in questions]
    rows: list[Record | Refused] = [
        reply if isinstance(reply, Refused) else question.record | _fields(reply[0]) | {"model": asking.model}
        for question, reply in zip(questions, runner.run(requests, "Answering"), strict=True)
    ]
    answered = {at: row for at, row in enumerate(rows) if not isinstance(row, Refused)}
    if asking.samples:
        requests = [_sampling(questions[at], asking) for at in answered]
        for at, reply in zip(answered, runner.run(requests, "Sampling"), strict=True):
            if isinstance(reply, Refused):
                rows[at] = reply
            else:
                answered[at]["samples"] = [completion.text for completion in reply]
    checkable = {at: row for at, row in answered.items() if asking.p_true and row["token_logprobs"]}
    requests = [_self_check(questions[at], row["answer"]) for at, row in checkable.items()]
    for row, reply in zip(checkable.values(), runner.run(requests, "Checking"), strict=True):
        if not isinstance(reply, Refused) and reply[0].alternatives:
            row["p_true"] = answers.p_true(reply[0].alternatives[0])
    return rows


def _sampling(question: Question, asking: Asking) -> Request:
    seed = int(asking.mark(question), 16) % 2**30
    return Request(question.messages, asking.max_tokens, asking.samples, asking.temperature, seed=seed)


def _self_check(question: Question, answer: str) -> Request:
    asked = answers.text_in([turn for turn in question.messages if turn["role"] != "system"])
    return Request([{"role": "user", "content": SELF_CHECK.format(question=asked, answer=answer)}], 1, logprobs=True)


def _fields(completion: Completion) -> Record:
    return {
        "answer": completion.text,
        "finish": completion.finish,
        "tokens": completion.tokens,
        "token_logprobs": completion.logprobs,
        "top_logprobs": [sorted(step.values(), reverse=True) for step in completion.alternatives if step],
    } | _options(completion)


def _options(completion: Completion) -> Record:
    """Where the answer is an option's letter, the other letters that the model weighed in its place."""
    if chosen := answers.as_option(completion.text):
        for token, others in zip(completion.tokens, completion.alternatives, strict=False):
            letters = {other: value for other, value in others.items() if answers.as_option(other)}
            if answers.as_option(token) == chosen and len(letters) > 1:
                return {"option_logprobs": letters}
    return {}
