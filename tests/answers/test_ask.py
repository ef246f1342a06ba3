import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from refusals import refused

import deadreckon as dr

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA = os.environ.get("DEADRECKON_TEST_LLAMA_URL")
FRANCE = [{"prompt": "What is the capital of France?", "gold": "Paris"}]


@pytest.fixture
def server():
    """Echoes each prompt. ``fault`` may give a status, a message and headers in place of an answer."""
    pytest.importorskip("openai")
    state = SimpleNamespace(answered=[], keys=set(), fault=lambda body: None, plain=False, busy=0, most_busy=0)
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with lock:
                state.keys.add(self.headers["Authorization"])
                state.busy += 1
                state.most_busy = max(state.busy, state.most_busy)
                fault = state.fault(body)
            time.sleep(0.01)
            status, message, headers = fault or (200, "", {})
            with lock:
                state.busy -= 1
                state.answered += [] if fault else [json.dumps(body, sort_keys=True)]
            reply = json.dumps({"error": {"message": message}} if fault else answer(body)).encode()
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(reply), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    def answer(body):
        tops = [{"token": "True", "logprob": np.log(0.6)}, {"token": "False", "logprob": np.log(0.2)}]
        logprobs = {"content": [tops[0] | {"top_logprobs": tops}]} if body.get("logprobs") and not state.plain else None
        text = body["messages"][-1]["content"] + (f" {body['seed']}" if body["temperature"] else "")
        choice = {"message": {"content": text}, "logprobs": logprobs, "finish_reason": "stop"}
        return {"choices": [choice] * (1 if state.plain else body.get("n", 1))}

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{listening.server_port}/v1"
        yield state
        listening.shutdown()


