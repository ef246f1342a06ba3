"""The owner's metric and threshold drive the verdict, the sheet, the gates and the monitor."""

import json

import numpy as np
import pytest
from events import THRESHOLD, events
from synthetic import classifier, regressor, unlabelled

import deadreckon as dr
from deadreckon.assessment import Objective

REFERENCE = events(6000, decisions=True)
LATER = events(seed=1, decisions=True)
RARER = events(seed=2, share=0.012, decisions=True)


def truth(rows, name):
    return getattr(dr.metrics, name)(rows.labels, rows.predictions, positive=1)


def levels(report):
    return {entry["name"]: (entry["level"], entry["basis"]) for entry in report.to_dict()["metrics"]}


def window(rows, **options):
    return dr.monitor(REFERENCE, rows, rows=len(rows), **options).windows[0]


def test_defaults_watch_a_rare_class_and_read_the_threshold():
    objective = Objective.of(REFERENCE)
    assert (objective.metrics, objective.threshold) == (("accuracy", "precision", "recall"), THRESHOLD)
    assert Objective.of(classifier(k=2)).metrics == ("accuracy",)
    rare_first = dr.Outputs(probs=REFERENCE.probs[:, ::-1], labels=1 - REFERENCE.labels, classes=["fraud", "legit"])
    assert Objective.of(rare_first).positive == "fraud"
    assert Objective.of(rare_first, metric="recall").positive == "legit"


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "precison"},
        {"metric": "mae"},
        {"metric": "cost"},
        {"threshold": 15},
        {"positive": "cat"},
        {"costs": {"miss": 1}},
        {"costs": {"fn": "2*price"}},
        {"costs": {"fn": "amount"}},
        {"metric": "precision", "tolerance": {"recall": 0.1}},
        {"metric": "precision", "threshold": 0.9999999},
    ],
)
def test_a_bad_objective_is_refused(options):
    with pytest.raises(dr.InputError):
        dr.audit(REFERENCE, **options)


def test_costs_are_sums_of_a_fee_and_a_share_of_the_amount():
    costs = Objective.of(REFERENCE, costs={"fp": 5, "False negative": "1e1 + 0.5*amount", "tp": "-amount-2"}).costs
    assert costs == {"fp": (5, 0), "fn": (10, 0.5), "tp": (-2, -1)}


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.012, 0.05, 0.2])
def test_estimates_follow_a_new_share_of_the_event(share):
    target = events(seed=3, share=share, decisions=True)
    report = dr.audit(REFERENCE, unlabelled(target), metric=["precision", "recall", "f1"])
    for name in ("precision", "recall", "f1"):
        assert report.estimate[name].low <= truth(target, name) <= report.estimate[name].high
    assert abs(report.headline.value - truth(target, "precision")) < 0.08
    assert (report.verdict.level == "alarm") == (share == 0.012)


@pytest.mark.slow
def test_changed_inputs_do_not_bend_precision_to_fit_an_accuracy():
    target = events(seed=4, share=0.03, decisions=True, broken=lambda x: x | {"age": x["age"] + 8})
    report = dr.audit(REFERENCE, unlabelled(target))
    assert abs(report.estimate["precision"].value - truth(target, "precision")) < 0.15


@pytest.mark.slow
def test_labels_that_show_a_fall_in_precision_raise_an_alarm_in_audit_and_monitor():
    report = dr.audit(REFERENCE, RARER)
    assert levels(report)["precision"] == ("alarm", "measured") and levels(report)["accuracy"][0] == "ok"
    assert report.verdict.level == window(RARER)["verdict"]["level"] == "alarm"
    assert dr.audit(REFERENCE, LATER).verdict.level == window(LATER)["verdict"]["level"] == "ok"


@pytest.mark.slow
@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    "scores", [np.full(4000, 0.01), np.minimum(LATER.probs[:, 1], 0.19)], ids=["stuck", "no alerts"]
)
def test_a_model_that_raises_no_alerts(scores, labelled):
    target = LATER.replace(probs=scores, labels=LATER.labels if labelled else None)
    assert dr.audit(REFERENCE, target).verdict.level == window(target)["verdict"]["level"] == "alarm"


