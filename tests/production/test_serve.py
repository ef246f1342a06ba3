"""The server decides as the guard does, and refuses what it cannot decide."""

import asyncio

import httpx
import numpy as np
import pytest
from fastapi.testclient import TestClient
from synthetic import regressor

import deadreckon as dr
from deadreckon.workflows.serve import create_app

COLUMNS = {"label": "fraud", "score": "risk", "id": "txn", "time": "at"}
ROW = {"risk": 0.9, "signal": 1.0, "shop": "a"}


@pytest.fixture(scope="module")
def guard(payments):
    return dr.Guard.fit(dr.read(payments(), **COLUMNS))._with_columns(COLUMNS)


def test_requests_that_share_a_batch_do_not_affect_each_other(guard, payments):
    frame = payments(30, seed=1).drop(columns=["fraud", "at"])
    frame.loc[0, "shop"], frame.loc[1, "shop"] = "new", None
    rows = [{**row, "shop": row["shop"] if at != 1 else None} for at, row in enumerate(frame.to_dict("records"))]

    async def send():
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(create_app(guard)), base_url="http://test"
        ) as client:
            bodies = [{"rows": [row]} for row in (*rows, ROW | {"prediction": "maybe"})]
            return await asyncio.gather(*(client.post("/decide", json=body) for body in bodies))

    *replies, bad = asyncio.run(send())
    expected = guard.apply(dr.read(frame, **COLUMNS)).to_table().to_pylist()
    assert [reply.json()["decisions"][0] for reply in replies] == [row | {"id": int(row["id"])} for row in expected]
    assert (bad.status_code, bad.json()["detail"][0]["loc"]) == (422, ["body", "rows", 0, "prediction"])


def test_whatever_is_logged_can_be_read(guard, tmp_path):
    changes = [
        {},
        {"prediction": "yes"},
        {"txn": 7},
        {"fraud": "YES"},
        {"fraud": None},
        {"at": "2025-01-01 10:00+02:00"},
    ]
    client = TestClient(create_app(guard, log=tmp_path / "log"))
    assert client.post("/decide", json={"rows": [ROW | change for change in changes]}).status_code == 200
    rows = dr.read(tmp_path / "log", **COLUMNS)
    assert rows.label_names.tolist() == ["", "", "", "yes", "", ""]
    assert rows.times[-1] == np.datetime64("2025-01-01T08:00")


def test_a_score_of_exactly_one_does_not_hide_a_wild_input(guard):
    reply = TestClient(create_app(guard)).post("/decide", json={"rows": [ROW | {"risk": 1.0, "signal": 9.0}]})
    assert reply.json()["decisions"][0]["reason"] == "novel"


@pytest.mark.parametrize(
    "change",
    [
        {"risk": 1.5},
        {"risk": None},
        {"signal": "high"},
        {"shop": [1]},
        {"at": "noon"},
        {"at": "2025-13-45"},
        {"fraud": "?"},
    ],
)
def test_a_bad_row_is_named(guard, change):
    reply = TestClient(create_app(guard)).post("/decide", json={"rows": [ROW, ROW | change]})
    assert (reply.status_code, reply.json()["detail"][0]["loc"]) == (422, ["body", "rows", 1, *change])


def test_limits_token_counters_and_schema(guard, cli):
    client = TestClient(create_app(guard, token="t", max_bytes=200))
    assert [client.get(path).status_code for path in ("/healthz", "/metrics")] == [200, 401]
    client.headers["authorization"] = "Bearer t"
    assert [client.post("/decide", json={"rows": [ROW] * n}).status_code for n in (2, 20)] == [200, 413]
    assert client.post("/decide", content=iter([b" " * 150] * 2)).status_code == 413
    assert 'deadreckon_requests_total{status="413"} 2' in client.get("/metrics").text
    assert set(client.get("/openapi.json").json()["components"]["schemas"]["Row"]["required"]) == set(ROW)
    guard.save("a.guard")
    refused = cli("serve", "a.guard", "--host", "0.0.0.0")
    assert refused.code == 2 and "token" in refused.err


def test_a_regressor():
    guard, rows = dr.Guard.fit(regressor()), regressor(5, seed=1)
    reply = TestClient(create_app(guard)).post("/decide", json={"rows": dr.to_table(rows).to_pylist()})
    assert reply.json()["decisions"] == guard.apply(rows).to_table().to_pylist()
