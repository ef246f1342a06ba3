"""A steady accuracy is not enough for an ok."""

import numpy as np
import pytest
from synthetic import classifier, regressor, unlabelled

import deadreckon as dr

RNG = np.random.default_rng(0)
LABELS = (RNG.random(3000) < 0.03) * 1
ODDS = 1.5 * RNG.normal(size=3000) + 6 * LABELS - 5
RARE = dr.Outputs(logits=ODDS, labels=LABELS)


@pytest.mark.slow
@pytest.mark.parametrize("labels", [None, LABELS])
def test_a_rare_class_that_is_no_longer_found(labels):
    report = dr.audit(RARE, dr.Outputs(logits=np.minimum(ODDS, -0.5), labels=labels))
    levels = {metric["name"]: metric["level"] for metric in report.to_dict()["metrics"]}
    assert report.verdict.level == levels["recall"] == "alarm"
    assert dr.audit(RARE, RARE.replace(labels=labels)).verdict.level == "ok"


def test_a_score_for_the_wrong_class():
    reference = dr.Outputs(logits=-ODDS, labels=LABELS)
    verdict = dr.audit(reference, unlabelled(reference)).verdict
    assert verdict.level == "caution" and "no better than chance" in verdict.headline


def test_a_reference_of_one_class():
    verdict = dr.audit(RARE.take(LABELS == 0), unlabelled(RARE)).verdict
    assert verdict.level == "caution" and "one class only" in verdict.headline


@pytest.mark.slow
def test_a_threshold_in_one_file_only():
    reference = dr.Outputs(logits=ODDS, labels=LABELS, predictions=(ODDS > -3) * 1)
    stated = dr.audit(reference, reference, metric="flagged").headline
    assert dr.audit(reference, unlabelled(RARE), metric="flagged").headline == stated
    top_class = dr.Outputs(logits=ODDS, predictions=(ODDS > 0) * 1)
    assert "two decision rules" in dr.audit(reference, top_class).to_dict()["notes"][0]
    assert not dr.audit(reference, unlabelled(reference)).to_dict()["notes"]


def test_predictions_in_another_unit():
    before, after = regressor(), regressor(seed=1)
    reference = dr.Outputs(predictions=before.predictions, labels=before.labels)
    found = dr.audit(reference, dr.Outputs(predictions=1000 * after.predictions)).headline
    assert found.high > 0.99 * np.abs(1000 * after.predictions - after.labels).mean()


def test_two_labels_settle_nothing():
    reference, target = classifier(600), classifier(400, seed=1, noise=2)
    plan = dr.audit(reference, unlabelled(target)).plan_labels(budget=2)
    report = dr.audit(reference, unlabelled(target), sample=plan.complete(target.predictions[plan.rows]))
    assert report.verdict.level == "alarm" and report.verdict.next_steps[0].startswith("Label more")
    assert "The labels alone give 100.0%" in report.to_dict()["notes"][0]
