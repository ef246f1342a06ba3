import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

import deadreckon as dr
from deadreckon.novelty import Detector, NeighbourReconstruction
from deadreckon.novelty._flags import discoveries


def table(rows, seed, odd=0):
    """In the first ``odd`` rows, the pressure no longer follows the heat."""
    rng = np.random.default_rng(seed)
    heat, line = rng.normal(size=rows), rng.choice(["a", "b"], rows)
    pressure = np.where(np.arange(rows) < odd, 6, heat) + 0.1 * rng.normal(size=rows)
    return pd.DataFrame({"heat": heat, "pressure": 1000 * pressure, "load": rng.lognormal(size=rows), "line": line})


def rows_of(*arguments, **fields):
    return dr.Outputs(features=table(*arguments), **fields)


def test_the_score_is_a_ridge_regressions_residual():
    points = np.random.default_rng(0).normal(size=(31, 5))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    near = points[1:][np.argsort(np.linalg.norm(points[1:] - points[0], axis=1))[:8]]
    spokes, offset = near - near.mean(axis=0), points[0] - near.mean(axis=0)
    penalty = np.square(spokes).sum() / 8
    expected = np.linalg.norm(penalty * np.linalg.solve(spokes.T @ spokes + penalty * np.eye(5), offset))
    fitted = NeighbourReconstruction(k=8).fit(dr.Outputs(embeddings=points[1:]))
    assert fitted.score(dr.Outputs(embeddings=points[:1])) == pytest.approx([expected])


@pytest.mark.slow
def test_false_alarms_and_false_discoveries_are_bounded():
    alarms, false, found = [], [], []
    for seed in range(40):
        detector, new = Detector().fit(rows_of(200, seed)), rows_of(200, 100 + seed, 40)
        alarms.append(detector.flag(new, false_alarms=0.05).flagged[40:].mean())
        flagged = detector.flag(new, false_discoveries=0.2).flagged
        false.append(flagged[40:].sum() / max(flagged.sum(), 1))
        found.append(flagged[:40].mean())
    assert 0.035 < np.mean(alarms) < 0.06 and np.mean(false) <= 0.2 and np.mean(found) > 0.9


def test_repeated_objects_do_not_vouch_for_themselves():
    copies, alarms = np.repeat(np.arange(100), 4), []
    for seed in range(10):
        normal = dr.Outputs(features=table(100, seed).iloc[copies], units=copies)
        alarms.append(np.mean(Detector().fit(normal).p_values(rows_of(200, 50 + seed)) <= 0.1))
    assert np.mean(alarms) < 0.14


def test_discoveries_are_scipys():
    p_values = np.random.default_rng(0).random(200) ** 4
    assert (discoveries(p_values, 0.1) == (false_discovery_control(p_values) <= 0.1)).all()
    assert discoveries(np.array([0.01, 0.02, 0.2, 0.6]), 0.1).tolist() == [True, True, False, False]


def test_the_cause_is_named_for_a_number_a_gap_and_a_category():
    new = table(3, 1, 1)
    new.loc[1, "load"], new.loc[2, "line"] = np.nan, "c"
    flags = Detector().fit(rows_of(500, 0)).flag(dr.Outputs(features=new))
    assert [causes[0] for causes in flags.causes] == ["pressure", "load", "line"]


def test_a_rate_that_the_rows_cannot_reach_is_refused():
    with pytest.raises(dr.InputError):
        Detector().fit(rows_of(50, 0)).flag(rows_of(5, 1), false_alarms=0.001)


def test_known_anomalies_leave_the_reference():
    mixed = rows_of(300, 0, 60, labels=np.arange(300) < 60)
    assert Detector().fit(mixed).flag(rows_of(10, 1, 10)).flagged.all()


@pytest.mark.slow
def test_every_command_on_plain_tables(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    order = np.random.default_rng(0).permutation(600)
    new = table(600, 1, 60).assign(time=np.datetime64("2024-01-01") + np.arange(600) // 300).iloc[order]
    table(1000, 0).to_csv("normal.csv", index=False)
    new.to_csv("new.csv", index=False)

    def run(*arguments):
        done = cli(*arguments, "--task", "anomalies", "--json")
        assert done.code == 0, done.err
        return json.loads(done.out)

    report = run("audit", "normal.csv", "new.csv", "--out", "page")
    share = report["metrics"][0]["current"]
    assert report["verdict"]["level"] == "alarm" and share["low"] <= 0.1 <= share["high"]
    assert set(np.flatnonzero(order < 60)) <= {row["row"] for row in report["anomalies"]["rows"]}
    assert cli("label", "normal.csv", "new.csv", "--task", "anomalies", "--out", "sheet.csv").code == 0
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(label=np.where(order[sheet["row"]] < 60, "anomalous", "normal")).to_csv("sheet.csv", index=False)
    assert run("audit", "normal.csv", "new.csv", "--labels", "sheet.csv")["sample"]["anomalous"]["low"] > 0.03
    windows = run("monitor", "normal.csv", "new.csv", "--every", "day", "--state", "state")["windows"]
    assert [window["verdict"]["level"] == "alarm" for window in windows] == [True, False]
    run("guard", "fit", "normal.csv", "--coverage", "0.95", "--out", "rows.guard")
    assert cli("guard", "apply", "rows.guard", "new.csv", "--out", "decisions.parquet").code == 0
    decisions = pd.read_parquet("decisions.parquet")
    assert decisions["accepted"][order >= 60].mean() > 0.92 and not decisions["accepted"][order < 60].any()
    assert np.mean([causes[0] == "pressure" for causes in decisions["causes"][order < 60]]) > 0.8
    assert cli("diff", "new.csv", "new.csv", "--task", "anomalies").code == 2


def test_features_alone_are_audited():
    assert dr.audit(rows_of(300, 0), rows_of(100, 1, 30)).headline.value == pytest.approx(0.3, abs=0.08)


def test_a_guard_holds_no_row_and_keeps_its_rate():
    accepted = []
    for seed in range(15):
        guard = dr.Guard.fit(normal := rows_of(200, seed))
        accepted.append(guard.apply(rows_of(300, 50 + seed)).accepted.mean())
    part = guard._stored.novelty.detector.parts_["reconstruction"]
    assert len(part.bank_) <= 10 and np.abs(part.bank_[:, None] - part.scaling_.points(normal)).sum(axis=2).min() > 0.01
    assert 0.885 <= np.mean(accepted) <= 0.94


@pytest.mark.parametrize("ending", ["npz", "csv"])
def test_files_read_back(ending, tmp_path):
    dr.write(rows := rows_of(30, 0, labels=[None, *np.arange(29) % 2]), tmp_path / f"rows.{ending}")
    back = dr.read(tmp_path / f"rows.{ending}")
    assert back.task == "anomalies" and np.allclose(back.features, rows.features)
    assert np.array_equal(back.labels, rows.labels, equal_nan=True)
