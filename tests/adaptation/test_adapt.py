import json

import numpy as np
import pandas as pd
import pytest
from refusals import refused, was_refused
from synthetic import classifier, regressor, unlabelled

import deadreckon as dr
from deadreckon.workflows.adapt._labelled import LabelledPool, winner

REFERENCE = classifier(600, gap=4)
SHIFTED = classifier(600, seed=1, gap=4, offset=6.0)


def accuracy(outputs):
    return np.mean(outputs.predictions == outputs.labels)


def sample_of(reference, target, budget=60):
    plan = dr.audit(reference, unlabelled(target)).plan_labels(budget=budget)
    return plan, plan.complete(target.labels[plan.rows])


@pytest.mark.slow
def test_unshifted_targets_are_left_alone():
    targets = [classifier(300, seed=seed, gap=4) for seed in range(1, 11)]
    results = [dr.adapt(REFERENCE, unlabelled(target)) for target in targets]
    assert sum(result.method == "none" for result in results) >= 9
    assert all(
        np.array_equal(r.outputs.probs, t.probs) for r, t in zip(results, targets, strict=True) if r.method == "none"
    )


def test_each_shift_gets_its_remedy():
    skewed = dr.adapt(classifier(2000, gap=1.5), classifier(2000, seed=1, gap=1.5, priors=[0.7, 0.1, 0.1, 0.1]))
    moved = dr.adapt(REFERENCE, SHIFTED)
    assert (skewed.method, moved.method) == ("prior", "prototypes")
    assert all(result.measured["after"].low > result.measured["before"].high for result in (skewed, moved))
    assert moved.measured["after"].value == accuracy(moved.outputs)


def test_the_targets_labels_and_row_order_change_nothing():
    order = np.random.default_rng(0).permutation(600)
    blind = dr.adapt(REFERENCE, unlabelled(SHIFTED).take(order))
    assert blind.measured is None
    assert np.allclose(blind.outputs.probs, dr.adapt(REFERENCE, SHIFTED).outputs.probs[order])


def test_a_class_that_fills_the_target_is_not_split():
    base = classifier(600, seed=1, gap=4, priors=[0.91, 0.03, 0.03, 0.03])
    lean = (base.labels == 0) & (np.arange(600) % 2 == 0)
    x = base.embeddings + np.outer(lean, 4 * np.eye(16)[1] + 8 * np.eye(16)[9]) + 8 * np.eye(16)[10]
    target = base.replace(embeddings=x, logits=4 * x[:, :4])
    unchecked = dr.adapt(REFERENCE, target, method="prototypes")
    assert accuracy(unchecked.outputs) < accuracy(target) - 0.05
    result = dr.adapt(REFERENCE, target)
    assert result.method == "none"


def test_a_class_that_seems_absent_stops_refinement():
    result = dr.adapt(REFERENCE, classifier(600, seed=1, gap=4, offset=6.0, priors=[0.33, 0.33, 0.34, 0]))
    assert result.method == "none" and "far rarer" in result.reasons[-1]


def test_clusters_that_are_not_classes_are_not_followed():
    def rows(seed, offset):
        base, rng = classifier(600, seed=seed, gap=2, offset=offset), np.random.default_rng(seed + 9)
        return base.replace(
            embeddings=3 * np.eye(16)[rng.integers(4, size=600)] + offset + 0.3 * rng.normal(size=(600, 16))
        )

    result = dr.adapt(rows(0, 0.0), rows(1, 0.3))
    assert result.shift != "none" and result.measured["after"].value >= result.measured["before"].value - 0.01


@pytest.mark.parametrize(
    ("target", "reason"), [(SHIFTED.replace(embeddings=None), "embeddings"), (SHIFTED.take(slice(30)), "50 rows")]
)
def test_too_little_evidence_leaves_the_model_alone(target, reason):
    result = dr.adapt(REFERENCE, target)
    assert result.method == "none" and (reason in " ".join(result.reasons) or result.shift == "label")


@pytest.mark.slow
def test_labels_mend_what_no_label_free_method_can_see():
    target = classifier(600, seed=1, gap=4)
    target = target.replace(labels=(target.labels + 1) % 4)
    result = dr.adapt(REFERENCE, target, sample=sample_of(REFERENCE, target)[1])
    assert result.trials["none"] < 0.1 and result.measured["after"].value > 0.9


@pytest.mark.slow
def test_trials_are_held_out():
    noise = np.random.default_rng(0).integers(4, size=600)
    reference, target = classifier(300, d=64), classifier(600, d=64, seed=1).replace(labels=noise)
    assert max(dr.adapt(reference, unlabelled(target), sample=target.take(slice(40))).trials.values()) < 0.5


def test_new_classes_are_added_by_name():
    target = classifier(600, seed=1, gap=4, novel=0.3)
    named = target.replace(labels=np.where(target.labels < 0, "fox", target.label_names))
    result = dr.adapt(REFERENCE, named.take(slice(50, None)), sample=named.take(slice(50)))
    assert result.method == "teen" and result.outputs.classes[-1] == "fox" and accuracy(result.outputs) > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reference": regressor(), "target": regressor()}, "missing"),
        ({"method": "magic"}, "bad_option"),
        ({"method": "teen"}, "missing"),
        ({"method": "pisco"}, "missing --styled"),
        ({"method": "gsr", "sample": SHIFTED.take(slice(20))}, "missing"),
        ({"target": SHIFTED.logits}, "bad_value"),
        ({"train": SHIFTED.logits}, "bad_value"),
        ({"sample": unlabelled(SHIFTED)}, "missing"),
    ],
)
def test_bad_input(arguments, message):
    with refused(message):
        dr.adapt(**{"reference": REFERENCE, "target": SHIFTED} | arguments)


