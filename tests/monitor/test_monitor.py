import json
import re
from pathlib import Path

import numpy as np
import pytest
from refusals import refused
from synthetic import classifier, regressor, unlabelled

import deadreckon as dr
from deadreckon.io import _sampled
from deadreckon.outputs import concatenate
from deadreckon.workflows.monitor import _tally
from deadreckon.workflows.monitor._windows import allowance

REFERENCE = classifier(600).replace(embeddings=None)


def month(number, rows=300, make=classifier, **change):
    outputs = make(rows, seed=number, **change).replace(embeddings=None)
    return outputs.replace(times=np.datetime64(f"2024-{number:02}-01T00:00") + np.arange(rows) * 60)


STREAM = concatenate([month(1), month(2), month(4, noise=2.2), month(5, priors=[0.7, 0.1, 0.1, 0.1])])


def windows(stream, **options):
    return dr.monitor(REFERENCE, stream, **({"every": "month"} | options)).windows


def rows(stream, **options):
    return [window["rows"] for window in windows(stream, **options)]


@pytest.fixture(scope="module")
def expected():
    return windows(STREAM)


def test_each_window_gets_its_own_verdict_and_empty_ones_stay(expected):
    assert [w["start"] for w in expected] == [f"2024-0{n}-01T00:00:00+00:00" for n in range(1, 6)]
    assert [w["verdict"] and w["verdict"]["level"] for w in expected][:4] == ["ok", "ok", None, "alarm"]
    assert [w["shift"] and w["shift"]["kind"] for w in expected] == ["none", "none", None, "covariate", "label"]
    assert expected[4]["shift"]["priors"][0]["class"] == "c0"
    assert expected[0]["measured"]["accuracy"]["value"] == (month(1).predictions == month(1).labels).mean()


def test_unsorted_rows_give_the_same_timeline(expected):
    assert windows(STREAM.take(np.random.default_rng(0).permutation(len(STREAM)))) == expected


def test_a_small_window_has_a_wider_range():
    large, small = (w["estimate"]["accuracy"] for w in windows(concatenate([month(1), month(2, 12)])))
    assert small["high"] - small["low"] > 3 * (large["high"] - large["low"])


@pytest.mark.slow
def test_false_alarms_are_controlled_over_a_whole_run():
    assert sum(map(allowance, range(1, 100_000))) < 1
    runs = []
    for seed in range(12):
        reference, stream = (
            classifier(n, seed=2 * seed + i).replace(embeddings=None) for i, n in enumerate((300, 1200))
        )
        found = dr.monitor(reference, stream, rows=40, tolerance=0.01).windows
        runs.append(any(w["shift"]["detected"] or w["verdict"]["level"] == "alarm" for w in found))
    assert sum(runs) <= 1


def test_labels_show_a_change_of_meaning():
    flipped = month(2).replace(labels=(month(2).labels + 1) % 4)
    assert windows(flipped)[0]["verdict"]["level"] == "alarm"
    assert windows(unlabelled(flipped))[0]["verdict"]["level"] == "ok"


@pytest.mark.parametrize(
    ("options", "starts"),
    [
        ({"every": "month"}, ["2024-03-01T00:00:00+00:00"]),
        ({"every": "month", "timezone": "Europe/Oslo"}, ["2024-03-01T00:00:00+01:00", "2024-04-01T00:00:00+02:00"]),
        ({"every": "week"}, ["2024-03-25T00:00:00+00:00"]),
        ({"every": "quarter"}, ["2024-01-01T00:00:00+00:00"]),
        ({"every": "hour"}, ["2024-03-31T21:00:00+00:00", "2024-03-31T22:00:00+00:00"]),
    ],
)
def test_time_zones_and_units(options, starts):
    stream = month(1, 3).replace(times=["2024-03-31T23:30+02:00", "2024-04-01T00:30+02:00", None])
    timeline = dr.monitor(REFERENCE, stream, **options)
    assert [window["start"] for window in timeline.windows] == starts
    assert timeline.to_dict()["notes"] == ["Rows without a time were left out: 1."]


@pytest.mark.slow
def test_windows_of_rows_follow_time_or_else_the_files(tmp_path):
    shuffled = windows(STREAM.take(slice(None, None, -1)), every=None, rows=500)
    assert [(w["rows"], w["start"][:7]) for w in shuffled] == [(500, "2024-01"), (500, "2024-02"), (200, "2024-05")]
    for timed in (True, False):
        stream, options = STREAM if timed else STREAM.replace(times=None), {"every": None, "rows": 500}
        for at, cut in enumerate((slice(700), slice(700, None))):
            dr.write(stream.take(cut), tmp_path / f"{timed}/{at}.parquet")
            found = windows(tmp_path / str(timed), state=tmp_path / f"{timed}.state", **options)
        assert found == windows(stream, **options)


