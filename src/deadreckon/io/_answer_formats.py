"""The logs that other tools write of a language model's answers, as rows with this project's keys."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from deadreckon.answers import Record, text_in

INSPECT_GRADES = {"C": 1, "I": 0, "P": 0, "N": 0, 1: 1, 0: 0}
"""A partly right answer is not right."""
HARNESS_METRICS = ("acc", "exact_match", "em", "acc_norm")


def from_response(body: Mapping[str, Any]) -> Record:
    """An OpenAI chat, legacy or Responses body. The first choice is the answer, and any others are samples."""
    if "choices" not in body:
        parts = [part for item in body["output"] for part in item.get("content") or ()]
        parts = [part for part in parts if part.get("type") in ("output_text", "refusal")]
        found = _tokens({"content": [token for part in parts for token in part.get("logprobs") or ()]})
        found["answer"] = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    else:
        first, *others = sorted(body["choices"], key=lambda choice: choice.get("index", 0))
        found = _tokens(first.get("logprobs") or {})
        found |= {"answer": _said(first), "samples": list(map(_said, others)), "finish": first.get("finish_reason")}
    created = body.get("created") or body.get("created_at")
    return found | {"id": body.get("id"), "model": body.get("model"), "time": created}


def _said(choice: Mapping[str, Any]) -> str:
    message = choice.get("message") or {}
    return text_in(message.get("content") or message.get("refusal") or choice.get("text") or "")


def _tokens(logprobs: Mapping[str, Any]) -> Record:
    if "token_logprobs" in logprobs:
        tops = [list((top or {}).values()) for top in logprobs.get("top_logprobs") or ()]
        return {"tokens": logprobs.get("tokens"), "token_logprobs": logprobs["token_logprobs"], "top_logprobs": tops}
    steps = logprobs.get("content") or []
    tops = [[other["logprob"] for other in step.get("top_logprobs") or ()] for step in steps]
    return {
        "tokens": [step["token"] for step in steps],
        "token_logprobs": [step["logprob"] for step in steps],
        "top_logprobs": tops if any(tops) else None,
    }


def from_request(line: Mapping[str, Any]) -> Record:
    """The prompt of a request, with any keys of our own that stand beside it."""
    body = line.get("body") or line.get("request") or {}
    own = {key: value for key, value in line.items() if key not in ("body", "request", "response", "method", "url")}
    prompt = body.get("messages") or body.get("input") or body.get("prompt")
    return own | ({"prompt": prompt} if prompt else {})


def is_response(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    choices = value.get("choices")
    return value.get("object") == "response" or (isinstance(choices, list) and any(map(_is_choice, choices)))


def _is_choice(choice: Any) -> bool:
    return isinstance(choice, dict) and bool(choice.keys() & {"message", "finish_reason", "logprobs"})


def from_harness(line: Mapping[str, Any]) -> Record:
    """One line of lm-evaluation-harness's ``--log_samples``, which writes its responses as text."""
    arguments = line["arguments"]
    requests = [list(request.values()) for request in arguments.values()] if isinstance(arguments, dict) else arguments
    record: Record = {"id": line["doc_id"], "prompt": requests[0][0]}
    if isinstance(requests[0][1], str):
        # With one continuation for all options, as in Winogrande, the options are in the prompts.
        part = 1 if len({request[1] for request in requests}) == len(requests) else 0
        scored = zip(requests, line["filtered_resps"], strict=True)
        options = {request[part].strip(): float(response[0]) for request, response in scored}
        record["answer"] = max(options, key=options.__getitem__)
        record |= {"option_logprobs": options} if len(options) > 1 else {"token_logprobs": list(options.values())}
    else:
        record["answer"], *record["samples"] = line["resps"][0]
    grades = [line[name] for name in HARNESS_METRICS if name in line]
    return record | ({"correct": grades[0]} if grades else {"gold": line.get("target")})


