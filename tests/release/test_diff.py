import json

import numpy as np
import pandas as pd
import pytest
from refusals import refused

import deadreckon as dr
from deadreckon.assessment import Objective
from deadreckon.paired import change_from_flips, paired_change, tango_interval


def versions(broken, fixed, rows, **fields):
    """Two versions of a binary classifier, with the broken rows first and then the fixed ones."""
    labels, position = np.arange(rows) % 2, np.arange(rows)
    wrong = (position >= broken) & (position < broken + fixed), position < broken
    sure = 0.6 + 0.39 * np.random.default_rng(0).random(rows)
    return [dr.Outputs(probs=np.where(labels ^ side, sure, 1 - sure), labels=labels, **fields) for side in wrong]


def unlabelled(pair):
    return [side.replace(labels=None) for side in pair]


def test_tango_matches_known_values():
    found = dr.diff(*versions(12, 3, 600))
    assert (found.change.low, found.change.high) == pytest.approx((-0.027361, -0.004844), abs=1e-6)
    assert (found.outcomes.broken, found.outcomes.fixed, found.flipped) == (12, 3, 0.025)
    assert tango_interval(0, 0, 600).high == pytest.approx(0.004489, abs=1e-6)
    assert tango_interval(5, 0, 5).low == -1


def test_the_interval_holds_with_few_flips():
    draws = np.random.default_rng(0).multinomial(200, [0.005, 0.001, 0.994], 500)
    intervals = [tango_interval(broken, fixed, 200) for broken, fixed, _ in draws]
    assert np.mean([i.low <= -0.004 <= i.high for i in intervals]) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "rows_a_unit"), [("accuracy", 10), ("f1", 1), ("auroc", 1), ("nll", 1)])
