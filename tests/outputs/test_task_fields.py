import pytest
from refusals import refused

import deadreckon as dr
from deadreckon.outputs import concatenate
from deadreckon.outputs.tasks import TASKS


class Forecasts(type(TASKS["regression"])):
    name = "with_horizons"
    task_fields = ("horizon",)


@pytest.mark.parametrize("ending", ["npz", "safetensors"])
def test_a_tasks_own_fields_go_with_their_rows(ending, tmp_path, monkeypatch):
    monkeypatch.setitem(TASKS, Forecasts.name, Forecasts())
    rows = dr.Outputs(predictions=[1.5, 2.5, 3.5], task=Forecasts.name, task_fields={"horizon": [1, 2, 3]})
    moved = concatenate([rows.take([2]), rows.take([0])]).replace(labels=[3.0, 1.0])
    dr.write(moved, tmp_path / f"rows.{ending}")
    back = dr.read(tmp_path / f"rows.{ending}")
    assert (back.task, back.task_fields["horizon"].tolist()) == (Forecasts.name, [3, 1])
    with refused("unsupported"):
        dr.write(moved, tmp_path / "rows.csv")
    with refused("missing 'horizon'"):
        dr.Outputs(predictions=[1.5], task_fields={"horizon": [1]})
