"""Use one extra in an environment that has no other, for ``check-install``. Nothing here reaches the network.

python tools/use_extra.py NAME
python tools/use_extra.py --missing    in an environment with none: each use must name the extra to install
"""

import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np

import deadreckon as dr
from deadreckon.cli import app

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(size=(300, 4)).astype(np.float32)
ROWS = dr.Outputs(logits=POINTS[:, :2], embeddings=POINTS, labels=POINTS[:, :2].argmax(axis=1))


def command(line: str) -> None:
    app(line.split(), standalone_mode=False)


def delta() -> None:
    with suppress(ModuleNotFoundError):
        import deltalake

        deltalake.write_deltalake("table", dr.to_table(ROWS))
    if not Path("table").exists():
        Path("table/_delta_log").mkdir(parents=True)
        dr.write(ROWS, "table/part.parquet")
    assert len(dr.read("table")) == len(ROWS)


def dask() -> None:
    command("guard apply model.guard rows.parquet --out decisions.csv --workers 1")


def openai() -> None:
    dr.models.language_model("any", url="http://127.0.0.1:8080/v1")


def postgres() -> None:
    import sqlalchemy

    from deadreckon.io._database import Query

    assert sqlalchemy.create_engine(Query.of("postgresql://127.0.0.1/shop#scores").url).driver == "psycopg"


def serve() -> None:
    """It loads the whole server, and then stops at the guard that is not there."""
    with suppress(FileNotFoundError, dr.InputError):
        command("serve absent.guard")


def mlflow() -> None:
    from deadreckon.workflows.notify._mlflow import log_to_mlflow

    assert log_to_mlflow(dr.audit(ROWS), "sqlite:///runs.db", "check")


def faiss() -> None:
    assert dr.embeddings.SafeSearch(index="faiss").fit(ROWS).search(POINTS[:1], k=1).positions[0, 0] == 0


def torch() -> None:
    ensemble = dr.nn.ensemble
    import sentence_transformers  # noqa: F401
    import timm

    network = ensemble(timm.create_model("test_resnet"), members=2)
    assert len(dr.collect(network, RANDOM.random((2, 3, 32, 32), np.float32)).member_logits) == 2


def torchao() -> None:
    from torch import nn
    from torchao import quantization

    network = nn.Sequential(nn.Linear(4, 2))
    old = dr.collect(network, POINTS)
    quantization.quantize_(network, quantization.Int8WeightOnlyConfig())
    assert dr.diff(old, dr.collect(network, POINTS)).flipped < 0.1


def explain() -> None:
    from deadreckon.nn.explanation._attributions import _captum

    assert _captum().IntegratedGradients


def flows() -> None:
    rows = dr.Outputs(features=POINTS)
    assert len(dr.nn.anomalies.SplineFlow(steps=1).fit(rows).score(rows)) == len(rows)


def each_missing_extra_is_named() -> None:
    for use in (delta, dask, openai, postgres, serve, mlflow, faiss, torch):
        try:
            use()
        except ModuleNotFoundError as error:
            assert f'pip install ".[{use.__name__}]"' in str(error), error
        else:
            sys.exit(f"{use.__name__} ran without its extra.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        dr.write(ROWS, "rows.parquet")
        dr.Guard.fit(ROWS).save("model.guard")
        (each_missing_extra_is_named if sys.argv[1] == "--missing" else globals()[sys.argv[1]])()
