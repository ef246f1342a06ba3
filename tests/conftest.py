import logging
import os
import re
import sys

# Two test processes share the cores, and peers must not report home.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.update(NML_DISABLE_USAGE_LOGGING="1", DO_NOT_TRACK="1", HF_HUB_DISABLE_TELEMETRY="1")

from types import SimpleNamespace

import pytest

HEAVY_IMPORT = re.compile(
    r"^(import|from) (torch|timm|transformers|deadreckon\.nn|small_language_models|playwright|manual)\b", re.MULTILINE
)


class WithoutTorch:
    """Makes importing PyTorch fail, as it does where PyTorch is not installed."""

    def find_spec(self, name, path, target=None):
        if name == "torch":
            raise ModuleNotFoundError("The quick tests run without PyTorch.", name=name)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out slow tests, and those that need PyTorch")


def pytest_configure(config):
    if config.getoption("quick"):
        config.option.markexpr = "not slow"
        os.environ["HF_HUB_OFFLINE"] = "1"
        sys.meta_path.insert(0, WithoutTorch())


def pytest_ignore_collect(collection_path, config):
    module = collection_path / "conftest.py" if collection_path.is_dir() else collection_path
    if config.getoption("quick") and module.suffix == ".py" and module.exists():
        return HEAVY_IMPORT.search(module.read_text(encoding="utf-8")) is not None or None
    return None


@pytest.fixture
def cli(capsys):
    """Run the command line in this process; gives .code, .out and .err."""
    from deadreckon.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


@pytest.fixture(scope="module")
def client():
    """A real cluster of two worker processes."""
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
