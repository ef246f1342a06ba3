"""A metric, an estimator and a task, each added by the steps that docs/architecture.md lists and by nothing else."""

import numpy as np
import pytest

import deadreckon as dr
from deadreckon.estimation import ESTIMATORS
from deadreckon.estimation._default import TASK_ESTIMATORS
from deadreckon.estimation._estimator import Estimator
from deadreckon.estimation._result import Estimate
from deadreckon.metrics import METRICS
from deadreckon.metrics._decision_metrics import ClassifierMetric, chance_of
from deadreckon.metrics._metric import Ratio
from deadreckon.outputs.tasks import TASKS
from deadreckon.workflows.guard._fitters import FITTERS


def calibrated(seed, rows=1500):
    rng = np.random.default_rng(seed)
    chances = rng.random(rows)
    return dr.Outputs(probs=chances, labels=1 * (rng.random(rows) < chances))


@pytest.mark.slow
def test_a_new_metric_serves_audit_labels_monitor_and_diff(monkeypatch):
    class Specificity(ClassifierMetric, Ratio):
        name = "specificity"
        title = "Specificity"
        direction = 1
        is_share = True

        def _of(self, rows, truth):
            negative = chance_of(truth, 0)
            return np.column_stack([negative * (rows.predictions == 0), negative])

    monkeypatch.setitem(METRICS, "classification", (*METRICS["classification"], Specificity))
    reference, truth = calibrated(0), calibrated(1)
    exact = np.mean(truth.predictions[truth.labels == 0] == 0)

    report = dr.audit(reference, truth.replace(labels=None), metric="specificity")
    plan = report.plan_labels(budget=200)
    for interval in (report.headline, plan.complete(truth.labels[plan.rows]).headline):
        assert interval.low < exact < interval.high < interval.low + 0.2
    assert "Specificity" in report.to_html()
    assert dr.audit(reference, truth, metric="specificity").headline.value == pytest.approx(exact)
    [window] = dr.monitor(reference, truth, rows=len(truth), metric="specificity").windows
    assert window["measured"]["specificity"]["value"] == pytest.approx(exact)
    flags_all = truth.replace(probs=np.full(len(truth), 0.9))
    assert dr.diff(truth, flags_all, metric="specificity").change.value == pytest.approx(-exact)


@pytest.fixture
def median_confidence():
    class MedianConfidence(Estimator):
        _name = "median_confidence"
        _title = "Median confidence"

        def _fit(self, reference):
            pass

        def _estimate(self, target):
            return np.median(target.confidence)

    yield MedianConfidence
    del ESTIMATORS["median_confidence"]


def test_a_new_estimator_works_alone_and_shows_in_the_audit(median_confidence):
    reference, target = calibrated(0), calibrated(1).replace(labels=None)
    alone = median_confidence().fit(reference).estimate(target)
    assert alone == pytest.approx(0.75, abs=0.03)
    assert dr.audit(reference, target).to_dict()["estimate"]["methods"]["median_confidence"] == pytest.approx(alone)


def test_a_new_task_needs_only_the_required_rows(monkeypatch, tmp_path):
    class Durations(type(TASKS["regression"])):
        name = "durations"

    class NoChange:
        def __init__(self, baseline, metrics):
            self.values = {metric.name: metric.measure(baseline.reference, 0.99) for metric in metrics}

        def estimate(self, diagnosis, *, details=True):
            return Estimate(
                values=self.values,
                methods={"no_change": self.values["mae"].value},
                weights={},
                reason="The reference's figure.",
                skipped={},
                classes={},
                confusion=None,
                groups={},
                diagnosis=diagnosis,
                _rows=np.full(len(diagnosis._evidence.target), self.values["mae"].value),
                _headline="mae",
            )

    monkeypatch.setitem(TASK_ESTIMATORS, "durations", NoChange)
    monkeypatch.setitem(TASKS, "durations", Durations())
    for table in (METRICS, FITTERS):
        monkeypatch.setitem(table, "durations", table["regression"])
    rng = np.random.default_rng(0)
    predictions = rng.normal(size=2000)
    rows = dr.Outputs(predictions=predictions, labels=rng.normal(predictions), task="durations")
    dr.write(rows, tmp_path / "rows.npz")
    rows = dr.read(tmp_path / "rows.npz")
    reference, truth = rows.take(slice(1000)), rows.take(slice(1000, None))
    exact = np.abs(truth.labels - truth.predictions).mean()

    report = dr.audit(reference, truth.replace(labels=None))
    report.save(tmp_path / "report")
    assert (report.to_dict()["task"], report.verdict.level) == ("durations", "ok")
    plan = report.plan_labels(budget=200)
    for interval in (report.headline, plan.complete(truth.labels[plan.rows]).headline):
        assert interval.low < exact < interval.high
    dr.Guard.fit(reference).save(tmp_path / "model.guard")
    decisions = dr.Guard.load(tmp_path / "model.guard").apply(truth)
    assert np.mean((decisions.low <= truth.labels) & (truth.labels <= decisions.high)) == pytest.approx(0.9, abs=0.04)
    assert len(dr.monitor(reference, truth, rows=500).windows) == 2
    assert dr.diff(truth, truth.replace(predictions=truth.predictions + 1)).gate == "fail"
