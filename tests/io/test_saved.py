"""The format of saved objects."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from refusals import refused

import deadreckon as dr
from deadreckon.io._saved import _checksum, load_object, save_object
from deadreckon.outputs._align import Schema

SCHEMA = Schema("classification", ("=a", "é"), True, 3, ("x",), {"x": ("u", "v")})


def rewrite(path, **changes):
    with safetensors.safe_open(path, "numpy") as file:
        header = file.metadata() | changes
    path.write_bytes(safetensors.numpy.save({}, header | {"sha256": _checksum(header["body"], {})}))


def test_the_first_format_still_loads():
    assert load_object(Path(__file__).parents[1] / "fixtures/schema-1.saved", Schema) == SCHEMA


def test_damage_never_loads_as_something_else(tmp_path):
    path, rng = tmp_path / "a", np.random.default_rng(0)
    save_object(path, Schema("regression", (), False, None, (), {"x": np.arange(20.0)}))
    whole, refused = path.read_bytes(), 0
    for at in range(0, len(whole), 3):
        for data in (whole[:at], whole[:at] + bytes([whole[at] ^ rng.integers(1, 256)]) + whole[at + 1 :]):
            path.write_bytes(data)
            try:
                loaded = load_object(path, Schema)
                assert (loaded.task, loaded.categories["x"].tolist()) == ("regression", list(range(20)))
            except dr.InputError:
                refused += 1
    assert refused > 1.9 * len(whole) / 3


@pytest.mark.parametrize(
    "node",
    [
        {"class": "os.system", "attributes": {}},
        {"class": "schema", "attributes": {}},
        {"class": "schema", "attributes": []},
        {"array": "absent"},
        {"texts": [10**30], "dtype": "datetime64[s]"},
        {"texts": ["a"], "dtype": "datetime64,(1000000000,)f8"},
        {"float": 10**400},
        {"dict": [[[], 1]]},
    ],
)
def test_a_well_sealed_but_wrong_body_is_refused(tmp_path, node):
    save_object(tmp_path / "a", SCHEMA)
    body = {"class": "schema", "attributes": vars(SCHEMA) | {"categories": None, "common": None}}
    rewrite(tmp_path / "a", body=json.dumps(body))
    assert load_object(tmp_path / "a", Schema).dimensions == 3
    body["attributes"]["task"] = node
    rewrite(tmp_path / "a", body=json.dumps(body))
    with refused("bad_file"):
        load_object(tmp_path / "a", Schema)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": "99"}, "bad_file"), ({"kind": "x"}, "bad_file 'x'"), ({"format": "pt"}, "bad_file")],
)
def test_other_files_are_named_for_what_they_are(tmp_path, change, message):
    save_object(tmp_path / "a", SCHEMA)
    rewrite(tmp_path / "a", **change)
    with refused(message):
        load_object(tmp_path / "a", Schema)
