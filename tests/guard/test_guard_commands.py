import csv
import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from refusals import was_refused
from synthetic import classifier, regressor, unlabelled

import deadreckon as dr
from deadreckon.workflows.guard import _files


@pytest.fixture
def folder(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    dr.write(classifier(800), "reference.npz")
    dr.write(classifier(500, seed=1).replace(ids=[f"=row{i}" for i in range(500)]), "new.parquet")
    assert cli("guard", "fit", "reference.npz", "--out", "g").code == 0
    return tmp_path


def test_a_file_is_decided_in_blocks_as_it_is_whole(folder, cli, monkeypatch):
    monkeypatch.setattr(_files, "BLOCK_ROWS", 64)
    result = json.loads(cli("guard", "apply", "g", "new.parquet", "--out", "d.parquet", "--json").out)
    table, whole = pq.read_table("d.parquet"), dr.Guard.load("g").apply(dr.read("new.parquet"))
    assert table["row"].to_pylist() == list(range(500))
    assert table.drop_columns("row").to_pylist() == whole.to_table().to_pylist()
    assert all(row["set"][0] == row["prediction"] for row in table.to_pylist())
    assert (result["format_version"], result["accepted"], result["notes"]) == (1, whole.accepted.sum(), [])
    assert result["measured"]["coverage"]["value"] == whole.sets[np.arange(500), dr.read("new.parquet").labels].mean()


def test_users_text_stays_text_in_a_csv(folder, cli):
    assert "Accepted" in cli("guard", "apply", "g", "new.parquet", "--out", "d.csv").out
    assert next(csv.DictReader((folder / "d.csv").read_text("utf-8-sig").splitlines()))["id"] == "'=row0"


@pytest.mark.slow
def test_show_states_the_promise_and_its_assumption(folder, cli):
    words = " ".join(cli("guard", "show", "g").out.split())
    assert "Guaranteed: On average, at least 90%" in words
    assert "drawn as the reference's were" in words
    assert json.loads(cli("guard", "show", "g", "--json").out)["format_version"] == 1


def test_shifted_rows_draw_a_warning_and_a_refit_calls_itself_estimated(folder, cli):
    dr.write(classifier(500, seed=2, noise=2, novel=0.3), "far.npz")
    result = json.loads(cli("guard", "apply", "g", "far.npz", "--out", "d.csv", "--json").out)
    assert "Fit it again" in result["notes"][0]
    assert "covered less often" in result["notes"][1]
    assert "uarantee" not in cli("guard", "fit", "reference.npz", "--target", "far.npz", "--out", "g").out


def test_a_filled_sheet_is_used(folder, cli):
    target = classifier(500, seed=2, noise=2)
    dr.write(unlabelled(target), "far.npz")
    report = dr.audit(dr.read("reference.npz"), unlabelled(target))
    report.plan_labels(budget=60).save("sheet.csv")
    rows = list(csv.DictReader((folder / "sheet.csv").read_text("utf-8-sig").splitlines()))
    with (folder / "sheet.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"label": target.label_names[int(row["row"])]} for row in rows)
    told = cli("guard", "fit", "reference.npz", "--target", "far.npz", "--labels", "sheet.csv", "--out", "g", "--json")
    assert (json.loads(told.out)["remedy"]["name"], json.loads(told.out)["rows"]["sample"]) == ("sample", 60)


def test_a_regressor_gets_intervals(folder, cli):
    dr.write(regressor(400), "r.csv")
    assert "intervals hold" in cli("guard", "fit", "r.csv", "--out", "g").out
    assert "Coverage" in cli("guard", "apply", "g", "r.csv", "--out", "d.parquet").out
    assert pq.read_table("d.parquet").column_names[:4] == ["row", "prediction", "low", "high"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit reference.npz --coverage 90 --out kept.csv", r"bad_option 0\.9"),
        ("fit reference.npz --labels s.csv --out kept.csv", "bad_option --target"),
        ("fit reference.npz --out reference.npz", "would_overwrite"),
        ("apply g new.parquet --out new.parquet", "would_overwrite"),
        ("apply g other.npz --out kept.csv", "mismatch"),
        ("show reference.npz", "bad_file"),
    ],
)
def test_bad_input_is_explained_and_loses_nothing(folder, cli, arguments, message):
    dr.write(classifier(5, k=3), "other.npz")
    (folder / "kept.csv").write_text("kept")
    result = cli("guard", *arguments.split())
    assert was_refused(result, message), result.err
    assert (folder / "kept.csv").read_text() == "kept"
