"""Frames, databases and object stores give what a file gives, and no password comes back out."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sqlalchemy
import sqlalchemy as sa
from refusals import refused

import deadreckon as dr

COLUMNS = {"label": "fraud", "score": "risk", "id": "txn", "time": "at"}
FLAGS = [word for name, column in COLUMNS.items() for word in (f"--{name}", column)]


def assert_same(outputs, frame):
    assert outputs.classes == ("no", "yes") and outputs.feature_names == ("signal", "shop")
    assert outputs.ids.tolist() == frame["txn"].astype(str).tolist()
    assert outputs.label_names.tolist() == frame["fraud"].tolist()
    assert np.array(outputs.categories["shop"])[outputs.features[:, 1].astype(int)].tolist() == frame["shop"].tolist()
    np.testing.assert_allclose(outputs.probs[:, 1], frame["risk"])
    np.testing.assert_array_equal(outputs.times, frame["at"].to_numpy())


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.set_index("txn").astype({"shop": "category"}),
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).cast({"shop": pl.Categorical}),
        pa.Table.from_pandas,
    ],
)
def test_frames(payments, convert):
    outputs = dr.read(convert(frame := payments()), **COLUMNS)
    assert_same(outputs, frame)
    assert_same(dr.read(dr.to_table(outputs)), frame)


def test_a_query_in_several_batches(payments, database, monkeypatch):
    monkeypatch.setattr("deadreckon.io._database.BATCH_ROWS", 250)
    (frame := payments()).to_sql("log", database.engine, index=False)
    assert_same(dr.read(f"{database.url}#log", **COLUMNS), frame)
    late = "SELECT risk, CASE WHEN txn >= 500 THEN fraud END AS fraud FROM log WHERE shop LIKE '%' ORDER BY txn"
    assert dr.read(f"{database.url}#{late}", label="fraud", score="risk").labelled.sum() == 100
    with refused("remote"):
        dr.read(f"{database.url}#nowhere")


def test_no_password_is_written(payments, database, cli):
    if not (password := sa.make_url(database.url).password):
        pytest.skip("SQLite has none.")
    payments().to_sql("log", database.engine, index=False)
    source = f"{database.url}#log"
    runs = [cli("monitor", source, source, *FLAGS, "--every", "day", "--state", "s", "--out", ".", "--markdown", "m")]
    runs += [cli("audit", source.replace(password, password + wrong)) for wrong in ("x", "#x", "@x")]
    assert [run.code for run in runs] == [0, 2, 2, 2]
    texts = [(run.out + run.err).encode() for run in runs] + [file.read_bytes() for file in Path().iterdir()]
    assert not any(password.encode() in text for text in texts)


@pytest.mark.slow
def test_an_object_store(payments, cli, monkeypatch):
    import boto3
    from moto.server import ThreadedMotoServer

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    try:
        place, frame = f"127.0.0.1:{server.get_host_and_port()[1]}", payments()
        keys = {"aws_access_key_id": "me", "aws_secret_access_key": "hunter2", "region_name": "us-east-1"}
        store = boto3.client("s3", endpoint_url=f"http://{place}", **keys)
        store.create_bucket(Bucket="shop")
        for name, rows in (("a", frame[:300]), ("b", frame[300:]), ("_temporary/c", payments(seed=1))):
            store.put_object(Bucket="shop", Key=f"log/{name}.parquet", Body=rows.to_parquet())
        url = f"s3://me:hunter2@shop/{{}}?endpoint_override={place}&scheme=http&region=us-east-1".format
        assert_same(dr.read(url("log/"), **COLUMNS), frame)
        assert_same(dr.read(url("log/a*"), **COLUMNS), frame[:300])
        done = cli("audit", url("log/a.parquet"), url("log/b.parquet"), *FLAGS, "--json")
        assert json.loads(done.out)["target"] == {"source": "s3://shop/log/b.parquet", "rows": 300}
        missing = cli("audit", url("none.parquet"))
        assert missing.code == 2 and "hunter2" not in done.out + done.err + missing.err
    finally:
        server.stop()


def test_a_column_named_like_an_id_tells_redeliveries(payments):
    frame = payments().rename(columns={"txn": "Order ID"})
    frame["Order ID"] = "T" + frame["Order ID"].astype(str)
    Path("log").mkdir()
    frame.to_csv("log/a.csv", index=False)
    frame.sample(200, random_state=0).to_csv("log/retry.csv", index=False)
    assert len(dr.read("log", label="fraud", score="risk", time="at")) == 600


@pytest.mark.parametrize(
    "before", [("select", "--out", "x.csv", "--budget", 5), ("audit", "a", "b"), ("guard", "apply", "--out", "x.csv")]
)
def test_a_url_in_the_wrong_place_shows_no_password(cli, before):
    done = cli(*before, "postgresql://me:secret@127.0.0.1/shop#rows", *["x"] * (before[0] == "guard"))
    assert done.code == 2 and "127.0.0.1/shop" in done.err and "secret" not in done.err


def test_diff_reads_queries(payments, cli):
    engine = sqlalchemy.create_engine("sqlite:///shop.db")
    payments().to_sql("scores", engine, index=False)
    new = "sqlite:///shop.db#SELECT txn, fraud, 1 - risk AS risk FROM scores"
    old = "sqlite:///shop.db#SELECT txn, fraud, risk FROM scores"
    done = cli("diff", old, new, "--label", "fraud", "--score", "risk", "--id", "txn", "--json")
    assert json.loads(done.out)["flipped"] == 1


@pytest.mark.slow
def test_a_small_audit_loads_no_slow_library(payments):
    payments().to_parquet("reference.parquet")
    payments(seed=1).eval("signal = signal + 1").drop(columns="fraud").to_parquet("target.parquet")
    script = """
import sys, deadreckon as dr
sides = (dr.read(f"{name}.parquet", label="fraud", score="risk", id="txn") for name in ("reference", "target"))
assert dr.audit(*sides).to_dict()["shift"]["detected"]
print(*sorted({"sklearn", "scipy.stats", "matplotlib", "torch"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split() == []


def test_how_a_text_column_is_read_rests_on_its_first_rows():
    days = ["2025-01-01"] * 1500 + ["unknown"] * 500
    with pytest.warns(match="'opened'"):
        rows = dr.read(pd.DataFrame({"prediction": np.arange(2000) / 7, "opened": days, "kind": ["a", "b"] * 1000}))
    assert rows.feature_names == ("kind",)