@pytest.mark.slow
def test_resuming_counts_each_row_once(tmp_path, expected):
    logs, state = tmp_path / "logs", tmp_path / "state"
    early, late = STREAM.take(slice(100, 500)), STREAM.take(np.r_[500:1200, :100])
    dr.write(unlabelled(early.take(slice(250))), logs / "now.parquet")
    assert rows(logs, state=state) == rows(logs, state=state) == [200, 50]
    dr.write(unlabelled(early), logs / "now.parquet")  # It grows.
    assert rows(logs, state=state) == [200, 200]
    dr.write(early.take(slice(None, None, -1)), logs / "now.parquet")  # Labels arrive, and it is sorted again.
    assert windows(logs, state=state)[0]["measured"]["rows"] == 200
    (logs / "now.parquet").rename(logs / "old.parquet")  # It is rotated, and the next one has late rows.
    dr.write(late, logs / "now.parquet")
    assert windows(logs, state=state) == expected
    (logs / "old.parquet").unlink()
    (logs / "copy.parquet").write_bytes((logs / "now.parquet").read_bytes())
    assert windows(logs, state=state) == expected


def test_early_labels_that_show_harm_are_not_passed_as_ok():
    def level(labelled, wrong):
        labels = (month(2).labels + wrong) % 4
        names = np.where(np.arange(300) < labelled, np.array(REFERENCE.classes)[labels], "")
        return windows(month(2).replace(labels=names))[0]["verdict"]["level"]

    assert [level(150, 0), level(30, 1), level(150, 1)] == ["ok", "caution", "alarm"]


FLIPPED = STREAM.replace(labels=(STREAM.labels + 1) % 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "history",
    [
        pytest.param([{"a": STREAM}, {"a": FLIPPED}, {"a": STREAM}], id="put back"),
        pytest.param([{"a": STREAM.take(np.r_[:1200, 7, 9])}, {"a": STREAM}], id="cleaned"),
        pytest.param([{"a": STREAM.replace(logits=STREAM.logits.round(2))}, {"a": STREAM}], id="rounded"),
        pytest.param([{"a": STREAM.take(slice(None, None, -1))}, {"b": STREAM}], id="sorted and renamed"),
        pytest.param([{at: STREAM.take(slice(at, at + 30)) for at in range(0, 1200, 30)}, {"a": STREAM}], id="joined"),
        pytest.param([{"a": STREAM, "b": unlabelled(STREAM)}], id="a copy without labels"),
    ],
)
def test_a_rewritten_log_is_counted_as_it_now_stands(tmp_path, expected, history):
    for files in history:
        for old in tmp_path.glob("*.csv"):
            old.unlink()
        for name, outputs in files.items():
            dr.write(outputs, tmp_path / f"{name}.csv")
        found = windows(tmp_path, state=tmp_path / "state")
    assert [(w["rows"], w["measured"]) for w in found] == [(w["rows"], w["measured"]) for w in expected]


@pytest.mark.slow
def test_new_rows_that_look_like_deleted_ones_are_added(tmp_path):
    for seed in range(3):
        coarse = classifier(300, seed=seed).replace(embeddings=None, times=["2024-01-01"] * 300)
        dr.write(coarse.replace(logits=coarse.logits.round()), path := tmp_path / f"{seed}.csv")
        timeline = dr.monitor(REFERENCE, tmp_path, every="month", state=tmp_path / "state").to_dict()
        path.unlink()
    assert (timeline["stream"]["rows"], timeline["notes"]) == (900, [])


@pytest.mark.slow
@pytest.mark.parametrize("ids", [None, np.arange(1200)])
def test_a_rolling_export_is_counted_once_or_named(tmp_path, ids):
    for cut in (slice(800), slice(400, None)):
        dr.write(STREAM.replace(ids=ids).take(cut), tmp_path / "log.csv")
        timeline = dr.monitor(REFERENCE, tmp_path, every="month", state=tmp_path / "state").to_dict()
    warned = any("versions of log.csv" in note for note in timeline["notes"])
    assert (timeline["stream"]["rows"], warned) == ((1600, True) if ids is None else (1200, False))