def test_one_label_and_a_foreign_sample():
    assert dr.adapt(REFERENCE, SHIFTED, sample=SHIFTED.take([0])).method == "prototypes"
    with refused("mismatch"):
        dr.adapt(REFERENCE, SHIFTED.take(slice(500)), sample=sample_of(REFERENCE, SHIFTED)[1])


@pytest.mark.slow
def test_the_command_saves_an_adapter_for_later_data(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dr.write(REFERENCE, "reference.npz")
    dr.write(unlabelled(SHIFTED), "target.npz")
    dr.write(classifier(200, seed=2, gap=4, offset=6.0), "later.npz")
    first = cli("adapt", "reference.npz", "target.npz", "--out", "adapted.csv")
    assert first.code == 0 and "prototypes" in first.out
    assert accuracy(dr.read("adapted.csv").replace(labels=SHIFTED.labels)) > accuracy(SHIFTED) + 0.08
    later = json.loads(cli("adapt", "adapted.adapter", "later.npz", "--json").out)
    assert later["measured"]["after"]["value"] > later["measured"]["before"]["value"] + 0.05
    refused = cli("adapt", "reference.npz", "target.npz", "--out", "target.npz")
    assert was_refused(refused, "would_overwrite")

    sample_of(REFERENCE, SHIFTED)[0].save("sheet.csv")
    header, *lines = (tmp_path / "sheet.csv").read_text(encoding="utf-8-sig").splitlines()
    cells = [line.split(",") for line in lines]
    filled = [f"{row},{SHIFTED.label_names[int(row)]},{key}" for row, _, key in cells]
    (tmp_path / "sheet.csv").write_text("\n".join([header, *filled]))
    taught = json.loads(cli("adapt", "reference.npz", "target.npz", "--labels", "sheet.csv", "--json").out)
    assert taught["trials"][taught["method"]] > taught["trials"]["none"] + 0.1


@pytest.mark.slow
def test_thirty_labels_give_a_gain_whose_interval_holds():
    target = classifier(600, seed=1, gap=4, offset=8.0, priors=[0.1, 0.45, 0.4, 0.05])
    report, held = dr.audit(REFERENCE, unlabelled(target)), []
    for seed in range(6):
        plan = report.plan_labels(budget=30, rng=seed)
        result = dr.adapt(REFERENCE, target, sample=plan.complete(target.labels[plan.rows]))
        gain = result.measured["after"].value - result.measured["before"].value
        assert gain > 0.2 and "Gain" in str(result)
        held.append(result.gain.low <= gain <= result.gain.high)
    assert sum(held) >= 5


@pytest.mark.parametrize(("fixed", "broken", "method"), [(1, 0, "pooled"), (0, 2, "none"), (2, 3, "pooled")])
def test_the_unchanged_model_needs_a_lead_to_veto_and_a_rival_a_clear_one(fixed, broken, method):
    position, pool = np.arange(30), LabelledPool(REFERENCE, SHIFTED, np.full(30, 1 / 30), None)
    hits = {"none": position >= fixed, "pooled": position < 30 - broken}
    assert winner(pool, hits | {"lucky": hits["pooled"] | (position == 29)}, "pooled")[0] == method


@pytest.mark.slow
def test_teaching_rows_cover_the_clusters_and_measure_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    target = classifier(600, seed=1, gap=8, offset=8.0)
    assert sorted(target.labels[dr.plan_teaching(REFERENCE, unlabelled(target), budget=4).rows]) == [0, 1, 2, 3]
    doubtful = dr.plan_teaching(REFERENCE, unlabelled(SHIFTED), budget=10, method="lada").rows
    assert accuracy(SHIFTED.take(doubtful)) < accuracy(SHIFTED) - 0.1
    dr.write(REFERENCE, "reference.npz")
    dr.write(unlabelled(SHIFTED), "target.npz")
    assert cli("label", "reference.npz", "target.npz", "--teach", "--out", "sheet.csv").code == 0
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(label=SHIFTED.label_names[sheet.row]).to_csv("sheet.csv", index=False)
    run = cli("adapt", "reference.npz", "target.npz", "--teaching", "sheet.csv", "--json")
    assert run.code == 0, run.err
    taught = json.loads(run.out)
    assert taught["method"] != "none" and taught["gain"] is None
    assert cli("audit", "reference.npz", "target.npz", "--labels", "sheet.csv").code == 2


def test_a_shortcut_that_stops_holding_is_not_followed():
    def rows(seed, agreeing):
        rng = np.random.default_rng(seed)
        labels = rng.integers(4, size=600)
        styles = np.where(rng.random(600) < agreeing, labels, rng.integers(4, size=600))
        x = np.hstack([2 * np.eye(4)[labels], 6 * np.eye(4)[styles]]) + rng.normal(size=(600, 8))
        return dr.Outputs(logits=2 * x[:, :4] + 0.3 * x[:, 4:], embeddings=x, labels=labels)

    reference, target = rows(0, 0.9), rows(1, 0.0)
    assert accuracy(dr.adapt(reference, target, method="prototypes").outputs) < accuracy(target) - 0.05
    assert accuracy(dr.adapt(reference, target).outputs) == accuracy(target)
