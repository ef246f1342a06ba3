import json

import numpy as np
import pytest
from refusals import refused
from synthetic import classifier, regressor, unlabelled

import deadreckon as dr
from deadreckon.assessment import Assessor, Objective

REFERENCE = classifier(1500, gap=3)
SKEW = [0.6, 0.25, 0.1, 0.05]


def width(interval):
    return interval.high - interval.low


@pytest.mark.parametrize(
    ("change", "voter"),
    [
        ({}, "doc"),
        ({"priors": SKEW}, "prior_corrected"),
        ({"novel": 0.25}, "novel_as_errors"),
        ({"offset": 2}, "clusters"),
    ],
)
def test_the_diagnosis_picks_the_estimators_and_the_ranges_hold(change, voter):
    target = classifier(1500, seed=1, gap=3, **change)
    estimate, truth = dr.estimation.estimate(REFERENCE, unlabelled(target)), dr.metrics.measure(target)
    assert voter in estimate.weights
    assert sum(w * estimate.methods[name] for name, w in estimate.weights.items()) == estimate["accuracy"].value
    for name, interval in estimate.values.items():
        assert interval.low - 0.005 <= truth[name].value <= interval.high + 0.005, name
    counts = np.zeros((5, 4))
    np.add.at(counts, (target.labels, target.predictions), 1 / len(target))
    assert np.abs(estimate.confusion - counts).sum() / 2 < 0.1
    assert np.trace(estimate.confusion) == pytest.approx(estimate["accuracy"].value)


@pytest.mark.slow
@pytest.mark.parametrize("priors", [None, SKEW])
def test_ranges_hold_nine_times_in_ten_where_the_assumption_does(priors):
    held = []
    for seed in range(60):
        reference, target = (
            classifier(400, seed=2 * seed + at, gap=2, priors=p).replace(embeddings=None)
            for at, p in enumerate((None, priors))
        )
        assessor = Assessor(reference, Objective.of(reference))
        found = assessor.assess(target, details=False).estimate.headline
        held.append(found.low <= (target.predictions == target.labels).mean() <= found.high)
    assert np.mean(held) >= 0.85


@pytest.mark.slow
def test_the_range_widens_with_few_rows_and_with_the_shift():
    def spread(reference, rows=1000, **change):
        return width(dr.estimation.estimate(reference, classifier(rows, seed=1, gap=3, **change))["accuracy"])

    usual = spread(REFERENCE)
    assert usual < 0.04
    assert min(spread(REFERENCE.take(slice(20))), spread(REFERENCE, 20), spread(REFERENCE, noise=2)) > 3 * usual


def test_groups_get_their_own_figures():
    target = classifier(2000, seed=1, gap=3)
    target = target.replace(groups=np.where(target.probs.max(axis=1) < 0.9, "hard", "easy"))
    groups = dr.estimation.estimate(REFERENCE, unlabelled(target)).groups["group"]
    for name, figures in groups.items():
        rows = target.take(target.groups == name)
        assert figures["accuracy"].low < (rows.predictions == rows.labels).mean() < figures["accuracy"].high
    assert groups["hard"]["accuracy"].high < groups["easy"]["accuracy"].low


@pytest.mark.parametrize("offset", [0, 1.2])
def test_regression(offset):
    target = regressor(1500, seed=1, offset=offset)
    estimate, truth = dr.estimation.estimate(regressor(1500), unlabelled(target)), dr.metrics.measure(target)
    assert estimate["mae"].value == pytest.approx(truth["mae"].value, rel=0.12)
    assert estimate["rmse"].low < truth["rmse"].value < estimate["rmse"].high


@pytest.mark.slow
def test_a_rehearsal_moves_the_vote_and_widens_the_range(tmp_path):
    target = unlabelled(classifier(600, seed=1, gap=3, offset=4))
    usual = dr.audit(REFERENCE, target).estimate
    best = min(usual.weights, key=usual.methods.__getitem__)
    trial = {"kind": "covariate", "truth": 0.4, "estimate": 0.8, "methods": {best: 0.4}}
    saved = {"metric": "accuracy", "classes": REFERENCE.classes, "trials": [trial] * 5}
    (tmp_path / "report.json").write_text(json.dumps({"rehearsal": saved}))
    rehearsed = dr.audit(REFERENCE, target, rehearsal=tmp_path).estimate
    assert rehearsed.weights[best] > 0.9 and usual.weights[best] == 0
    assert rehearsed.headline.low <= rehearsed.headline.value - 0.4 < usual.headline.low
    with refused("mismatch"):
        dr.audit(classifier(300, 3), classifier(300, 3, seed=1), rehearsal=tmp_path)


def test_a_regressor_that_stops_at_the_edge_of_its_training_data():
    def rows(seed, low):
        rng = np.random.default_rng(seed)
        x = rng.uniform([low, 0], [low + 1, 1], (600, 2))
        return dr.Outputs(predictions=np.minimum(x[:, 0], 1), labels=x[:, 0] + 0.1 * rng.normal(size=600), features=x)

    target = rows(1, 0.6)
    estimate = dr.estimation.estimate(rows(0, 0), unlabelled(target))["mae"]
    assert estimate.value > 0.1 and estimate.low < dr.metrics.measure(target)["mae"].value < estimate.high