@pytest.mark.slow
def test_overlapping_exports_count_once(tmp_path, expected):
    for at, cut in enumerate((slice(700), slice(400, None))):
        dr.write(STREAM.replace(ids=np.arange(1200)).take(cut), tmp_path / f"by-id/{at}.parquet")
    for at, cut in enumerate((slice(700), slice(None), slice(50))):
        dr.write(STREAM.take(cut), tmp_path / f"growing/{at}.parquet")
    assert windows(tmp_path / "growing") == expected
    assert windows(tmp_path / "by-id") == windows(STREAM.replace(ids=np.arange(1200)))


def test_a_state_of_another_run_is_refused_and_kept(tmp_path):
    windows(month(1), state=(state := tmp_path / "state"))
    saved = state.read_bytes()
    with refused("mismatch --every"):
        windows(month(2), state=state, every="day")
    with refused("mismatch"):
        dr.monitor(classifier(100), month(2), every="month", state=state)
    assert state.read_bytes() == saved


def test_a_state_of_the_first_format_still_resumes(tmp_path):
    (state := tmp_path / "state").write_bytes((Path(__file__).parents[1] / "fixtures/monitor-1.state").read_bytes())
    reference = dr.Outputs(probs=np.arange(1, 41) / 64, labels=np.arange(40) % 2)
    later = reference.replace(times=["2024-02-01"] * 40)
    assert [w["rows"] for w in dr.monitor(reference, later, every="month", state=state).windows] == [40, 40]


def test_large_windows_are_sampled_but_counted_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(_tally, "MOST_ROWS", 200)
    for at in range(3):
        dr.write(month(1, 720).take(slice(at, None, 3)), tmp_path / f"{at}.parquet")
    timeline = dr.monitor(REFERENCE, tmp_path, every="month")
    assert timeline.windows[0]["rows"] == timeline.windows[0]["measured"]["rows"] == 720
    assert "200 random rows" in timeline.to_dict()["notes"][0]


def test_the_audit_keeps_a_uniform_sample_of_a_large_file(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(_sampled, "FEWEST_ROWS", 600)
    monkeypatch.setattr(_sampled, "MOST_ROWS", 600)
    target = classifier(4000, seed=1).replace(ids=np.arange(4000), labels=None)
    for at in range(8):
        dr.write(target.take(slice(500 * at, 500 * at + 500)), tmp_path / f"target/{at}.parquet")
    dr.write(REFERENCE, tmp_path / "reference.npz")
    report = json.loads(cli("audit", tmp_path / "reference.npz", tmp_path / "target", "--json").out)
    assert report["target"]["rows"] == 4000 and "600 random ones" in report["notes"][0]
    assert all(row["id"] == str(row["row"]) for row in report["rows_to_look_at"])
    assert np.bincount(_sampled.read_sampled(tmp_path / "target").positions // 1000).min() > 120


@pytest.mark.slow
def test_regression_and_what_moved():
    stream = concatenate([month(1, 500, regressor), month(2, 500, regressor, offset=1.5)])
    timeline = dr.monitor(regressor(600), unlabelled(stream), every="month")
    calm, moved = timeline.windows
    assert (calm["shift"]["detected"], moved["verdict"]["level"]) == (False, "alarm")
    assert moved["shift"]["features"][0]["name"] == stream.feature_names[0]
    assert "What moved" in timeline.to_html()


@pytest.mark.slow
def test_the_command_writes_the_page_and_the_metrics(cli, tmp_path, monkeypatch, expected):
    monkeypatch.chdir(tmp_path)
    dr.write(REFERENCE, "reference.npz")
    dr.write(STREAM, "log.parquet")
    run = cli("monitor", "reference.npz", "log.parquet", "--every", "month", "--out", "out", "--prometheus", "m.prom")
    assert run.code == 0 and "raised an alarm: 2024-04" in run.out
    assert json.loads(Path("out/report.json").read_text())["windows"] == expected
    samples = [line for line in Path("m.prom").read_text().splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r'deadreckon_\w+(\{\w+="\w+"\})? [\d.e-]+', line) for line in samples)
    assert {'deadreckon_shift{kind="label"} 1', "deadreckon_rows 1200"} <= set(samples)
    for arguments, message in [
        (["--every", "fortnight"], "must be one of"),
        ([], "either --every"),
        (["--every", "day", "--timezone", "Mars"], "no time zone"),
        (["--every", "day", "--prometheus", "log.parquet"], "also an input"),
    ]:
        refused = cli("monitor", "reference.npz", "log.parquet", *arguments)
        assert refused.code == 2 and message in refused.err
