"""Shifts that pass for another kind must not get that kind's narrow range."""

import numpy as np
import pytest
from scipy.special import expit
from synthetic import classifier, unlabelled

import deadreckon as dr


def accuracy(outputs):
    return (outputs.predictions == outputs.labels).mean()


def estimated(reference, target):
    estimate = dr.estimation.estimate(reference, unlabelled(target))
    assert estimate["accuracy"].low <= accuracy(target) <= estimate["accuracy"].high
    return estimate


def calibrated(odds, seed, **fields):
    return dr.Outputs(logits=odds, labels=(np.random.default_rng(seed).random(len(odds)) < expit(odds)) * 1, **fields)


@pytest.mark.parametrize("field", ["embeddings", "features"])
def test_odd_rows_that_the_model_gets_right(field):
    reference, target = classifier(1000), classifier(1000, seed=1)
    points = target.embeddings.copy()
    points[:250, -1] += 8
    estimate = estimated(
        *(
            dr.Outputs(logits=side.logits, labels=side.labels, **{field: values})
            for side, values in ((reference, reference.embeddings), (target, points))
        )
    )
    assert estimate.diagnosis.detected


def test_a_large_share_of_odd_rows_is_not_a_new_class():
    target = classifier(1000, seed=1)
    points = target.embeddings.copy()
    points[:430, -1] += 8
    estimate = estimated(classifier(1000), target.replace(embeddings=points))
    assert estimate.diagnosis.kind == "covariate" and estimate["accuracy"].value > accuracy(target) - 0.15


def test_inputs_that_move_along_a_weak_models_score():
    rng = np.random.default_rng(0)
    estimate = estimated(calibrated(rng.normal(-0.6, 0.5, 2000), 1), calibrated(rng.normal(-0.5, 0.5, 2000), 2))
    assert estimate.diagnosis.kind == "label" and estimate["accuracy"].value < 0.55


def test_more_doubtful_rows_of_two_classes_are_not_a_new_class():
    odds = np.random.default_rng(0).normal(0, 4, (2, 1500))
    odds[1, :450] /= 4
    assert estimated(calibrated(odds[0], 1), calibrated(odds[1], 2)).diagnosis.kind == "covariate"


def test_hard_decisions_that_tip_into_one_class():
    reference, target = classifier(1000, 2), classifier(1000, 2, seed=1)
    reference = dr.Outputs(probs=reference.predictions * 1.0, labels=reference.labels)
    target = dr.Outputs(probs=np.where(np.arange(1000) < 400, 1.0, target.predictions), labels=target.labels)
    estimated(reference, target)
    assert any("0 or 1" in note for note in dr.audit(reference, unlabelled(target)).to_dict()["notes"])


def test_transport_has_no_vote_on_a_threshold_of_the_models_own():
    odds = np.random.default_rng(0).normal(0, [[3], [1.5]], (2, 1500))
    reference, target = (calibrated(side, seed, predictions=(side > 2.5) * 1) for seed, side in enumerate(odds))
    estimate = estimated(reference, target)
    assert "cot" not in estimate.weights
