"""Labels that arrive later give the result of labels that were there from the start."""

import numpy as np
import pandas as pd
import pytest
from refusals import refused

import deadreckon as dr

COLUMNS = {"label": "fraud", "score": "risk", "id": "txn", "time": "at"}


def test_an_audit_counts_what_does_not_join(payments):
    reference, frame = dr.read(payments(), **COLUMNS), payments(seed=1)
    other = frame[:3].assign(fraud=np.where(frame["fraud"][:3] == "yes", "no", "yes"))
    late = pd.concat([frame, frame[10:20], other, payments(5, seed=2)])[["txn", "fraud"]].rename(columns={"txn": "id"})
    target = dr.read(frame.drop(columns="fraud"), **COLUMNS)
    report = dr.audit(reference, target, outcomes=late.sample(frac=1, random_state=0))
    assert report.to_dict()["outcomes"] == {"matched": 597, "unmatched": 5, "conflicting": 3, "revised": 0, "shared": 0}
    right = (frame["risk"] > 0.5) == (frame["fraud"] == "yes")
    assert report.measured["accuracy"].value == pytest.approx(right[3:].mean(), abs=1e-3)
    with refused("missing --id"):
        dr.audit(reference, target.replace(ids=None), outcomes=late)


def test_classes_in_another_order():
    probs = np.random.default_rng(0).dirichlet(np.ones(3), 300)
    labels = np.array(["a", "b", "c"])[probs.argmax(axis=1)]
    reference = dr.Outputs(probs=probs, labels=labels, classes=["a", "b", "c"])
    target = dr.Outputs(probs=probs[:, [1, 2, 0]], classes=["b", "c", "a"], ids=np.arange(300))
    late = pd.DataFrame({"id": np.arange(300.0), "label": labels})
    assert dr.audit(reference, target, outcomes=late).headline.value == 1


@pytest.mark.slow
def test_a_monitor_revises_old_windows_and_remembers(payments):
    reference = dr.read(payments(), **COLUMNS)
    first, second = payments(seed=1, flipped=True), payments(seed=2, day="2025-01-02")
    log, options = pd.concat([first, second]), {"every": "day", "metric": ["auroc", "recall"], "group": "shop"}

    def run(**more):
        return dr.monitor(reference, log.drop(columns="fraud"), state="state", **COLUMNS, **options, **more).to_dict()

    estimated = run()
    assert estimated["level"] == "ok"
    assert [group["value"] for group in estimated["windows"][0]["groups"] if group["basis"] == "estimated"]
    revised = run(outcomes=first[["txn", "fraud"]])
    assert (revised["level"], revised["deciding"]) == ("alarm", 0)
    last = run(outcomes=second[["txn", "fraud"]].astype({"txn": float}))
    assert last["level"] == "ok" and last["outcomes"]["matched"] == 1200
    truth = dr.monitor(reference, log, **COLUMNS, **options)
    assert [window["measured"] for window in last["windows"]] == [window["measured"] for window in truth.windows]
    assert truth.to_table().to_pandas()["verdict"].tolist() == ["alarm", "alarm", "ok", "ok"]
    assert "shop = a" in truth.to_html()
