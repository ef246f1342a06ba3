import json
import os
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from scipy.special import expit


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def payments():
    """A fraud model's table under the owner's column names. With ``flipped``, the labels have changed their meaning."""

    def make(rows=600, *, seed=0, day="2025-01-01", flipped=False):
        rng = np.random.default_rng(seed)
        signal = rng.normal(size=rows)
        risk = expit(3 * signal - 1)
        fraud = (rng.random(rows) < risk) != flipped
        columns = {"txn": seed * 10**7 + np.arange(rows), "signal": signal, "shop": rng.choice(["a", "b"], rows)}
        columns["at"] = pd.Timestamp(day) + pd.to_timedelta(np.arange(rows), "s")
        return pd.DataFrame(columns | {"risk": risk, "fraud": np.where(fraud, "yes", "no")})

    return make


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """An empty database's URL, and an engine for it."""
    if request.param == "sqlite":
        yield SimpleNamespace(url=(url := f"sqlite:///{tmp_path}/shop.db"), engine=sa.create_engine(url))
        return
    if not (server := os.environ.get("DEADRECKON_TEST_POSTGRES_URL")):
        pytest.skip("`.ci/run` starts a PostgreSQL server for this.")
    name, address = f"test_{uuid.uuid4().hex}", sa.make_url(server).set(drivername="postgresql+psycopg")
    with sa.create_engine(address, isolation_level="AUTOCOMMIT").connect() as admin:
        admin.exec_driver_sql(f"CREATE DATABASE {name}")
        engine = sa.create_engine(address.set(database=name), poolclass=sa.NullPool)
        yield SimpleNamespace(url=f"{server.rpartition('/')[0]}/{name}", engine=engine)
        admin.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def hook(monkeypatch):
    """A webhook that gives the statuses in ``failures`` first, and keeps what it accepts in ``messages``."""
    monkeypatch.setattr("deadreckon.workflows.notify._webhook.BACKOFF", 0)
    seen = SimpleNamespace(messages=[], failures=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = seen.failures.pop() if seen.failures else 200
            if status == 200:
                seen.messages.append(body["text"])
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        seen.url = f"http://127.0.0.1:{server.server_port}/hook-secret"
        yield seen
        server.shutdown()
