import os
import signal

import numpy as np
import pytest

import deadreckon as dr
from deadreckon.models import _chunks


@pytest.mark.slow
def test_collect_matches_the_local_run_though_a_worker_dies(client, models, folder, tmp_path, monkeypatch):
    mark = tmp_path / "killed"

    def sabotage():
        computed = _chunks._computed

        def fatal(job, items):
            if items[0].endswith("dog/0.png") and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return computed(job, items)

        _chunks._computed = fatal

    client.run(sabotage)
    monkeypatch.setitem(_chunks.CHUNK_ROWS, "image", 4)
    folder("pets", ("cat", "dog"))
    there = dr.collect(models / "timm", "pets", batch_size=4, out="out.npz", scheduler=client.scheduler.address)
    here = dr.collect(models / "timm", "pets", batch_size=4)
    assert mark.exists() and there.ids.tolist() == here.ids.tolist() and len(there) == 16
    np.testing.assert_allclose(there.logits, here.logits, atol=1e-5)
