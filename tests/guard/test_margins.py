"""Each safety margin makes the guard more careful in the case that it is for."""

import numpy as np
import pytest
from synthetic import classifier, regressor, unlabelled

import deadreckon as dr
from deadreckon.conformal import learn_then_test
from deadreckon.workflows.guard import _fit_classifier, _fit_regressor, _thresholds

REFERENCE = classifier(600, gap=3)
SHIFTED = classifier(600, seed=1, gap=3, offset=3.0, noise=1.5)


def coverage(**options):
    sets = dr.Guard.fit(REFERENCE, unlabelled(SHIFTED), **options).apply(SHIFTED).sets
    return sets[np.arange(len(sets)), SHIFTED.labels].mean()


def with_sample():
    plan = dr.audit(REFERENCE, unlabelled(SHIFTED)).plan_labels(budget=60)
    return coverage(sample=plan.complete(SHIFTED.labels[plan.rows]))


def interval_coverage():
    target = regressor(400, seed=1, offset=1.2)
    decisions = dr.Guard.fit(regressor(400), unlabelled(target)).apply(target)
    return np.mean((decisions.low <= target.labels) & (target.labels <= decisions.high))


def deferred():
    reference = classifier(3000, gap=2).replace(embeddings=None)
    return 1 - dr.Guard.fit(reference).apply(reference).accepted.mean()


@pytest.mark.parametrize(
    ("module", "margin", "off", "care"),
    [
        (_fit_classifier, "CAUTION", 0, coverage),
        (_fit_classifier, "MARGIN", 0, with_sample),
        (_fit_regressor, "CAUTION", 0, interval_coverage),
        (_thresholds, "RISK_MARGIN", 1, deferred),
    ],
)
def test_a_margin_adds_care(module, margin, off, care, monkeypatch):
    shipped = care()
    monkeypatch.setattr(module, margin, off)
    assert shipped > care()


def test_a_walk_that_reaches_the_next_start_keeps_its_share_of_the_tail():
    # 85 errors in 2,000 rows pass at a tail of 0.1, but not at half of it.
    accepted = np.arange(1, 2001)
    assert learn_then_test(accepted, np.maximum(0, accepted - 1915), 0.05, 0.1) == 1999
