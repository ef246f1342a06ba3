"""One row of an answer log, checked and put in one form."""

import ast
import json
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from deadreckon._base.errors import AmbiguousError, InputError, MismatchError
from deadreckon.answers._grading import grade
from deadreckon.answers._text import sentences
from deadreckon.outputs import GRADES

Record = dict[str, Any]

OTHER_NAMES = {
    "question": "prompt",
    "messages": "prompt",
    "response": "answer",
    "completion": "answer",
    "contexts": "context",
    "label": "correct",
    "confidence": "stated_confidence",
}


def checked(row: Mapping[str, Any]) -> Record:
    """The row with its known keys checked and its empty ones dropped. Other keys stay as they are."""
    row = with_known_keys(row)
    record = {key: value.tolist() if hasattr(value, "tolist") else value for key, value in row.items()}
    # NaN, which data frames put in a gap, is the one value that differs from itself.
    record = {key: value for key, value in record.items() if value not in (None, [], {}) and value == value}
    if "answer" in row and not record.keys() & {
        "answer",
        "response",
        "completion",
        "token_logprobs",
        "option_logprobs",
    }:
        record["answer"] = ""  # The model gave none.
    if {"label", "gold"} <= record.keys() and "correct" not in record:
        raise AmbiguousError(
            "label could be the grade, or another form of gold. Give --label label, or --ignore label."
        )
    for other, name in OTHER_NAMES.items():
        if other in record and name not in record:
            record[name] = record.pop(other)
    for key, (convert, wanted) in FIELDS.items():
        if key not in record:
            continue
        if key not in ("answer", "prompt") and isinstance(record[key], str) and not record[key].strip():
            del record[key]
            continue
        try:
            record[key] = convert(record[key])
        except (TypeError, ValueError, KeyError, AttributeError, OverflowError):
            raise InputError(f"{key} is {repr(record[key])[:60]}, but must be {wanted}.") from None
    if "tokens" in record and len(record["tokens"]) != len(record.get("token_logprobs", record["tokens"])):
        raise MismatchError("tokens and token_logprobs differ in length. Give one log-probability a token.")
    for key in ("sentence_correct", "sentence_scores"):
        if key in record and len(record[key]) != (count := len(sentences(record.get("answer", "")))):
            raise MismatchError(f"{key} has {len(record[key])} entries, but dr.answers.sentences finds {count}.")
    return record


def with_known_keys(row: Mapping[str, Any]) -> Record:
    """The row with its known keys in lower case, and a table's cell of chat messages as a list."""
    record = {}
    for key, value in row.items():
        name = str(key).strip().lower()
        record[name if name in KNOWN_KEYS else key] = _listed(value) if name in LISTED_KEYS else value
    return record


def label_of(record: Record) -> float:
    """1 for a right answer, 0 for a wrong one and NaN if unknown. A given grade overrules the key."""
    if "correct" in record:
        return float(record["correct"])
    if "sentence_correct" in record:
        return float(all(record["sentence_correct"]))
    if "gold" in record and "answer" in record:
        return float(grade(record["answer"], record["gold"], prompt=record.get("prompt", "")))
    return math.nan


def text_in(value: Any) -> str:
    """Text, or chat messages, their parts or passages joined into one text."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | int | float):
        return str(value)
    if isinstance(value, list):
        return "\n\n".join(filter(None, map(text_in, value)))
    for key in ("content", "parts", "text", "page_content"):
        if key in value:
            return text_in(value[key] or "")
    if "type" in value or "role" in value:
        return ""  # An image, a sound or a tool call.
    raise TypeError


def _prompt(value: Any) -> str:
    """Instructions that every row shares would drown the question, so system messages are left out."""
    if isinstance(value, list):
        value = [
            turn for turn in value if not isinstance(turn, dict) or turn.get("role") not in ("system", "developer")
        ]
    return text_in(value)


def _listed(value: Any) -> Any:
    """A table's cell holds a list as JSON, or as pandas writes one."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if repr(items := ast.literal_eval(value)) == value:
            return items
    return value


def _texts(value: Any) -> list[str]:
    value = _listed(value)
    return [text_in(item) for item in (value if isinstance(value, list) else [value]) if item is not None]


def _named_texts(value: Any) -> dict[str, str]:
    named = _listed(value)
    pairs = named.items() if isinstance(named, dict) else enumerate(_texts(named))
    return {str(name): text_in(text) for name, text in pairs if text is not None}


def _number(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError
    return number


def _logprob(value: Any) -> float:
    if not (number := float(value)) <= 1e-3:
        raise ValueError
    return max(min(number, 0.0), -9999.0)


def _chance(value: Any) -> float:
    percent = isinstance(value, str) and value.strip().endswith("%")
    number = _number(value.strip()[:-1] if percent else value)
    if not 0 <= number <= 100:
        raise ValueError
    return number / 100 if percent or number > 1 else number


def _time(value: Any) -> str:
    if isinstance(value, int | float):
        return datetime.fromtimestamp(value, UTC).isoformat()
    return datetime.fromisoformat(str(value).strip()).isoformat()


def _flag(value: Any) -> bool:
    return bool(GRADES[str(value).strip().lower()])


def _score(value: Any) -> float:
    return float(_flag(value)) if str(value).strip().lower() in GRADES else _number(value)


def _each(convert: Callable[[Any], Any]) -> Callable[[Any], list[Any]]:
    def converted(value: Any) -> list[Any]:
        if not isinstance(items := _listed(value), list):
            raise TypeError
        return [convert(item) for item in items]

    return converted


def _by_name(convert: Callable[[Any], float]) -> Callable[[Any], dict[str, float]]:
    return lambda value: {str(name): convert(item) for name, item in _listed(value).items() if item is not None}


FIELDS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "prompt": (_prompt, "text or a list of chat messages"),
    "context": (text_in, "text or a list of passages"),
    "answer": (text_in, "text"),
    "tokens": (_each(str), "a list of texts"),
    "token_logprobs": (_each(_logprob), "a list of log-probabilities, none above 0"),
    "top_logprobs": (_each(_each(_logprob)), "a list of log-probabilities for each token"),
    "option_logprobs": (_by_name(_logprob), "an object of log-probabilities by option, none above 0"),
    "samples": (_texts, "a list of texts"),
    "other_answers": (_named_texts, "an object of texts by model"),
    "stated_confidence": (_chance, "a number from 0 to 1, or a percentage"),
    "p_true": (_chance, "a number from 0 to 1"),
    "judge": (_score, "a number, or true or false"),
    "signals": (_by_name(_number), "an object of numbers by name"),
    "time": (_time, "a time such as 2024-01-31T12:00:00Z, or Unix seconds"),
    "gold": (_texts, "a text or a list of texts"),
    "correct": (_flag, "1 or 0, or true or false"),
    "sentence_correct": (_each(_flag), "a list of 1 or 0 for each sentence"),
    "sentence_scores": (_each(_number), "a list of numbers, one for each sentence"),
}
"""How each key is read, and what a message says that it must be."""
LISTED_KEYS = frozenset(("messages", "choices"))
KNOWN_KEYS = frozenset((*FIELDS, *OTHER_NAMES, *LISTED_KEYS, "id", "group"))