@pytest.mark.slow
def test_errors_that_grow_tenfold_on_a_near_perfect_model():
    reference = classifier(5000, gap=4.6)
    target = classifier(5000, gap=4.6, seed=1)
    assert np.mean(reference.predictions == reference.labels) > 0.997
    labels = np.where(np.arange(5000) < 100, (target.labels + 1) % 4, target.labels)
    assert dr.audit(reference, target.replace(labels=labels)).verdict.level == "alarm"
    assert dr.audit(reference, target).verdict.level == "ok"


@pytest.mark.slow
def test_labels_on_alerts_measure_precision_and_nothing_else():
    target = LATER.replace(labels=np.where(LATER.predictions == 1, LATER.labels, -2))
    report = dr.audit(REFERENCE, target)
    assert levels(report) == {
        "accuracy": ("ok", "estimated"),
        "precision": ("ok", "measured"),
        "recall": ("ok", "estimated"),
    }
    measured = report.to_dict()["measured"]
    assert measured["precision"] == pytest.approx(truth(LATER, "precision"))
    assert measured["accuracy"] is measured["recall"] is measured["auroc"] is None
    assert window(target)["verdict"]["level"] == "ok" and window(target)["measured"]["recall"] is None


@pytest.mark.slow
def test_with_every_label_the_confusion_matrix_is_counted():
    measured = dr.audit(REFERENCE, RARER).to_dict()["measured"]
    cells = {(cell["true"], cell["predicted"]): cell["share"] for cell in measured["confusion"]}
    assert cells["1", "0"] == pytest.approx(np.mean((RARER.labels == 1) & (RARER.predictions == 0)))
    assert measured["classes"]["1"]["recall"]["value"] == pytest.approx(truth(RARER, "recall"))


@pytest.mark.slow
def test_a_sheet_shows_events_that_the_model_cannot_see():
    hidden = np.random.default_rng(0).random(4000) < 0.12
    report = dr.audit(REFERENCE, unlabelled(LATER))
    plan = report.plan_labels(budget=200)
    assert 60 <= LATER.predictions[plan.rows].sum() <= 140
    sample = plan.complete((LATER.labels | hidden)[plan.rows])
    assert report.verdict.level == "ok"
    assert dr.audit(REFERENCE, unlabelled(LATER), sample=sample).verdict.level == "alarm"


@pytest.mark.slow
@pytest.mark.parametrize(
    "metric", ["precision", "recall", "f1", "balanced_accuracy", "auroc", "average_precision", "cost"]
)
def test_sampled_intervals_hold_for_the_metric(metric):
    options = {"metric": metric, "costs": {"fp": 1, "fn": 10} if metric == "cost" else None}
    target = events(3000, seed=5, share=0.08, gap=2.0, decisions=True)
    report = dr.audit(REFERENCE, unlabelled(target), **options)
    actual = report._assessor.metrics[0].measure(target).value
    plans = [report.plan_labels(budget=150, rng=seed) for seed in range(40)]
    found = [plan.complete(target.labels[plan.rows]).headline for plan in plans]
    assert np.mean([figure.low <= actual <= figure.high for figure in found]) >= 0.8
    assert metric != "precision" or all(target.predictions[plan.rows].all() for plan in plans)


@pytest.mark.slow
def test_a_sheet_drawn_at_a_threshold_reads_back(tmp_path):
    reference, target = events(), events(seed=1)
    options = {"metric": "precision", "threshold": THRESHOLD}
    plan = dr.audit(reference, unlabelled(target), **options).plan_labels(budget=60)
    first = plan.complete(target.labels[plan.rows])
    dr.audit(reference, unlabelled(target), sample=first, **options).plan_labels(budget=1).save(tmp_path / "sheet.csv")
    sample = dr.Sample.read(tmp_path / "sheet.csv", reference, unlabelled(target), **options)
    assert sample.accuracy is None and sample.labels_alone == pytest.approx(first.labels_alone)


