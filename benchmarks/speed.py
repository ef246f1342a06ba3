"""Each operation beside its fastest correct peer, in CPU seconds, with a check that the answers agree.

OMP_NUM_THREADS=1 python benchmarks/speed.py [OPERATION...] [--python OPERATION=PYTHON] [--clock]

A peer runs under this Python unless --python names another. Both sides inherit OMP_NUM_THREADS.
With --clock, `audit` and `tenfold` are timed by the clock, which shows what further cores gain. They must be free.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from resource import RUSAGE_CHILDREN, getrusage
from typing import Any

import _peers
import numpy as np
import scale

import deadreckon as dr
from deadreckon._numerics.neighbours import most_similar

ROWS, CLASSES, DIMENSIONS = 25_000, 1_000, 768
timer = time.process_time
Peer = Callable[..., tuple[np.ndarray, float]]


@cache
def outputs(seed: int, rows: int = ROWS, classes: int = CLASSES, dimensions: int = DIMENSIONS) -> dr.Outputs:
    """An overconfident classifier of Gaussian classes. Seed 0 is the reference, and the others are noisier."""
    means = np.random.default_rng(0).standard_normal((classes, dimensions), np.float32) * (4 / dimensions**0.5)
    rng = np.random.default_rng([1, seed])
    labels = rng.integers(classes, size=rows)
    points = means[labels] + rng.standard_normal((rows, dimensions), np.float32) * (1.1 if seed else 1)
    return dr.Outputs(logits=1.5 * (points @ means.T - (means**2).sum(axis=1) / 2), embeddings=points, labels=labels)


def timed(work: Callable[[], Any], repeats: int = 2) -> tuple[Any, float]:
    """The answer and the least time, which leaves out imports."""
    seconds = []
    for _ in range(repeats):
        start, answer = timer(), work()
        seconds.append(timer() - start)
    return answer, min(seconds)


def temperature(peer: Peer) -> tuple[float, float]:
    ours, seconds = timed(lambda: dr.calibration.Temperature().fit(outputs(0)).temperature_)
    theirs, their_seconds = peer(logits=outputs(0).logits, labels=outputs(0).labels)
    np.testing.assert_allclose(ours, theirs, rtol=2e-3)
    return seconds, their_seconds


def ks(peer: Peer) -> tuple[float, float]:
    before, after = outputs(0), outputs(1)
    theirs, their_seconds = peer(before=before.probs, after=after.probs)
    ours, seconds = timed(lambda: dr.shift.ks_test(before, after).effect)
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)
    return seconds, their_seconds


def mahalanobis(peer: Peer) -> tuple[float, float]:
    """The peer takes many minutes, so it scores 500 and 1,000 rows and its time is extrapolated."""
    before, after = outputs(0), outputs(1)
    ours, seconds = timed(lambda: dr.novelty.Mahalanobis(shrinkage=0).fit(before).score(after))
    runs = [peer(known=before.embeddings, labels=before.labels, new=after.embeddings[:rows]) for rows in (500, 1000)]
    assert np.corrcoef(ours[:1000], runs[1][0])[0, 1] > 0.999
    return seconds, runs[1][1] + (runs[1][1] - runs[0][1]) * (ROWS - 1000) / 500


def mmd(peer: Peer) -> tuple[float, float]:
    before, after = (outputs(seed).take(slice(5000)) for seed in (0, 1))
    ours, seconds = timed(lambda: dr.shift.mmd_test(before, after, permutations=200, max_rows=5000).effect ** 2)
    theirs, their_seconds = peer(before=before.embeddings, after=after.embeddings, permutations=200)
    np.testing.assert_allclose(ours, theirs, rtol=0.03)
    return seconds, their_seconds


def cbpe(peer: Peer) -> tuple[float, float]:
    before, after = outputs(0, 1_000_000, 10, 16), outputs(1, 1_000_000, 10, 16)
    theirs, their_seconds = peer(before=before.probs, labels=before.labels, after=after.probs, sizes=[len(after)])
    ours, seconds = timed(lambda: dr.estimation.CBPE().fit(before).estimate(after))
    np.testing.assert_allclose(ours, theirs, atol=2e-3)
    return seconds, their_seconds


def neighbours(peer: Peer) -> tuple[float, float]:
    gallery, queries = outputs(0).embeddings, outputs(1).embeddings
    ours, seconds = timed(lambda: most_similar(queries, gallery, 50)[0], 1)
    theirs, their_seconds = peer(gallery=gallery, queries=queries, k=50)
    assert (ours == theirs).mean() > 0.999
    return seconds, their_seconds


def audit(_: Peer) -> tuple[float, float]:
    """Against one product of the reference's embeddings by the target's."""
    before, after = outputs(0), outputs(1).replace(labels=None)
    floor = timed(lambda: [(part @ after.embeddings.T)[0, 0] for part in np.array_split(before.embeddings, 10)], 1)[1]
    seconds = timed(lambda: dr.audit(before.take(slice(None)), after.take(slice(None))).to_html())[1]
    size = sum(side.logits.nbytes + side.embeddings.nbytes for side in (before, after)) / 2**20
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        dr.write(before, "before.npz")
        dr.write(after, "after.npz")
        peak = scale.run("audit", "before.npz", "after.npz", "--out", "report")[1]
    print(f"The command peaks at {peak:.0f} MB on {size:.0f} MB of input; the goal is {3 * size + 300:.0f} MB.")
    return seconds, floor


def tenfold(_: Peer) -> tuple[float, float]:
    """An audit of 250,000 target rows against one of 25,000, with 100 classes and 128 dimensions."""
    before, *targets = (outputs(int(rows > 20_000), rows, 100, 128) for rows in (20_000, 250_000, 25_000))
    large, small = (timed(lambda t=target: dr.audit(before, t.replace(labels=None)).to_dict())[1] for target in targets)
    return large, small


def start(_: Peer) -> tuple[float, float]:
    """``deadreckon --help`` against importing NumPy."""

    def seconds(*arguments: str) -> float:
        before = sum(getrusage(RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return sum(getrusage(RUSAGE_CHILDREN)[:2]) - before

    return min(seconds("-m", "deadreckon", "--help") for _ in range(7)), min(
        seconds("-c", "import numpy") for _ in range(7)
    )


OPERATIONS = {f.__name__: f for f in (temperature, ks, mahalanobis, mmd, cbpe, neighbours, audit, tenfold, start)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*", default=list(OPERATIONS))
    parser.add_argument("--python", action="append", default=[], metavar="OPERATION=PYTHON")
    parser.add_argument("--clock", action="store_true")
    arguments = parser.parse_args()
    if arguments.clock:
        if not set(arguments.operations) <= {"audit", "tenfold"}:
            parser.error("--clock is for audit and tenfold, since the peers report CPU time.")
        timer = time.perf_counter
    pythons = dict(pair.split("=", 1) for pair in arguments.python)
    for name in arguments.operations:
        mine, other = OPERATIONS[name](lambda n=name, **arrays: _peers.run(pythons.get(n, sys.executable), n, **arrays))
        print(f"{name:<12} ours {mine:7.2f} s   other {other:8.2f} s   {other / mine:7.2f} times faster", flush=True)
