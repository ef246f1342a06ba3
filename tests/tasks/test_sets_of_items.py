"""What several labels a row, masks and tokens share: every command, and every guarantee."""

import json

import numpy as np
import pytest
import set_data

import deadreckon as dr
from deadreckon.outputs import set_task_of
from deadreckon.workflows.guard._fit_sets import controlling

MAKERS = {"multilabel": set_data.labels, "masks": set_data.masks, "tokens": set_data.tokens}
WORSE = {"multilabel": {"skill": 0.5}, "masks": {"sink": 2.0}, "tokens": {"skill": 2.5}}
EVERY = pytest.mark.parametrize("task", MAKERS)


@EVERY
@pytest.mark.slow
def test_every_command_on_files(task, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    times = np.datetime64("2024-01-01") + np.arange(200) // 100
    reference = MAKERS[task](200, 0).replace(groups=np.arange(200) % 2)
    worse = MAKERS[task](200, 1, **WORSE[task]).replace(times=times, ids=np.arange(200), groups=np.arange(200) % 2)
    for name, outputs in {"reference": reference, "labelled": worse, "target": worse.replace(labels=None)}.items():
        dr.write(outputs, f"{name}.npz")

    def run(*arguments):
        done = cli(*arguments, "--json")
        assert done.code == 0, done.err
        return json.loads(done.out)

    estimated = run("audit", "reference.npz", "target.npz", "--out", "page", "--show-rows")
    measured = run("audit", "reference.npz", "labelled.npz")
    assert estimated["verdict"]["level"] != "ok" and measured["verdict"]["level"] == "alarm"
    assert (estimated["by_class_basis"], measured["by_class_basis"]) == ("estimated", "measured")
    assert measured["metrics"][0]["current"]["value"] == pytest.approx(
        next(iter(dr.metrics.measure(worse).values.values())).value
    )
    guard = run("guard", "fit", "reference.npz", "--target", "target.npz", "--out", "model.guard")
    assert guard["promises"]["coverage"]["basis"] == "estimated"
    tally = run("guard", "apply", "model.guard", "labelled.npz", "--out", "decisions.csv")
    assert tally["rows"] == 200 and tally["measured"]["coverage"]["value"] > 0.7
    watch = ("monitor", "reference.npz", "labelled.npz", "--every", "day", "--state", "state")
    assert [window["verdict"]["level"] for window in run(*watch)["windows"]] == ["alarm"] * 2
    assert [window["rows"] for window in run(*watch)["windows"]] == [100] * 2


@EVERY
def test_sets_miss_no_more_than_promised(task):
    pool, rng, missed = MAKERS[task](600, 0, **WORSE[task]), np.random.default_rng(0), []
    for _ in range(300):
        rows = rng.permutation(600)
        least = controlling(pool.take(rows[:30]), np.ones(30), 0.8)
        missed.append([part.sum() for part in set_task_of(pool).held(pool.take(rows[30:130]), least)])
    held, true = np.sum(missed, axis=0)
    assert 0.8 <= held / true <= 0.9


@EVERY
@pytest.mark.slow
def test_ranges_and_samples_hold_without_a_shift(task):
    pool, rng, held = MAKERS[task](1000, 0), np.random.default_rng(0), []
    for _ in range(10):
        rows = rng.permutation(1000)
        target = pool.take(rows[150:300])
        report = dr.audit(pool.take(rows[:150]), target)
        plans = [report.plan_labels(budget=30, rng=seed) for seed in range(3)]
        figures = [report.estimate.headline, *(plan.complete(target.labels[plan.rows]).headline for plan in plans)]
        held.append([figure.low <= report.headline.value <= figure.high for figure in figures])
    assert np.mean(held, axis=0)[0] >= 0.8 and np.mean(held) >= 0.85


@EVERY
def test_row_order_is_immaterial(task):
    reference, target = MAKERS[task](120, 0), MAKERS[task](120, 1, **WORSE[task]).replace(labels=None)
    order = np.random.default_rng(0).permutation(120)
    one, other = dr.audit(reference, target), dr.audit(reference.take(order), target.take(order))
    assert vars(one.headline) == pytest.approx(vars(other.headline))


@EVERY
def test_a_saved_guard_decides_alike(task, tmp_path):
    guard, target = dr.Guard.fit(MAKERS[task](150, 0)), MAKERS[task](20, 1)
    guard.save(tmp_path / "guard")
    assert dr.Guard.load(tmp_path / "guard").apply(target).to_table() == guard.apply(target).to_table()
    assert guard.to_dict()["promises"]["coverage"]["basis"] == "guaranteed"


def test_units_count_once_in_the_guarantee():
    once = set_data.masks(12, 0)
    copies = once.take(np.repeat(np.arange(12), 5))
    as_units = copies.replace(units=np.repeat(np.arange(12), 5))
    assert controlling(as_units, np.ones(60), 0.8) == controlling(once, np.ones(12), 0.8)
    assert controlling(copies, np.ones(60), 0.8) > controlling(once, np.ones(12), 0.8)
