"""Limits, damaged files and interrupted writes."""

import gzip
import io
import os
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from refusals import refused

import deadreckon as dr
from deadreckon._base import limits
from deadreckon.io import atomic, refuse_overwrite, shards

FORMATS = ["npz", "safetensors", "csv", "parquet", "jsonl", "xlsx"]
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's resource limits and signals")
SMALL = dr.Outputs(logits=np.arange(12.0).reshape(4, 3), labels=[0, 1, 2, 0], ids=list("abcd"))

CAPPED_READ = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
import pyarrow, deadreckon as dr
pyarrow.set_memory_pool(pyarrow.system_memory_pool())
for path in sys.argv[1:]:
    try:
        dr.read(path)
    except dr.InputError as error:
        print(error)
"""


def claimed_npz(path, shape, truthful=True):
    """An archive whose directory promises an array that is not there."""
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("logits.npy", header.getvalue() + bytes(2**16))
        archive.filelist[0].file_size += 8 * shape[0] * shape[1] * truthful


@pytest.mark.slow
@linux
def test_files_past_the_limits_are_refused_within_a_gibibyte(tmp_path):
    claimed_npz(tmp_path / "huge.npz", (10**9, 10))
    claimed_npz(tmp_path / "lying.npz", (10**9, 10), truthful=False)
    claimed_npz(tmp_path / "classes.npz", (10**4, limits.MAX_CLASSES + 1))
    np.savez_compressed(tmp_path / "wide.npz", embeddings=np.zeros((1, limits.MAX_DIMENSIONS + 1)))
    (tmp_path / "columns.csv").write_text("a," * 10**6)
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"a" * 2**24) * 200)
    (tmp_path / "line.jsonl.gz").write_bytes(gzip.compress(b"a" * 2**24) * 200)
    with (tmp_path / "header.safetensors").open("wb") as file:
        file.write((limits.MAX_HEADER_BYTES + 1).to_bytes(8, "little"))
        file.truncate(2 * limits.MAX_HEADER_BYTES)
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "")
        archive.filelist[0].file_size = 2 * limits.MAX_WORKBOOK_BYTES
    (tmp_path / "shards").mkdir()
    pq.write_table(pa.table({"prob": np.zeros(10**7, np.int8)}), tmp_path / "shards/0.parquet")
    for i in range(1, 220):
        (tmp_path / f"shards/{i}.parquet").hardlink_to(tmp_path / "shards/0.parquet")
    expected = {
        "huge.npz": "16 GiB",
        "lying.npz": "smaller than its shape",
        "classes.npz": "limit",
        "wide.npz": "65,537 dimensions",
        "columns.csv": "32,768",
        "line.csv.gz": "4 MiB",
        "line.jsonl.gz": "4 MiB",
        "header.safetensors": "64 MiB",
        "book.xlsx": "1 GiB",
        "shards": "16 GiB",
    }
    done = subprocess.run([sys.executable, "-c", CAPPED_READ, *expected], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for line, (name, words) in zip(done.stdout.splitlines(), expected.items(), strict=True):
        assert line.startswith(f"{name}: ")
        assert words in line


def test_pickles_are_never_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", probs=[0.5], labels=np.array(["a"], object))
    with refused("unsupported 'labels'"):
        dr.read(tmp_path / "a.npz")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("ending", FORMATS)
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, ending):
    path, rng, refused = tmp_path / f"a.{ending}", np.random.default_rng(0), 0
    dr.write(SMALL, path)
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    for trial in range(30):
        data = whole.copy() if trial % 3 else whole[: rng.integers(1, len(whole))].copy()
        data[rng.integers(len(data), size=2)] = rng.integers(256, size=2)
        path.write_bytes(data.tobytes())
        try:
            assert len(dr.read(path)) <= len(SMALL)
        except dr.InputError as error:
            assert str(error).startswith(str(path))
            refused += 1
    assert refused >= 5


INTERRUPTED_WRITE = """
import os, signal, sys
from deadreckon.cli._run import run
from deadreckon.io._table_out import table_writer
signal.signal(signal.SIGINT, signal.default_int_handler)
def command():
    with table_writer("a.csv") as append:
        append({"x": list(range(10_000))})
        os.kill(os.getpid(), int(sys.argv[1]))
        append({"x": [1]})
run(command)
"""


@pytest.mark.slow
@linux
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_write_leaves_the_old_file(tmp_path, name):
    (tmp_path / "a.csv").write_text("old")
    number = getattr(signal, name)
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPTED_WRITE, str(int(number))], cwd=tmp_path, capture_output=True
    )
    assert done.returncode in (-number, 128 + number)
    assert (tmp_path / "a.csv").read_text() == "old"
    # Outside Linux's own file systems a killed process leaves its hidden draft, which no reader takes for a shard.
    left = list(tmp_path.iterdir()) if name != "SIGKILL" or allows_nameless_files(tmp_path) else shards(tmp_path)
    assert left == [tmp_path / "a.csv"]


def allows_nameless_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return True


@linux
def test_a_write_is_atomic_without_nameless_files_too(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "O_TMPFILE", 0)
    dr.write(SMALL, tmp_path / "a.csv.gz")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "a.csv.gz") as file:
        file.write(b"half")
        assert len(list(tmp_path.iterdir())) == 2
        raise KeyboardInterrupt
    assert [len(dr.read(file)) for file in tmp_path.iterdir()] == [4]


FULL_DISK = """
import resource, sys, numpy as np, deadreckon as dr
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
for path in sys.argv[1:]:
    try:
        dr.write(dr.Outputs(logits=np.random.default_rng(0).normal(size=(2000, 3))), path)
    except OSError as error:
        print(error.filename)
"""


@pytest.mark.slow
@linux
def test_a_full_disk_leaves_the_old_file_and_names_it(tmp_path):
    names = [f"a.{ending}" for ending in FORMATS]
    for name in names:
        (tmp_path / name).write_text("old")
    done = subprocess.run([sys.executable, "-c", FULL_DISK, *names], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == names, done.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == dict.fromkeys(names, "old")


def test_a_replaced_file_keeps_its_permissions_and_links(tmp_path):
    (tmp_path / "a.npz").touch(0o600)
    (tmp_path / "link.npz").symlink_to("a.npz")
    dr.write(SMALL, tmp_path / "link.npz")
    assert len(dr.read(tmp_path / "a.npz")) == 4
    assert (tmp_path / "a.npz").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("source", ["a.csv", ".", "*.csv"])
def test_no_input_is_overwritten(tmp_path, source):
    (tmp_path / "a.csv").write_text("old")
    refuse_overwrite(tmp_path / "report.html", [tmp_path / source, None])
    with refused("would_overwrite"):
        refuse_overwrite(tmp_path / "a.csv", [tmp_path / source])
