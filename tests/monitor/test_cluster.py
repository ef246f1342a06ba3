"""On a real cluster of two worker processes, bound to 127.0.0.1."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from refusals import was_refused
from synthetic import classifier

import deadreckon as dr
from deadreckon.io._stream import Piece

pytest.importorskip("distributed")
REFERENCE = classifier(400)


@pytest.fixture
def log(tmp_path):
    for shard in range(8):
        times = np.datetime64("2024-01-01") + np.random.default_rng(shard).integers(90, size=150)
        dr.write(classifier(150, seed=1 + shard).replace(times=times), tmp_path / f"log/{shard}.parquet")
    return tmp_path / "log"


@pytest.fixture
def killed(client, tmp_path):
    """Makes the first worker that reaches the sixth shard die on the spot. The path exists once one has."""
    mark = tmp_path / "killed"

    def sabotage():
        read = Piece._read

        def fatal(piece, **options):
            if piece.path.name == "5.parquet" and not mark.exists():
                Path(mark).touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return read(piece, **options)

        Piece._read = fatal

    client.wait_for_workers(2)
    client.run(sabotage)
    return mark


@pytest.mark.slow
def test_monitor_matches_the_local_run_though_a_worker_dies(client, log, killed):
    found = dr.monitor(REFERENCE, log, every="month", scheduler=client.scheduler.address).to_dict()
    assert killed.exists() and found["stream"]["rows"] == 1200
    assert found == dr.monitor(REFERENCE, log, every="month").to_dict()


@pytest.mark.slow
def test_the_guard_matches_the_local_run_though_a_worker_dies(client, log, killed, cli, monkeypatch):
    monkeypatch.chdir(log.parent)
    dr.Guard.fit(REFERENCE).save("model.guard")
    there = cli("guard", "apply", "model.guard", "log", "--out", "there.csv", "--scheduler", client.scheduler.address)
    here = cli("guard", "apply", "model.guard", "log", "--out", "here.csv")
    assert killed.exists() and (there.code, there.out) == (0, here.out)
    assert Path("there.csv").read_bytes() == Path("here.csv").read_bytes()
    assert len(Path("here.csv").read_text().splitlines()) == 1201


@pytest.mark.slow
def test_bad_input_on_a_worker_is_one_message(client, log, cli):
    dr.write(classifier(50, k=3), log.parent / "reference.npz")
    run = cli("monitor", log.parent / "reference.npz", log, "--every", "day", "--scheduler", client.scheduler.address)
    assert was_refused(run, "mismatch") and "Traceback" not in run.err


@pytest.mark.slow
def test_workers_start_a_cluster_of_their_own(log):
    assert dr.monitor(REFERENCE, log, rows=500, workers=2).windows == dr.monitor(REFERENCE, log, rows=500).windows


@pytest.mark.slow
def test_a_scheduler_without_workers_says_so():
    import distributed

    from deadreckon._base.cluster import mapper

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False, "protocol": "tcp"}
    with (
        distributed.LocalCluster(n_workers=0, **options) as cluster,
        pytest.warns(match="has no workers"),
        mapper(cluster.scheduler_address),
    ):
        pass
