import json

import numpy as np
import pytest
from refusals import refused

import deadreckon as dr

STEPS = [
    {
        "token": "Par",
        "logprob": -0.5,
        "top_logprobs": [{"token": "Par", "logprob": -0.5}, {"token": "L", "logprob": -2}],
    }
]
CHOICES = [
    {"index": 1, "message": {"content": "Lyon"}, "logprobs": None, "finish_reason": "stop"},
    {"index": 0, "message": {"content": "Paris"}, "logprobs": {"content": STEPS}, "finish_reason": "stop"},
]
CHAT = {"id": "c1", "object": "chat.completion", "created": 1_700_000_000, "model": "m", "choices": CHOICES}
ASKED = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Capital?"}]},
]


def saved(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def records(path, **options):
    return list(dr.answers.records_of(dr.read(path, **options)))


def has(record, **wanted):
    return {key: record.get(key) for key in wanted} == wanted


def test_openai_bodies(tmp_path):
    legacy = {"choices": [{"text": "Paris", "logprobs": {"tokens": ["Par"], "token_logprobs": [-0.5]}}]}
    content = [{"type": "output_text", "text": "Paris", "logprobs": STEPS}]
    responses = {"object": "response", "output": [{"type": "reasoning"}, {"type": "message", "content": content}]}
    pair = {"request": {"messages": ASKED}, "response": CHAT, "gold": "paris"}
    found = records(saved(tmp_path / "log.jsonl", CHAT, legacy, responses, pair))
    assert [has(record, answer="Paris", token_logprobs=[-0.5]) for record in found] == [True] * 4
    assert has(found[3], prompt="Capital?", samples=["Lyon"], top_logprobs=[[-0.5, -2]], correct=1)


def test_a_batch_is_joined_by_custom_id_and_its_gaps_are_counted(tmp_path):
    requests = [{"custom_id": name, "body": {"messages": [{"role": "user", "content": name}]}} for name in "abcd"]
    saved(tmp_path / "requests.jsonl", *requests, {"custom_id": "a", "correct": 0})
    done = [{"custom_id": name, "response": {"status_code": 200, "body": CHAT}, "error": None} for name in "ca"]
    saved(tmp_path / "output.jsonl", *done, {"custom_id": "b", "response": {"status_code": 500, "body": {"error": {}}}})
    with pytest.warns(UserWarning, match="1 requests") as warned:
        log = dr.read(tmp_path)
    assert len(warned) == 2
    assert log.ids.tolist() == log.texts.tolist() == ["c", "a"]
    np.testing.assert_array_equal(log.labels, [np.nan, 0])


def test_the_harness(tmp_path):
    arguments = {f"gen_args_{i}": {"arg_0": "Capital?", "arg_1": text} for i, text in enumerate([" Lyon", " Paris"])}
    choice = {"doc_id": 0, "target": "1", "arguments": arguments, "filter": "none", "acc": 1.0, "acc_norm": 0.0}
    choice["filtered_resps"] = [[str(np.log(0.1)), "False"], [str(np.log(0.3)), "True"]]
    log = dr.read(saved(tmp_path / "choice.jsonl", choice))
    assert (log.labels[0], log.features[0, log.feature_names.index("option_probability")]) == pytest.approx((1, 0.75))
    written = {
        "doc_id": 0,
        "arguments": {"gen_args_0": {"arg_0": "2+2?", "arg_1": {"until": []}}},
        "resps": [["#### 4"]],
    }
    filters = [written | {"filter": name, "filtered_resps": ["4"], "exact_match": 0.0} for name in ("strict", "loose")]
    (record,) = records(saved(tmp_path / "written.jsonl", *filters))
    assert has(record, prompt="2+2?", answer="#### 4", correct=0)


def test_inspect_epochs_are_samples(tmp_path):
    def sample(epoch, text, value):
        output = {"choices": [{"message": {"content": text}, "logprobs": {"content": STEPS}}]}
        return {"id": 1, "epoch": epoch, "input": ASKED, "output": output, "scores": {"match": {"value": value}}}

    first = sample(1, "attachment://k", "C") | {"attachments": {"k": "Paris"}}
    log = {"status": "success", "eval": {}, "samples": [sample(2, "Lyon", "I"), first]}
    (record,) = records(saved(tmp_path / "log.json", log))
    assert has(record, prompt="Capital?", answer="Paris", samples=["Lyon"], correct=1, token_logprobs=[-0.5])
    with refused("unsupported"):
        dr.read(saved(tmp_path / "log.eval", log))


def test_spans(tmp_path):
    parts = [{"type": "reasoning", "content": "Hm."}, {"type": "text", "content": "Paris"}]
    fields = {
        "gen_ai.input.messages": json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Capital?"}]}]),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}], indent=1),
    }
    attributes = [{"key": key, "value": {"stringValue": value}} for key, value in fields.items()]
    events = [{"attributes": [{"key": "gen_ai.evaluation.score.value", "value": {"doubleValue": 0.8}}]}]
    span = {"spanId": "ab", "startTimeUnixNano": "1700000000000000000", "attributes": attributes, "events": events}
    export = {"resourceSpans": [{"scopeSpans": [{"spans": [{"spanId": "cd", "attributes": []}, span]}]}]}
    otlp, flat = records(saved(tmp_path / "spans.jsonl", export, {"span_id": "ef", "attributes": fields}))
    assert has(
        otlp, id="ab", prompt="Capital?", answer="Paris", judge=0.8, correct=None, time="2023-11-14T22:13:20+00:00"
    )
    assert has(flat, prompt="Capital?", answer="Paris")


@pytest.mark.parametrize(
    "line",
    [
        "{not json",
        '{"token_logprobs": [0.9]}',
        '{"answer": "a", "correct": "perhaps"}',
        '{"stated_confidence": 250}',
        '{"tokens": ["a", "b"], "token_logprobs": [-1]}',
        '{"answer": "One. Two.", "sentence_correct": [1]}',
        '{"answer": "a", "time": "noon"}',
        '{"choices": [{"message": {}, "logprobs": {"content": [{}]}}]}',
    ],
)
def test_a_malformed_line_is_named(tmp_path, line):
    (tmp_path / "log.jsonl").write_text('{"answer": "a", "judge": 1}\n\n' + line + "\n")
    with pytest.raises(dr.InputError, match=r"log\.jsonl: line 3"):
        dr.read(tmp_path / "log.jsonl", task="answers")


def test_a_spreadsheet_reads_as_the_log_does(tmp_path):
    text = 'question,reply,samples,confidence,ok\nWhy?,007,"[""007"", ""b""]",80%,yes\nHow?,12,,0.5,\n'
    (tmp_path / "log.csv").write_text(text)
    rows = [{"prompt": "Why?", "answer": "007", "samples": ["007", "b"], "stated_confidence": 0.8, "correct": 1}]
    rows.append({"prompt": "How?", "answer": "12", "stated_confidence": 0.5})
    found = records(tmp_path / "log.csv", task="answers", prediction="reply", label="ok")
    assert [has(record, **row) for record, row in zip(found, rows, strict=True)] == [True, True]


def test_rows_keep_their_records_and_units(tmp_path, monkeypatch):
    monkeypatch.setattr("deadreckon.io._answer_log.BLOCK_ROWS", 2)
    rows = [{"prompt": "Sum up.", "context": text, "answer": str(at)} for at, text in enumerate("aab")]
    rows += [{"prompt": "Why?", "answer": "3"}, {"prompt": "Why?", "answer": "4", "judge": 0.5, "correct": 1}]
    log = dr.read(saved(tmp_path / "log.jsonl", *rows))
    assert np.unique(log.units, return_counts=True)[1].tolist() in ([1, 2, 2], [2, 1, 2], [2, 2, 1])
    dr.write(log.take([4, 0]).replace(labels=[0, 1]), tmp_path / "two.jsonl.gz")
    assert records(tmp_path / "two.jsonl.gz") == [rows[4] | {"correct": 0}, rows[0] | {"correct": 1}]


def test_a_classifier_with_questions_among_its_columns_stays_one(tmp_path):
    row = {"question": "Why?", "answer": "So.", "prob_bad": 0.2, "prob_good": 0.8}
    assert dr.read(saved(tmp_path / "log.jsonl", row)).task == "classification"