@pytest.mark.slow
@pytest.mark.parametrize("tail", ["outliers", "lognormal"])
def test_the_sampled_mae_holds_with_heavy_tails(tail):
    def outputs(seed):
        rng = np.random.default_rng(seed)
        outliers = np.abs(rng.normal(size=3000)) * np.where(rng.random(3000) < 0.02, 50, 1)
        predictions = rng.normal(size=3000)
        return dr.Outputs(
            predictions=predictions,
            labels=predictions + (outliers if tail == "outliers" else rng.lognormal(0, 1.5, 3000)),
        )

    target = outputs(1)
    report, actual = dr.audit(outputs(0), unlabelled(target)), np.mean(target.labels - target.predictions)
    plans = [report.plan_labels(budget=50, rng=seed) for seed in range(80)]
    found = [plan.complete(target.labels[plan.rows]).mae for plan in plans]
    assert np.mean([figure.low <= actual <= figure.high for figure in found]) >= 0.85


@pytest.mark.slow
def test_the_threshold_for_a_wanted_figure():
    report, scores = dr.audit(REFERENCE, RARER), RARER.probs[:, 1]
    flagged = scores >= report.threshold_for("precision", 0.3).threshold
    assert 0.3 <= RARER.labels[flagged].mean() < 0.33
    assert np.mean(scores[RARER.labels == 1] >= report.threshold_for("recall", 0.9).threshold) == pytest.approx(
        0.9, abs=0.03
    )
    assert np.sum(scores >= report.threshold_for("flagged", 0.01).threshold) == 40
    assert report.threshold_for("precision", 0.99) is None


@pytest.mark.slow
def test_decisions_alone_and_with_the_top_score():
    names = np.array(["legit", "fraud"])
    top = REFERENCE.probs[np.arange(6000), REFERENCE.predictions]
    for confidence in (None, top):
        rows = dr.Outputs(
            predictions=names[REFERENCE.predictions], labels=names[REFERENCE.labels], confidence=confidence
        )
        found = dr.audit(rows, unlabelled(rows), metric="precision", positive="fraud")
        assert found.verdict.level == "ok"
        assert found.headline.value == pytest.approx(truth(REFERENCE, "precision"), abs=0.01)


@pytest.mark.slow
def test_relative_errors_and_weights_reach_the_estimate():
    def outputs(seed, offset=0.0):
        rows = regressor(seed=seed, offset=offset)
        return rows.replace(
            predictions=rows.predictions + 20, labels=rows.labels + 20, weights=np.exp(rows.features[:, 0])
        )

    target = outputs(1, 0.3)
    found = dr.audit(outputs(0), unlabelled(target), metric=["wape", "mae"]).estimate
    errors = np.abs(target.labels - target.predictions)
    assert found["mae"].low <= np.average(errors, weights=target.weights) <= found["mae"].high
    assert found["wape"].low <= target.weights @ errors / (target.weights @ target.labels) <= found["wape"].high


@pytest.mark.slow
def test_the_commands_take_the_objective(cli, tmp_path):
    files = [tmp_path / "reference.csv", tmp_path / "later.csv"]
    for rows, path in zip((events(), events(seed=2, share=0.012)), files, strict=True):
        dr.write(rows, path)
    objective = ["--metric", "precision", "--threshold", "0.2", "--cost", "fn=amount", "--amount", "spend"]
    run = cli("audit", *files, *objective, "--fail-below", "0.3", "--want", "flagged=0.01", "--json")
    found = json.loads(run.out)
    assert run.code == 1 and found["objective"]["metrics"] == ["precision", "cost"]
    assert found["thresholds"]["goals"][0]["point"]["flagged"] == 0.01
    assert cli("audit", *files, *objective, "--fail-below", "recall=0.3", "--fail-above", "flagged=0.5").code == 0
    assert cli("monitor", *files, *objective, "--rows", "2000", "--prometheus", tmp_path / "m.prom").code == 0
    gauges = (tmp_path / "m.prom").read_text()
    assert 'deadreckon_measured_cost{bound="value"}' in gauges and 'metric_verdict{metric="precision"} 2' in gauges