def test_any_metric_gets_an_interval_that_holds(metric, rows_a_unit):
    rng = np.random.default_rng(0)

    def draw(units):
        labels, noise, extra = (
            np.repeat(x, rows_a_unit) for x in (rng.random(units) < 0.3, *rng.normal(size=(2, units)))
        )
        known = {"labels": labels.astype(int), "units": np.arange(len(labels)) // rows_a_unit}
        old, new = (dr.Outputs(logits=2 * labels - 1 + noise + size * extra, **known) for size in (0, 0.5))
        return paired_change(Objective.of(old, metric=metric), metric, old, new).change

    truth = draw(400_000 // rows_a_unit).value
    assert np.mean([i.low <= truth <= i.high for i in (draw(150) for _ in range(120))]) >= 0.85


@pytest.mark.parametrize(
    ("broken", "fixed", "rows", "gate"), [(60, 5, 1000, "fail"), (1, 1, 100, "undecided"), (20, 30, 2000, "pass")]
)
def test_the_gate(broken, fixed, rows, gate):
    assert dr.diff(*versions(broken, fixed, rows)).gate == gate


def test_without_labels_only_a_small_churn_passes():
    assert dr.diff(*unlabelled(versions(2, 0, 2000))).gate == "pass"
    found = dr.diff(*unlabelled(versions(0, 50, 2000)))
    assert (found.gate, found.change) == ("undecided", None)


def test_early_labels_cannot_pass_a_version():
    old, new = versions(100, 20, 2000)
    early = np.where(np.arange(2000) >= 100, old.labels, np.nan)
    assert dr.diff(old.replace(labels=early), new.replace(labels=None)).gate == "undecided"


def test_labels_are_drawn_among_changed_rows_and_their_interval_holds():
    old, new = versions(200, 100, 2000)
    found = dr.diff(*unlabelled((old, new)))
    plans = [found.plan_labels(budget=50, rng=seed) for seed in range(60)]
    assert all(len(set(plan.rows)) == 50 and plan.rows.max() < 300 for plan in plans)
    changes = [plan.complete(old.labels[plan.rows]).change for plan in plans]
    assert np.mean([change.low <= -0.05 <= change.high for change in changes]) >= 0.88
    everything = found.plan_labels(budget=1000)
    full = everything.complete(old.labels[everything.rows]).change
    assert vars(full) == pytest.approx(vars(dr.diff(old, new).change))
    assert change_from_flips(np.repeat([-1.0, 1, 0], [30, 10, 10]), 100, 1000).value == pytest.approx(-0.04)


def test_a_sheet_goes_round_and_no_audit_takes_it(tmp_path, cli):
    old, new = versions(200, 10, 1000)
    files = [tmp_path / name for name in ("old.npz", "new.npz", "reference.npz")]
    for outputs, path in zip([*unlabelled((old, new)), old], files, strict=True):
        dr.write(outputs, path)
    earlier = []
    for name in ("first.csv", "second.csv"):
        assert cli("label", *files[:2], "--changed", "--budget", 20, "--out", tmp_path / name, *earlier).code == 0
        sheet = pd.read_csv(tmp_path / name)
        sheet.assign(label=old.labels[sheet.row]).to_csv(tmp_path / name, index=False)
        earlier = ["--labels", tmp_path / name]
    run = cli("diff", *files[:2], *earlier, "--json", "--fail-on", "fail", "--out", tmp_path / "report")
    assert (run.code, json.loads(run.out)["gate"], json.loads(run.out)["labelled_rows"]) == (1, "fail", 40)
    assert cli("audit", files[2], files[1], *earlier).code == 2


def test_rows_are_matched_by_id_and_misaligned_rows_are_refused():
    old, new = versions(12, 3, 600, ids=np.arange(600))
    order = np.random.default_rng(0).permutation(590)
    found = dr.diff(old, new.take(order))
    assert (found.unmatched, found.outcomes.broken) == ((10, 0), 12)
    assert sorted(order[found.changed_rows]) == list(range(15))
    with refused("mismatch"):
        dr.diff(old.take(slice(590)).replace(ids=None), new.take(order))


def test_the_class_and_the_slice_that_lose_are_named():
    rng = np.random.default_rng(0)
    labels, x = rng.integers(3, size=3000), rng.random((3000, 2))
    old = dr.Outputs(logits=np.eye(3)[labels], labels=labels, features=x, feature_names=["age", "size"])
    new = old.replace(logits=np.eye(3)[np.where((labels == 2) & (x[:, 0] > 0.75), 0, labels)])
    found = dr.diff(old, new)
    assert [loser.name for loser in found.classes] == ["2"]
    assert "age >" in found.slices[0].name
    assert not dr.diff(old, old).slices


def test_a_guard_breaks_when_only_the_confidence_changes():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(6000, 4)) * 3
    old = dr.Outputs(logits=logits, labels=(logits + rng.gumbel(size=logits.shape)).argmax(axis=1))
    guard, old = dr.Guard.fit(old.take(slice(3000))), old.take(slice(3000, None))
    assert dr.diff(old, old, guard=guard).guard.holds is True
    found = dr.diff(old, old.replace(logits=4 * old.logits), guard=guard)
    assert (found.flipped, found.guard.holds) == (0, False)
    assert found.figures["ece"][1] > 3 * found.figures["ece"][0]
    assert "Fit a new one" in found.to_html()


def test_regressors_and_encoders():
    rng = np.random.default_rng(0)
    truth, noise = rng.normal(size=(2, 500))
    old = dr.Outputs(predictions=truth + noise, labels=truth)
    found = dr.diff(old, old.replace(predictions=truth + 1.5 * noise))
    assert (found.gate, found.change.value) == ("fail", pytest.approx(np.abs(noise).mean() / 2))
    points = rng.normal(size=(100, 8))
    wider = dr.diff(dr.Outputs(embeddings=points), dr.Outputs(embeddings=np.hstack([points, points])))
    assert (wider.flipped, wider.distances["neighbours_kept"]) == (0, 1)
    assert dr.diff(dr.Outputs(embeddings=points), dr.Outputs(embeddings=points[::-1])).flipped > 0.9
    assert str(found) and str(wider) and wider.to_html()


def test_answers_keep_their_own_grades():
    def log(answers):
        rows = [{"id": i, "prompt": f"q{i}", "answer": a, "correct": a == "yes"} for i, a in enumerate(answers)]
        return dr.answers.outputs(rows)

    found = dr.diff(log(["yes"] * 100), log(["secret"] * 20 + ["yes"] * 80))
    assert (found.flipped, found.change.value, found.gate) == (0.2, pytest.approx(-0.2), "fail")
    assert "secret" not in found.to_html() + json.dumps(found.to_dict())


def test_texts_are_shown_only_when_asked_for():
    pair = versions(5, 0, 100, texts=["<b>private</b>"] * 100)
    assert "private" not in dr.diff(*pair).to_html()
    assert "&lt;b&gt;private" in dr.diff(*pair, show_rows=True).to_html()
