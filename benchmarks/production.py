"""Speed of the commands that a team schedules, each beside its floor or its peer in the same run.

OMP_NUM_THREADS=1 python benchmarks/production.py [PART...] [--evidently PYTHON] [--nannyml PYTHON] [--clock]

Times are the least CPU time of a few turns. With --clock, for two threads on free cores, they are by the clock.
"""

import argparse
import asyncio
import json
import resource
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import deadreckon as dr
from deadreckon.workflows.guard import apply_to_file

OURS = [sys.executable, "-m", "deadreckon"]
FRAMES = "import sys, pandas as pd; old, new = map(pd.read_parquet, sys.argv[1:3]); inputs = list(new.columns[:-1])\n"
PEERS = {
    "evidently": FRAMES
    + """
from evidently import Report
from evidently.presets import DataDriftPreset
Report([DataDriftPreset()]).run(new, old[new.columns]).save_html(sys.argv[3] + ".html")
""",
    "nannyml": FRAMES
    + """
import nannyml
for side in (old, new):
    side["decision"] = 1 * (side["prob_1"] > 0.5)
roles = dict(y_pred_proba="prob_1", y_pred="decision", y_true="label", problem_type="classification_binary")
nannyml.CBPE(metrics=["accuracy"], chunk_number=1, **roles).fit(old).estimate(new)
nannyml.UnivariateDriftCalculator(column_names=inputs, chunk_number=1).fit(old).calculate(new)
""",
}
EMPTY_SERVER = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.post("/decide")
async def empty():
    return {}
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning", access_log=False)
"""


def tables(folder: Path, rows: int, numeric: int, categorical: int) -> list[Path]:
    """A labelled reference, and a target whose numbers have all moved."""
    folder.mkdir(exist_ok=True)
    files = [folder / "reference.parquet", folder / "target.parquet"]
    for side, file in enumerate(files):
        rng = np.random.default_rng(side)
        x = rng.normal(0.2 * side, size=(numeric + 1, rows))
        columns = {f"x{at}": x[at] for at in range(numeric)}
        columns |= {f"c{at}": rng.choice(list("abcdefgh"), rows) for at in range(categorical)}
        columns["prob_1"] = 1 / (1 + np.exp(-2 * x[0]))
        pq.write_table(
            pa.table(columns | ({} if side else {"label": 1 * (rng.random(rows) < columns["prob_1"])})), file
        )
    return files


def ten_classes(rows: int, seed: int) -> dr.Outputs:
    rng, means = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(10, 12))
    labels = rng.integers(10, size=rows)
    x = (means[labels] + rng.normal(size=(rows, 12))).astype(np.float32)
    return dr.Outputs(logits=(x @ means.T - (means**2).sum(axis=1) / 2).astype(np.float32), features=x, labels=labels)


def least_seconds(commands: list[list], arguments: argparse.Namespace) -> list[float]:
    """Whole processes take turns, so that a busy spell falls on all of them alike."""

    def now() -> float:
        return time.perf_counter() if arguments.clock else sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def seconds(command: list) -> float:
        start = now()
        subprocess.run(command, check=True, capture_output=True)
        return now() - start

    return np.min([list(map(seconds, commands)) for _ in range(arguments.turns)], axis=0).tolist()


def startup(folder: Path, arguments: argparse.Namespace) -> None:
    for side in (0, 1):
        dr.write(ten_classes(500, side + 1).replace(**({"labels": None} if side else {})), folder / f"{side}.npz")
    commands = [
        [sys.executable, "-c", "import numpy, scipy.stats, pyarrow"],
        [*OURS, "audit", *tables(folder, 500, 5, 1)],
        [*OURS, "audit", folder / "0.npz", folder / "1.npz"],
    ]
    floor, *ours = least_seconds(commands, arguments)
    for name, seconds in zip(("a shifted table", "ten classes' arrays"), ours, strict=True):
        print(f"small audit of {name}: {seconds:.2f} s, {seconds - floor:+.2f} s on the imports' (goal: +0.5)")


def guard(folder: Path, arguments: argparse.Namespace, rows: int = 500_000) -> None:
    fitted, seconds = dr.Guard.fit(ten_classes(10_000, 1)), []
    dr.write(ten_classes(rows, 2).replace(labels=None), folder / "rows.parquet")
    now = time.perf_counter if arguments.clock else time.process_time
    for _ in range(arguments.turns):
        start = now()
        apply_to_file(fitted, folder / "rows.parquet", folder / "decisions.parquet")
        seconds.append(now() - start)
    print(f"guard apply: {1e6 * min(seconds) / rows:.1f} µs a row, Parquet to Parquet (goal: 3)")


def wide(folder: Path, arguments: argparse.Namespace) -> None:
    shapes = {"20 numeric": (20, 0), "200 categorical": (0, 200), "2,000 numeric": (2000, 0)}
    commands = [[*OURS, "audit", *tables(folder / name, 2000, *shape)] for name, shape in shapes.items()]
    times = least_seconds(commands, arguments)
    for name, seconds in zip(shapes, times, strict=True):
        print(f"{name} columns: {seconds:.1f} s, {seconds / times[0]:.1f} times the first (goal: 3)")


def peers(folder: Path, arguments: argparse.Namespace) -> None:
    files = tables(folder, 100_000, 40, 10)
    commands = {"deadreckon": [*OURS, "audit", *files, "--out", folder / "report"]}
    for name, script in PEERS.items():
        if python := getattr(arguments, name):
            commands[name] = [python, "-c", script, *files, folder / name]
    times = least_seconds(list(commands.values()), arguments)
    for name, seconds in zip(commands, times, strict=True):
        print(f"100,000 rows a side, {name}: {seconds:.1f} s, {seconds / times[0]:.1f} times ours")


async def load(port: int, body: bytes, requests: int, connections: int) -> None:
    message = b"POST /decide HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for _ in range(requests // connections):
            writer.write(message)
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
        writer.close()

    await asyncio.gather(*(client() for _ in range(connections)))


def served(command: list, body: bytes) -> dict[int, tuple[float, float, float]]:
    """By connections: requests a second by the clock, those a CPU second of the server, and its MB afterwards."""
    import psutil

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*command, str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            process, found = psutil.Process(server.pid), {}
            while not any(c.status == "LISTEN" for c in process.net_connections()):
                assert server.poll() is None
                time.sleep(0.1)
            asyncio.run(load(port, body, 640, 64))
            for connections, requests in ((1, 1000), (16, 6400), (64, 12_800)):
                clock, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
                asyncio.run(load(port, body, requests, connections))
                rates = requests / (time.perf_counter() - clock), requests / (sum(process.cpu_times()[:2]) - cpu)
                found[connections] = *rates, process.memory_info().rss / 2**20
            return found
        finally:
            server.terminate()


def serve(folder: Path, _: argparse.Namespace) -> None:
    dr.Guard.fit(ten_classes(10_000, 1)).save(folder / "model.guard")
    body = json.dumps({"rows": dr.to_table(ten_classes(1, 2).replace(labels=None)).to_pylist()}).encode()
    empty = served([sys.executable, "-c", EMPTY_SERVER], body)
    for connections, (rate, per_cpu, megabytes) in served(
        [*OURS, "serve", folder / "model.guard", "--port"], body
    ).items():
        shares = f"{rate / empty[connections][0]:.2f} of an empty route's, {per_cpu / empty[connections][1]:.2f} by CPU"
        print(
            f"serve, {connections} connections: {rate:,.0f} requests a second, {shares} (goal: 0.5); {megabytes:.0f} MB"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (startup, guard, wide, peers, serve)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for peer in PEERS:
        parser.add_argument(f"--{peer}", metavar="PYTHON", help="An interpreter that has it.")
    parser.add_argument("--turns", type=int, default=2)
    parser.add_argument("--clock", action="store_true")
    given = parser.parse_args()
    for chosen in given.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[chosen](Path(scratch), given)