def questions(folder, rows):
    rows = [{"prompt": f"q{at}"} for at in range(rows)] if isinstance(rows, int) else rows
    (folder / "questions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "questions.jsonl"


def ask(model, folder, rows, **options):
    return list(dr.answers.records_of(dr.ask(model, questions(folder, rows), out=folder / "log.jsonl", **options)))


@pytest.mark.slow
def test_answers_come_in_order_with_bounded_concurrency(server, tmp_path):
    found = ask("m", tmp_path, 12, url=server.url, samples=2, p_true=True, at_once=3)
    assert [row["answer"] for row in found] == [f"q{at}" for at in range(12)]
    assert (len(found[0]["samples"]), found[0]["p_true"]) == (2, pytest.approx(0.75))
    assert 1 < server.most_busy <= 3


def test_a_429_is_waited_out(server, tmp_path):
    times = []
    server.fault = lambda _: times.append(time.monotonic()) or (len(times) == 1 and (429, "", {"Retry-After": 1}))
    assert len(ask("m", tmp_path, 1, url=server.url)) == 1
    assert times[1] - times[0] >= 1


def test_no_request_is_paid_for_twice_and_the_key_is_written_nowhere(server, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-secret")
    command = ["ask", "m", questions(tmp_path, 6), "--url", server.url, "--out", tmp_path / "log.jsonl"]
    command += ["--samples", 2, "--at-once", 2, "--key-env", "MY_KEY"]
    server.fault = lambda _: len(server.answered) >= 8 and (403, "sk-secret has no credit", {})
    stopped = cli(*command)
    assert (stopped.code, "no credit" in stopped.err, "sk-secret" in stopped.err) == (2, True, False)
    assert not any(b"sk-secret" in file.read_bytes() for file in tmp_path.iterdir())
    with (tmp_path / ".log.jsonl.replies").open("a") as journal:
        journal.write('["cut sh')
    server.fault = lambda _: None
    assert [cli(*command).code, cli(*command).code] == [0, 0]
    assert len(server.answered) == len(set(server.answered)) == 12
    questions(tmp_path, 7)
    assert (cli(*command).code, len(server.answered), server.keys) == (0, 14, {"Bearer sk-secret"})
    assert sorted(file.name for file in tmp_path.iterdir()) == ["log.jsonl", "questions.jsonl"]
    assert "sk-secret" not in (tmp_path / "log.jsonl").read_text()
    assert "another --out" in cli(*command, "--max-tokens", 5).err


def test_a_server_that_ignores_logprobs_and_n(server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    server.plain = True
    with pytest.warns(UserWarning, match="no log-probabilities"):
        (row,) = ask("m", tmp_path, 1, url=server.url, samples=3, p_true=True)
    assert (len(set(row["samples"])), "token_logprobs" in row, len(server.answered)) == (3, False, 4)
    assert server.keys == {"Bearer none"}


def test_refused_parameters_are_dropped_and_a_refused_question_is_named(server, tmp_path):
    def fault(body):
        if body["messages"][0]["content"] == "q1":
            return 400, "The maximum context length is 9.", {}
        return "logprobs" in body and (400, "logprobs are not supported.", {})

    server.fault = fault
    rows = [{"id": f"id{at}", "prompt": f"q{at}"} for at in range(3)]
    with pytest.warns(UserWarning, match=r"logprobs|log-probabilities|refused") as warned:
        assert [row["id"] for row in ask("m", tmp_path, rows, url=server.url)] == ["id0", "id2"]
    assert any("'id1'" in str(warning.message) for warning in warned)


def test_a_bad_question_stops_the_run_before_any_request(server, tmp_path):
    with refused("missing line 2"):
        ask("m", tmp_path, [{"prompt": "a"}, {"text": "b"}], url=server.url)
    assert server.answered == []


def test_questions_as_data_sets_hold_them(server, tmp_path):
    chat = json.dumps([{"role": "user", "content": "hello"}])
    rows = [{"Question": "Which?", "choices": ["red", "blue"], "Gold": "B", "label": 1}, {"messages": chat}]
    assert [row["answer"] for row in ask("m", tmp_path, rows, url=server.url)] == ["Which?\nA. red\nB. blue", "hello"]
    with refused("ambiguous"):
        ask("m", tmp_path, [{"question": "2 + 2?", "answer": "4"}], url=server.url)


def test_a_question_keeps_its_id_when_others_are_added(server, tmp_path):
    [alone] = ask("m", tmp_path, [{"prompt": "b"}], url=server.url)
    ids = [row["id"] for row in ask("m", tmp_path, [{"prompt": text} for text in "abb"], url=server.url)]
    assert ids[1] == alone["id"] and len(set(ids)) == 3


def check_france(row):
    assert (row["answer"], row["correct"]) == ("The capital of France is Paris.", 1)
    assert "".join(row["tokens"]) == row["answer"]
    assert [row["token_logprobs"][0], row["token_logprobs"][-1]] == pytest.approx([-0.185, -0.986], abs=0.02)


@pytest.mark.slow
def test_a_hub_model_gives_the_same_probabilities_in_a_padded_batch(tmp_path):
    pytest.importorskip("transformers")
    longer = {"prompt": "Name a colour of the sky on a clear day in summer.", "context": "The sky is blue."}
    check_france(ask(SMALL, tmp_path, [*FRANCE, longer], max_tokens=9)[0])


@pytest.mark.skipif(LLAMA is None, reason=".ci/run starts llama-server")
def test_llama_server(tmp_path):
    (row,) = ask("small", tmp_path, FRANCE, url=LLAMA, samples=3, max_tokens=9, p_true=True)
    check_france(row)
    assert len(row["samples"]) == 3 and 0 < row["p_true"] < 1


@pytest.mark.slow
def test_entailment_sees_a_negation_and_the_end_of_a_long_context():
    pytest.importorskip("transformers")
    model = dr.models.Entailment()
    row = model.annotate({"answer": "The shop is open. The shop is not open.", "context": "The shop is open today."})
    assert row["sentence_scores"][0] > 0.8 > 0.1 > row["signals"]["entailment"]
    assert "The shop is open." in model._chunks("Rain fell. " * 400 + "The shop is open.")[-1]
    assert (model.same("It is Paris.", "Paris.", "Which city?"), model.same("Paris.", "Rome.", "Which city?")) == (
        True,
        False,
    )


@pytest.mark.slow
def test_apricot_learns_from_the_answers_text():
    pytest.importorskip("transformers")
    small = "sentence-transformers/all-MiniLM-L6-v2"
    rows = [
        {"prompt": "Name a river.", "answer": "Nile", "correct": 1},
        {"prompt": "Add 2.", "answer": "?", "correct": 0},
    ]
    train = dr.answers.outputs(rows * 8)
    right, wrong = dr.models.Apricot(small, embedder=small, epochs=8, learning_rate=3e-4).fit(train).predict(train)[:2]
    assert right > wrong + 0.1
