"""Every row is counted once, whatever happens to the files."""

import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import deltalake
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from refusals import refused
from synthetic import classifier, unlabelled

import deadreckon as dr
from deadreckon.workflows.monitor import _monitor, _tally
from deadreckon.workflows.monitor._windows import without_any_output

REFERENCE = classifier(300).replace(embeddings=None)


def log(rows=300, seed=1, day="2024-01-01"):
    outputs = classifier(rows, seed=seed).replace(embeddings=None)
    return outputs.replace(times=np.datetime64(f"{day}T00:00") + np.arange(rows))


def run(stream, **options):
    return dr.monitor(REFERENCE, stream, **({"every": "month"} | options)).to_dict()


def test_rows_with_ids_are_exact_beyond_the_sample_and_after_their_file_has_gone(tmp_path, monkeypatch):
    monkeypatch.setattr(_tally, "MOST_ROWS", 200)
    rows, state = log(2000).replace(ids=np.arange(2000)), tmp_path / "state"
    dr.write(unlabelled(rows.take(slice(1200))), first := tmp_path / "logs/1.parquet")
    run(first.parent, state=state)
    first.unlink()
    dr.write(rows.take(np.r_[40:2000, :40, 500:540]), tmp_path / "logs/2.parquet")
    [window] = run(first.parent, state=state)["windows"]
    assert window["rows"] == window["measured"]["rows"] == 2000
    assert window["measured"]["accuracy"]["value"] == pytest.approx(np.mean(rows.labels == rows.predictions))
    assert stat.S_IMODE(state.stat().st_mode) == 0o600


def test_files_that_only_begin_alike_both_count(tmp_path):
    first, second = (log(seed=seed).replace(times=None) for seed in (1, 2))
    dr.write(first, tmp_path / "1.csv")
    dr.write(dr.outputs.concatenate([first.take(slice(40)), second]), tmp_path / "2.csv")
    assert run(tmp_path, every=None, rows=1000)["stream"]["rows"] == 640


@pytest.mark.slow
@pytest.mark.parametrize("timed", [True, False])
def test_a_file_that_grew_and_was_rotated_between_runs_counts_once(tmp_path, timed):
    rows = log(600) if timed else log(600).replace(times=None)
    options = {"every": None, "rows": 250, "state": tmp_path / "state"}
    dr.write(rows.take(slice(200)), tmp_path / "now.csv")
    run(tmp_path, **options)
    dr.write(rows.take(slice(400)), tmp_path / "2024.csv")
    dr.write(rows.take(slice(400, None)), tmp_path / "now.csv")
    assert [window["rows"] for window in run(tmp_path, **options)["windows"]] == [250, 250, 100]


def test_a_compacted_delta_table_counts_its_live_rows(tmp_path):
    dr.write(log(), tmp_path / "rows.parquet")
    rows = pq.read_table(tmp_path / "rows.parquet")
    for table in (rows, rows.sort_by("logit_c0").slice(20)):
        deltalake.write_deltalake(tmp_path / "table", table, mode="overwrite")
        assert run(tmp_path / "table", state=tmp_path / "state")["stream"]["rows"] == len(table)


def test_redelivered_rows_change_nothing(tmp_path):
    rows = log().replace(ids=np.arange(300))
    dr.write(rows, tmp_path / "1.csv")
    once = run(tmp_path)["windows"]
    dr.write(rows.take(np.argsort(rows.logits[:, 0])), tmp_path / "2.csv")
    assert run(tmp_path)["windows"] == once


def test_equal_files_in_two_partitions_both_count(tmp_path):
    for day in ("2024-01-01", "2024-02-01"):
        dr.write(log(50).replace(times=None), tmp_path / f"date={day}/part.parquet")
    assert [window["rows"] for window in run(tmp_path)["windows"]] == [50, 50]


def test_a_state_belongs_to_its_reading_options(tmp_path):
    dr.write(log(), tmp_path / "log.csv")
    run(tmp_path, state=tmp_path / "state")
    with refused("mismatch --label"):
        run(tmp_path, state=tmp_path / "state", label="truth")


def test_two_runs_on_one_state_lose_nothing(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(lambda seed: run(log(seed=seed, day=f"2024-01-0{seed}"), state=tmp_path / "state"), (1, 2))
        assert sorted(result["stream"]["rows"] for result in runs) == [300, 600]


@pytest.mark.parametrize("options", [{}, {"every": None, "rows": 500}])
@pytest.mark.parametrize("stray", ["2252-01-01", "1970-01-01"])
def test_a_stray_date_opens_no_window(options, stray):
    times = log().times.copy()
    times[7] = stray
    result = run(log().replace(times=times), **options)
    assert len(result["windows"]) == 1
    if stray > "2024" or not options:
        assert result["stream"]["rows"] == 299 and ": 1" in result["notes"][0]


@pytest.mark.parametrize("ending", ["csv", "parquet", "npz"])
def test_empty_scores_are_counted_and_fail_a_check(tmp_path, ending):
    rows = dr.outputs.concatenate([log(), log(20, day="2024-02-01")])
    logits = rows.logits.copy()
    logits[np.r_[5, 300:320]] = np.nan
    path = tmp_path / f"log.{ending}"
    if ending == "npz":
        np.savez(path, logits=logits, times=rows.times, classes=rows.classes)
    else:
        frame = pd.DataFrame(logits, columns=[f"logit_{name}" for name in rows.classes]).assign(time=rows.times)
        getattr(frame, f"to_{ending}")(path)
    timeline = dr.monitor(REFERENCE, path, every="month")
    partly, wholly = timeline.windows
    assert (partly["rows"], partly["checks"][0]["problem"]) == (299, "unreadable")
    assert wholly["verdict"]["level"] == "alarm" and "deadreckon_verdict 2" in timeline.to_prometheus()
    assert "left out: 21" in timeline.to_html() and "left out: 21" in str(timeline)


@pytest.mark.slow
def test_looks_at_a_filling_window_share_its_rate(tmp_path, monkeypatch):
    spent, samples = [], []

    def record(assessor, sample, counts, rate, unreadable):
        spent.append(rate)
        samples.append(sample)
        return without_any_output(1)

    monkeypatch.setattr(_monitor, "assess_window", record)
    rows = log().replace(ids=np.arange(300), units=np.arange(300) // 3)
    for end in (*range(10, 301, 10), 300):
        dr.write(rows.take(slice(end)), tmp_path / "1.parquet")
        run(tmp_path, state=tmp_path / "state")
    dr.write(log(day="2024-02-01").replace(ids=np.arange(300)), tmp_path / "2.parquet")
    run(tmp_path, state=tmp_path / "state")
    assert len(spent) == 32 and 0.9 < sum(spent[:31]) / (0.05 * _monitor.allowance(1)) < 1
    for name in ("ids", "units", "times", "labels"):
        np.testing.assert_array_equal(getattr(samples[30], name), getattr(rows, name))


def test_a_released_state_reads_its_present_files_again_and_keeps_the_rest(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/monitor-1-files", tmp_path, dirs_exist_ok=True)
    reference = dr.Outputs(probs=np.arange(1, 41) / 64, labels=np.arange(40) % 2)
    for _ in range(2):
        timeline = dr.monitor(reference, tmp_path / "logs", every="month", state=tmp_path / "state")
        assert [(w["rows"], w["measured"]["rows"]) for w in timeline.windows] == [(40, 40), (40, 40)]
