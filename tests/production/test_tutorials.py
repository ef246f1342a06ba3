"""The two tutorials, run from their pages. The manual's own test passes over blocks that need a server."""

import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from synthetic import classifier

import deadreckon as dr


def blocks(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def commands(page):
    return [shlex.split(line)[1:] for block in blocks(page, "sh") for line in block.splitlines()]


@pytest.mark.slow
def test_the_daily_job(database, hook, cli, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", database.url)
    monkeypatch.setenv("SLACK_WEBHOOK", hook.url)
    (tables, late_labels), (job,), names = blocks("daily-job.md", "py"), commands("daily-job.md"), {}
    exec(tables, names)
    Path("deadreckon.toml").write_text(blocks("daily-job.md", "toml")[0])
    assert (cli(*job).code, hook.messages) == (0, [])
    exec(late_labels, names)
    assert [cli(*job).code, cli(*job).code] == [1, 1]
    assert len(hook.messages) == 1 and hook.messages[0].startswith("ALARM") and "2025-03-02" in hook.messages[0]
    assert json.loads(Path("report/report.json").read_text())["stream"]["rows"] == 4000


@pytest.mark.slow
def test_serving_and_monitoring_the_log(cli):
    dr.write(classifier(600), "reference.npz")
    dr.write(classifier(200, seed=1), "target.npz")
    fit, serve, monitor, *_ = commands("serve.md")
    assert cli(*fit).code == 0
    command = [sys.executable, "-m", "deadreckon", *(word.replace("8000", "0") for word in serve)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address, names = server.stderr.readline().split()[-1], {}
            exec(blocks("serve.md", "py")[0].replace("http://127.0.0.1:8000", address), names)
        finally:
            server.send_signal(signal.SIGTERM)
    expected = dr.Guard.load("model.guard").apply(dr.read("target.npz"))
    assert [decision["accepted"] for decision in names["decisions"]] == expected.accepted.tolist()
    assert dr.read("logs").ids.tolist() == [decision["id"] for decision in names["decisions"]]
    result = json.loads(cli(*monitor, "--json").out)
    assert (result["stream"]["rows"], result["windows"][-1]["shift"]["kind"]) == (200, "none")
