import csv

import numpy as np
import pandas as pd
import pytest
from set_data import LABELS, labels
from sklearn import metrics

import deadreckon as dr


def test_metrics_are_scikit_learns():
    rows = labels(300, 0)
    found, pair = dr.metrics.measure(rows), (rows.labels, rows.predictions)
    assert found["micro_f1"].value == pytest.approx(metrics.f1_score(*pair, average="micro"))
    assert found["macro_f1"].value == pytest.approx(metrics.f1_score(*pair, average="macro"))
    assert found["micro_recall"].value == pytest.approx(metrics.recall_score(*pair, average="micro"))
    assert found["exact_match"].value == pytest.approx(metrics.accuracy_score(*pair))
    by_class = dr.audit(rows).to_dict()["by_class"]
    assert [row["reference"]["f1"]["value"] for row in by_class] == pytest.approx(metrics.f1_score(*pair, average=None))


def test_labels_as_names_flags_or_gaps():
    given = [["war", "Sport"], "money; art", [], "(none)", None, "", [0, 0, 1, 0], "['art', 'war']"]
    rows = dr.Outputs(probs=np.full((8, 4), 0.3), labels=given, classes=LABELS, task="multilabel")
    assert rows.labels.tolist() == [
        *([1, 0, 1, 0], [0, 1, 0, 1], [0] * 4, [0] * 4, [-1] * 4, [-1] * 4, [0, 0, 1, 0], [0, 0, 1, 1])
    ]


@pytest.mark.parametrize("given", [[["peace"]], [[1, -1, 1, -1]], [[1, np.nan, 0, 0]], [[0, 2]], np.array([1])])
def test_ambiguous_labels_are_refused(given):
    with pytest.raises(dr.InputError):
        dr.Outputs(probs=[[0.3] * 4], labels=given, classes=LABELS, task="multilabel")


@pytest.mark.parametrize("ending", ["npz", "csv", "parquet", "jsonl", "xlsx"])
def test_files_read_back(ending, tmp_path):
    rows = labels(30, 0, features=np.arange(30.0)[::-1] / 7, ids=np.arange(30))
    rows = rows.replace(labels=[None, *rows.labels[1:]], predictions=rows.probs > 0.3)
    dr.write(rows, tmp_path / f"rows.{ending}")
    back = dr.read(tmp_path / f"rows.{ending}")
    assert (back.task, back.classes, back.feature_names) == ("multilabel", rows.classes, rows.feature_names)
    assert np.allclose(back.probs, rows.probs) and (back.labels == rows.labels).all()
    assert (back.predictions == rows.predictions).all()


@pytest.mark.parametrize("prefix", ["label_", ""])
def test_a_table_with_a_column_for_each_label(prefix):
    rows = labels(30, 0)
    frame = pd.DataFrame(rows.probs, columns=[f"p_{name}" for name in LABELS])
    frame[[prefix + name for name in LABELS[::-1]]] = rows.labels[:, ::-1] == 1
    read = dr.read(frame, task="multilabel", scores="p_*")
    assert (read.labels == rows.labels).all() and read.features is None


def test_columns_are_matched_by_name_with_outcomes_too():
    reference, target, order = labels(300, 0), labels(200, 1, ids=np.arange(200)), [2, 0, 3, 1]
    moved = target.replace(probs=target.probs[:, order], labels=None, classes=np.array(LABELS)[order])
    late = pd.DataFrame({"id": np.arange(200), "label": dr.to_table(target)["label"].to_pylist()})
    assert dr.audit(reference, moved, outcomes=late).headline == dr.audit(reference, target).headline


def test_thresholds_by_label_are_found_kept_and_never_mixed(tmp_path):
    reference, target = labels(1000, 0, sink=2), labels(1000, 1, sink=2)
    report = dr.audit(reference, target, metric="macro_f1")
    thresholds = report.to_dict()["label_thresholds"]["thresholds"]
    assert (
        dr.audit(reference, target, metric="macro_f1", threshold=thresholds).headline.value
        > report.headline.value + 0.1
    )
    dr.Guard.fit(reference, threshold=thresholds).save(tmp_path / "guard")
    decided = target.probs >= list(thresholds.values())
    assert (dr.Guard.load(tmp_path / "guard").apply(target).predictions == decided).all()
    with pytest.raises(dr.InputError):
        dr.audit(reference, target.replace(predictions=decided))


def test_a_sheet_over_two_rounds(tmp_path):
    reference, target, sample = labels(300, 0), labels(80, 1), None
    bare, truth = target.replace(labels=None), dr.to_table(target)["label"].to_pylist()
    for _ in range(2):
        dr.audit(reference, bare, sample=sample).plan_labels(budget=40).save(tmp_path / "sheet.csv")
        with (tmp_path / "sheet.csv").open(encoding="utf-8-sig") as file:
            lines = list(csv.DictReader(file))
        filled = [line | {"label": line["label"] or truth[int(line["row"])]} for line in lines]
        pd.DataFrame(filled).to_csv(tmp_path / "sheet.csv", index=False)
        sample = dr.Sample.read(tmp_path / "sheet.csv", reference, bare)
    assert sample.headline.value == pytest.approx(dr.metrics.measure(target)["micro_f1"].value, abs=0.02)


def test_accepted_rows_keep_the_risk():
    guard, target = dr.Guard.fit(labels(3000, 0, skill=8), max_risk=0.1), labels(5000, 1, skill=8)
    decisions = guard.apply(target)
    wrong = (decisions.predictions != target.labels).any(axis=1)
    assert decisions.accepted.mean() > 0.2 and wrong[decisions.accepted].mean() <= 0.1 < wrong.mean()


def test_diff_gates_a_worse_version():
    old = labels(1500, 0)
    new = labels(1500, 0, sink=2).replace(labels=None)
    change = dr.diff(old, new, guard=dr.Guard.fit(labels(500, 1))).to_dict()
    assert change["gate"] == "fail" and change["guard"]["holds"] is False
    plan = dr.diff(old.replace(labels=None), new).plan_labels(budget=300)
    assert plan.complete(old.labels[plan.rows]).change.high < 0


def test_a_label_that_goes_dead_fails_a_check_and_stays_within_the_range():
    rng = np.random.default_rng(0)
    probs = rng.beta(0.2, 0.4, (2000, 3))
    labels = rng.random(probs.shape) < probs
    reference = dr.Outputs(probs=probs[:1000], labels=labels[:1000], classes=["a", "b", "c"], task="multilabel")
    truth = dr.Outputs(probs=probs[1000:] * [1, 0, 1], labels=labels[1000:], classes=["a", "b", "c"], task="multilabel")
    report = dr.audit(reference, truth.replace(labels=None))
    assert [(check["column"], check["problem"]) for check in report.to_dict()["checks"]] == [("prob_b", "constant")]
    assert report.headline.low - 0.01 < dr.metrics.measure(truth)["micro_f1"].value < report.headline.high


@pytest.mark.parametrize(("order", "failed"), [([0, 1, 2], []), ([2, 1, 0], ["swapped"])])
def test_swapped_score_columns_fail_a_check(order, failed):
    rng = np.random.default_rng(0)
    probs = rng.beta([0.4, 0.2, 0.05], 0.4, (2000, 3))
    reference = dr.Outputs(probs=probs[:1000], labels=rng.random((1000, 3)) < probs[:1000], task="multilabel")
    report = dr.audit(reference, dr.Outputs(probs=probs[1000:, order], task="multilabel"))
    assert [check["problem"] for check in report.to_dict()["checks"]] == failed
    assert (report.verdict.level == "ok") == (not failed)