def from_inspect(log: Mapping[str, Any]) -> Iterator[Record | None]:
    """An Inspect log. A sample's first epoch is the answer and its others are samples. None stands for a failed one."""
    epochs: dict[str, list[Mapping[str, Any]]] = {}
    for sample in sorted(log.get("samples") or (), key=lambda sample: sample.get("epoch", 1)):
        answered = not sample.get("error") and (sample.get("output") or {}).get("choices")
        epochs.setdefault(str(sample["id"]), []).extend([sample] if answered else [])
    for name, samples in epochs.items():
        if not samples:
            yield None
            continue
        first = samples[0]
        texts = [_attached(_said(sample["output"]["choices"][0]), sample) for sample in samples]
        record: Record = {key: value for key, value in (first.get("metadata") or {}).items() if isinstance(value, str)}
        record |= _tokens(first["output"]["choices"][0].get("logprobs") or {})
        record |= {"id": name, "prompt": _attached(first["input"], first), "answer": texts[0], "samples": texts[1:]}
        values = [score["value"] for score in (first.get("scores") or {}).values()]
        grades = [
            INSPECT_GRADES[value]
            for value in values
            if isinstance(value, str | int | float) and value in INSPECT_GRADES
        ]
        yield record | ({"correct": grades[0]} if grades else {"gold": first.get("target")})


def _attached(value: Any, sample: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [
            turn | {"content": _attached(turn.get("content"), sample)} if "role" in turn else turn for turn in value
        ]
    if isinstance(value, str) and value.startswith("attachment://"):
        return sample["attachments"][value.removeprefix("attachment://")]
    return value


def spans_in(line: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The spans of an OTLP export, or the line itself."""
    if "resourceSpans" not in line:
        return [line]
    scopes = [scope for resource in line["resourceSpans"] for scope in resource.get("scopeSpans", ())]
    return [span for scope in scopes for span in scope.get("spans", ())]


def from_span(span: Mapping[str, Any]) -> Record | None:
    """An OpenTelemetry GenAI span, or None if it holds no answer. An evaluation's score is a judge's, never a label."""
    fields = _attributes(span)
    for event in span.get("events") or ():
        fields = _attributes(event) | fields
    if outputs := _parsed(fields.get("gen_ai.output.messages")):
        answer, *samples = map(_spoken, outputs)
    elif older := fields.get("gen_ai.completion") or fields.get("gen_ai.completion.0.content"):
        answer = _parsed(older)
        samples = []
    else:
        return None
    prompt = _parsed(fields.get("gen_ai.input.messages") or fields.get("gen_ai.prompt"))
    if prompt is None:
        prompt = []
        turn = 0
        while f"gen_ai.prompt.{turn}.content" in fields:
            prompt.append({key: fields.get(f"gen_ai.prompt.{turn}.{key}") for key in ("role", "content")})
            turn += 1
    documents = _parsed(fields.get("gen_ai.retrieval.documents")) or []
    return {key: value for key, value in fields.items() if not key.startswith("gen_ai.")} | {
        "id": fields.get("gen_ai.response.id") or span.get("spanId") or (span.get("context") or {}).get("span_id"),
        "prompt": prompt,
        "answer": answer,
        "samples": samples,
        "context": [document for document in documents if isinstance(document, str) or "content" in document],
        "judge": fields.get("gen_ai.evaluation.score.value"),
        "model": fields.get("gen_ai.response.model") or fields.get("gen_ai.request.model"),
        "time": span.get("start_time") or int(span.get("startTimeUnixNano", 0)) / 1e9 or None,
    }


def _spoken(message: Mapping[str, Any]) -> str:
    """Without reasoning and tool calls."""
    return text_in([part for part in message["parts"] if part.get("type") == "text"] if "parts" in message else message)


def _attributes(holder: Mapping[str, Any]) -> dict[str, Any]:
    found = holder.get("attributes") or {}
    return found if isinstance(found, dict) else {pair["key"]: _unwrapped(pair.get("value", {})) for pair in found}


def _unwrapped(value: Mapping[str, Any]) -> Any:
    """OTLP's ``AnyValue`` as a plain value."""
    if "arrayValue" in value:
        return [_unwrapped(item) for item in value["arrayValue"].get("values", ())]
    if "kvlistValue" in value:
        return _attributes({"attributes": value["kvlistValue"].get("values", [])})
    return next(iter(value.values()), None)


def _parsed(value: Any) -> Any:
    """Where an exporter cannot nest, it writes messages as JSON in a string."""
    return json.loads(value) if isinstance(value, str) and re.match(r"\s*\[\s*[{\]]", value) else value
