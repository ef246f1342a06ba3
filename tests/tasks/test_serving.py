import numpy as np
import pytest
import set_data

import deadreckon as dr

pytest.importorskip("fastapi")
from fastapi.testclient import TestClient

from deadreckon.workflows.serve._app import create_app


def decided(guard, *rows):
    return TestClient(create_app(guard)).post("/decide", json={"rows": rows}).json()["decisions"]


def test_labels_and_anomalies_are_served():
    row = {"prob_war": 0.9, "prob_sport": 0.45, "prob_money": 0.0, "prob_art": 0.0}
    (answer,) = decided(dr.Guard.fit(set_data.labels(300, 0)), row)
    assert (answer["prediction"], answer["set"]) == (["war"], ["sport", "war"])
    guard = dr.Guard.fit(dr.Outputs(features=np.random.default_rng(0).normal(size=(300, 2))))
    assert [answer["causes"] for answer in decided(guard, {"x0": 0, "x1": 0}, {"x0": 0, "x1": 30})] == [[], ["x1"]]


def test_masks_are_not_served_since_their_rows_name_files():
    with pytest.raises(dr.InputError):
        create_app(dr.Guard.fit(set_data.masks(30, 0)))
