"""Rows that share a user raise no false shift and break no bound, whether or not the user is named."""

import numpy as np
import pytest
from events import users
from synthetic import classifier, unlabelled

import deadreckon as dr
from deadreckon.sampling import folds, with_units

SHOWN = ["units", "ids", "column", "times", "shared times", "runs"]


@pytest.mark.parametrize("shown", SHOWN)
def test_similar_rows_of_a_user_are_no_shift(shown):
    pairs = [
        (users(120, 5, seed=2 * seed, shown=shown), users(120, 5, seed=2 * seed + 1, shown=shown)) for seed in range(20)
    ]
    assert sum(dr.shift.diagnose(*pair).detected for pair in pairs) <= 2


def test_a_real_shift_is_still_found():
    target = users(200, 5, seed=1)
    assert dr.shift.diagnose(users(200, 5), target.replace(features=target.features + 0.6)).detected


@pytest.mark.slow
@pytest.mark.parametrize("shown", ["units", "ids", "runs"])
def test_the_guard_keeps_its_bounds(shown):
    future, risks, coverages = users(8000, 1, seed=1000, shown="runs"), [], []
    for seed in range(25):
        decisions = dr.Guard.fit(users(250, 20, seed=seed, shown=shown), max_risk=0.1).apply(future)
        wrong = (decisions.predictions != future.labels)[decisions.accepted]
        risks.append(wrong.mean() if len(wrong) else 0)
        coverages.append(decisions.sets[np.arange(len(future)), future.labels].mean())
    assert np.mean(np.array(risks) > 0.1) <= 0.12 and max(risks) > 0 and np.mean(coverages) >= 0.885


@pytest.mark.slow
def test_a_labelled_target_of_few_users_raises_no_alarm():
    reference = users(400, 5)
    timeline = dr.monitor(
        reference, users(600, 20, seed=1, shown="runs").replace(units=np.repeat(np.arange(600), 20)), rows=800
    )
    assert "alarm" not in [window["verdict"]["level"] for window in timeline.windows]
    target = users(40, 20, seed=1)
    wide, narrow = (dr.audit(reference, rows).headline for rows in (target, target.replace(units=np.arange(800))))
    assert narrow.value == wide.value and wide.high - wide.low > 2.5 * (narrow.high - narrow.low)


def test_independent_rows_get_no_units_however_they_are_sorted():
    rows = classifier(2000, k=20)
    for order in (
        np.arange(2000),
        np.argsort(rows.labels),
        np.argsort(rows.probs.max(axis=1)),
        np.argsort(rows.embeddings[:, 0]),
    ):
        assert with_units(unlabelled(rows.take(order)))[1] is None


def test_a_file_sorted_by_its_score_has_no_runs():
    rng = np.random.default_rng(0)
    cell = rng.integers(40, size=3000)
    rows = dr.Outputs(logits=rng.normal(size=40)[cell], features=rng.normal(size=(40, 3))[cell])
    assert with_units(rows.take(np.argsort(rows.probs[:, 1], kind="stable")))[1] is None


def test_folds_keep_units_whole_and_strata_even():
    units, strata = np.repeat(np.arange(30), 4), np.repeat(np.arange(30) % 2, 4)
    masks = folds(120, 3, strata=strata, units=units, rng=np.random.default_rng(0))
    assert np.array_equal(np.sum(masks, axis=0), np.ones(120))
    assert all(len(set(units[mask])) == 10 and strata[mask].mean() == 0.5 for mask in masks)
