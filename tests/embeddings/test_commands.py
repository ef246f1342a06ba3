import csv
import json

import pytest
from refusals import was_refused

import deadreckon as dr

HOSTILE = "=1+1<script>[red]\x1b[2J"


@pytest.fixture
def files(blurred, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dr.write(blurred(120, 0).replace(ids=[f"{HOSTILE}{i}" for i in range(120)]), "gallery.npz")
    dr.write(blurred(400, 1), "labelled.npz")
    dr.write(blurred(100, 2).replace(labels=None), "queries.npz")
    dr.write(blurred(100, 2, most=4), "shifted.npz")
    return tmp_path


@pytest.mark.slow
def test_fit_then_evaluate(cli, files):
    assert cli("embeddings", "fit", "labelled.npz", "--out", "a.head").code == 0
    done = cli("embeddings", "evaluate", "gallery.npz", "--head", "a.head", "--out", "report", "--json")
    result, page = json.loads(done.out), (files / "report" / "report.html").read_text()
    assert result == json.loads((files / "report" / "report.json").read_text())
    assert result["recall"]["1"]["value"] == dr.embeddings.measure(dr.read("gallery.npz")).recall[1].value
    assert result["r_auroc"]["head"]["value"] > 0.6
    assert page.count("<svg") == 2 and "<script>" not in page and "&lt;script&gt;" in page


def test_evaluate_says_when_uncertainty_cannot_be_judged(cli, files):
    dr.write(dr.Outputs(embeddings=[[1, 0], [1, 0], [1, 0], [0, 1]], labels=["a", "a", "a", None]), "few.npz")
    done = cli("embeddings", "evaluate", "few.npz", "--out", "report")
    assert "cannot be judged" in done.out and "left out" in done.out and done.code == 0


def test_search_declines_and_writes_a_safe_table(cli, files):
    options = "--calibrate", "labelled.npz", "--max-risk", "0.15"
    done = cli("embeddings", "search", "gallery.npz", "queries.npz", *options, "--out", "matches.csv")
    with (files / "matches.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 100 and {row["accepted"] for row in rows} == {"true", "false"}
    assert rows[0]["match"].startswith("'=") and "\x1b" not in done.out and "at most 15%" in done.out
    shifted = cli("embeddings", "search", "gallery.npz", "shifted.npz", *options)
    assert "at most 15%" not in shifted.out and "no bound holds" in shifted.err


def test_search_without_calibration_accepts_nothing_by_default(cli, files):
    result = json.loads(cli("embeddings", "search", "gallery.npz", "queries.npz", "-k", "3", "--json").out)
    assert result["accepted"] is None and "accepted" not in result["matches"]
    assert len(result["matches"]["neighbours"][99]) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("search gallery.npz queries.npz --max-risk 0.1", "bad_option --calibrate"),
        ("search gallery.npz queries.npz --out queries.npz", "would_overwrite"),
        ("search gallery.npz queries.npz --head gallery.npz", "bad_file"),
        ("evaluate queries.npz", "missing"),
        ("evaluate gallery.npz gallery.npz", "mismatch"),
    ],
)
def test_bad_input_exits_with_2(cli, files, arguments, message):
    done = cli("embeddings", *arguments.split())
    assert was_refused(done, message), done.err


def test_the_rows_that_trained_the_head_cannot_calibrate(cli, files, blurred):
    cli("embeddings", "fit", "labelled.npz", "--out", "a.head")
    dr.write(dr.read("labelled.npz").take(slice(200)), "half.npz")
    dr.write(blurred(200, 7), "other.npz")
    search = "embeddings", "search", "gallery.npz", "queries.npz", "--head", "a.head", "--calibrate"
    for name in ("labelled.npz", "half.npz"):
        done = cli(*search, name)
        assert was_refused(done, "mismatch")
    done = cli(*search, "other.npz")
    assert done.code == 0 and "head's reference" not in done.err
