"""Neither the guard nor adapt takes an alert away, and the guard's promises hold for each class."""

import numpy as np
import pytest
from events import THRESHOLD, events
from refusals import refused
from synthetic import classifier, unlabelled

import deadreckon as dr

REFERENCE = events(decisions=True)
RARER = events(seed=1, share=0.01, decisions=True)
SCORES_ALONE = RARER.replace(predictions=None, labels=None)
FUTURE = events(20_000, seed=1000, share=0.1, decisions=True).replace(features=None)


@pytest.mark.slow
def test_the_threshold_is_saved_with_the_guard(tmp_path):
    dr.Guard.fit(REFERENCE, unlabelled(RARER)).save(tmp_path / "model.guard")
    guard = dr.Guard.load(tmp_path / "model.guard")
    assert guard.to_dict()["objective"]["threshold"] == THRESHOLD
    assert np.array_equal(guard.apply(SCORES_ALONE).predictions, RARER.predictions)


def test_decisions_that_follow_no_threshold_must_be_given():
    by_channel = REFERENCE.probs[:, 1] >= np.array([0.05, 0.2, 0.6])[REFERENCE.features[:, 3].astype(int)]
    guard = dr.Guard.fit(REFERENCE.replace(predictions=1 * by_channel))
    assert np.array_equal(guard.apply(RARER).predictions, RARER.predictions)
    with pytest.raises(dr.InputError):
        guard.apply(SCORES_ALONE)


@pytest.mark.slow
def test_promises_hold_for_each_class():
    event, figures = FUTURE.labels == 1, []
    for seed in range(40):
        reference = events(seed=seed, share=0.1, decisions=True).replace(features=None)
        decisions = dr.Guard.fit(reference, precision=0.7, recall=0.9).apply(FUTURE)
        alerts, passed = (decisions.accepted & (decisions.predictions == said) for said in (1, 0))
        coverages = decisions.sets[event, 1].mean(), decisions.sets[~event, 0].mean()
        figures.append(
            [*coverages, event[alerts].mean() if alerts.any() else 1, 1 - passed[event].mean(), alerts.any()]
        )
    events_covered, others_covered, precision, recall, accepts_alerts = np.transpose(figures)
    assert events_covered.mean() >= 0.89 and others_covered.mean() >= 0.89
    assert np.mean(precision < 0.7) <= 0.15 and np.mean(recall < 0.9) <= 0.2 and accepts_alerts.mean() > 0.8
    assert recall.mean() < 0.96


@pytest.mark.slow
def test_a_sample_that_shows_missed_events_widens_their_sets():
    target = events(seed=2, decisions=True)
    labels = target.labels | (np.random.default_rng(0).random(4000) < 0.15)
    plan = dr.audit(REFERENCE, unlabelled(target)).plan_labels(budget=300)
    guards = [dr.Guard.fit(REFERENCE, target, sample=sample) for sample in (None, plan.complete(labels[plan.rows]))]
    before, after = (guard.apply(target).sets[labels == 1, 1].mean() for guard in guards)
    assert before < 0.6 and after > 0.8


def test_adapt_corrects_the_probabilities_and_keeps_every_alert(tmp_path):
    found = dr.adapt(REFERENCE, unlabelled(RARER))
    assert found.method == "prior" and found.changed == 0
    assert found.outputs.probs[:, 1].mean() == pytest.approx(RARER.labels.mean(), abs=0.008)
    found.adapter.save(tmp_path / "model.adapter")
    later = dr.adaptation.Adapter.load(tmp_path / "model.adapter").apply(SCORES_ALONE)
    assert np.array_equal(later.predictions, RARER.predictions) and later.adapted_by == found.outputs.adapted_by


def test_a_refitted_head_flags_as_many_rows_as_the_model_did():
    target = events(seed=3, decisions=True)
    found = dr.adapt(REFERENCE, unlabelled(target), sample=events(600, seed=4, decisions=True), method="naive_bayes")
    assert found.outputs.predictions.sum() == target.predictions.sum()


@pytest.mark.parametrize("name", ["adapted.npz", "adapted.csv"])
def test_adapted_outputs_never_pass_for_the_model_s_own(name, tmp_path):
    reference, target = classifier(), classifier(seed=1, offset=3)
    dr.write(dr.adapt(reference, unlabelled(target), method="prototypes").outputs, tmp_path / name)
    adapted = dr.read(tmp_path / name)
    for use in (dr.Guard.fit, dr.audit, lambda *_: dr.Guard.fit(reference).apply(adapted)):
        with refused("mismatch"):
            use(reference, adapted)
    assert len(dr.Guard.fit(adapted.replace(labels=target.labels)).apply(adapted)) == len(target)
