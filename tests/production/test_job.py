"""A scheduled job: its config, its exit status, and where its verdict goes."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from refusals import was_refused

import deadreckon as dr


@pytest.fixture
def project(payments, cli):
    for name, rows in {
        "reference": payments(),
        "fine": payments(seed=1),
        "bad": payments(seed=2, flipped=True),
    }.items():
        rows.rename(columns={"txn": "txn_id", "fraud": "is_fraud"}).to_csv(f"{name}.csv", index=False)
    assert cli("init", "reference.csv").code == 0
    return Path("deadreckon.toml")


@pytest.mark.slow
def test_init_finds_the_columns_and_flags_override(project, cli):
    columns = tomllib.loads(project.read_text())["columns"]
    assert columns == {"label": "is_fraud", "score": "risk", "id": "txn_id", "time": "at"}
    assert cli("init", "fine.csv").code == 2
    project.write_text(project.read_text().replace("# threshold = 0.5", "threshold = 0.25"))
    assert json.loads(cli("audit", "--json").out)["objective"]["threshold"] == 0.25
    done = cli("monitor", "reference.csv", "fine.csv", "--threshold", 0.75, "--rows", 600, "--json")
    assert json.loads(done.out)["objective"]["threshold"] == 0.75


def test_init_takes_the_label_that_the_score_foretells(payments, cli):
    rows = payments().rename(columns={"risk": "m7", "fraud": "chargeback"})
    rows["poutcome"], rows["is_weekend"] = np.arange(len(rows)) % 3, np.arange(len(rows)) % 2
    rows["defaults"] = np.append(2, np.arange(len(rows) - 1) % 2)
    rows.to_parquet("reference.parquet")
    assert cli("init", "reference.parquet").code == 0
    columns = tomllib.loads(Path("deadreckon.toml").read_text())["columns"]
    assert (columns["score"], columns["label"]) == ("m7", "chargeback")


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('[columns]\nlable = "y"', "bad_option 'label'"),
        ("[columns]\nthreshold = 0.5", "bad_option 'threshold'"),
        ("[source]", "bad_option"),
        ('[objective]\nthreshold = "high"', r"bad_option objective\.threshold"),
        ('[sources]\nreference = "${NOT_SET}"', "bad_option NOT_SET"),
        ("[columns", "bad_file"),
    ],
)
def test_a_bad_config_names_the_cause(cli, text, told):
    Path("other.toml").write_text(text)
    done = cli("audit", "--config", "other.toml")
    assert was_refused(done, told), done.err


@pytest.mark.slow
def test_one_message_for_each_change_and_none_is_lost(project, cli, hook, monkeypatch):
    monkeypatch.setattr("deadreckon.Report.to_html", lambda _: "")

    def run(target):
        return cli("audit", "reference.csv", target, "--webhook", hook.url, "--fail-on", "alarm", "--markdown", "s.md")

    hook.failures += [503] * 4
    failed = run("bad.csv")
    assert failed.code == 1 and "webhook failed" in failed.err and "hook-secret" not in failed.err
    assert Path("report/report.json").exists() and Path("s.md").read_text().startswith("### ALARM")
    hook.failures += [500]
    assert [run(name).code for name in ("bad.csv", "fine.csv", "fine.csv")] == [1, 0, 0]
    assert [text.split(":")[0] for text in hook.messages] == ["ALARM (was ok)", "OK (was alarm)"]


@pytest.mark.slow
def test_mlflow(project, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow

    uri = f"sqlite:///{tmp_path}/mlflow.db"
    done = cli("monitor", "reference.csv", "fine.csv", "--rows", 300, "--mlflow", uri, "--json")
    assert "failed" not in done.err
    client = mlflow.MlflowClient(uri)
    (run,) = client.search_runs([client.get_experiment_by_name("deadreckon").experiment_id])
    history = client.get_metric_history(run.info.run_id, "measured_accuracy")
    expected = [window["measured"]["accuracy"]["value"] for window in json.loads(done.out)["windows"]]
    assert [metric.value for metric in sorted(history, key=lambda metric: metric.step)] == expected
    assert {file.path for file in client.list_artifacts(run.info.run_id)} == {"report.html", "report.json"}


def test_psi_is_the_textbook_sum():
    rng = np.random.default_rng(0)
    old, new = rng.normal(size=5000), rng.normal(0.5, 1, 3000)
    edges = [-np.inf, *np.quantile(old, np.arange(1, 10) / 10), np.inf]
    before, after = (np.histogram(side, edges)[0] / len(side) for side in (old, new))
    kinds = ["a"] * 2500 + ["b"] * 2500, ["b"] * 600 + ["a"] * 2400
    sides = (dr.Outputs(predictions=x, features={"kind": kind}) for x, kind in zip((old, new), kinds, strict=True))
    found = dr.shift.population_stability(*sides)
    assert found.score == pytest.approx((after - before) @ np.log(after / before), abs=1e-3)
    assert found.features["kind"] == pytest.approx(0.3 * np.log(1.6) - 0.3 * np.log(0.4))


def test_text_stays_text_in_markdown_and_chat():
    from deadreckon.report.briefing import chat_message, markdown
    from deadreckon.results.briefing import Briefing

    briefing = Briefing("audit", "<!channel> [a](http://b) @all | `c`", "ok", "Fine.", (), (), (), {})
    assert "<" not in chat_message(briefing, "alarm")
    assert not any(part in markdown(briefing) for part in ("<", " [a]", "@all", " | ", " `c", "http://"))
