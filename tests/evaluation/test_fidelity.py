from dataclasses import astuple

import joblib
import numpy as np
import pytest
from prdc import compute_prdc
from refusals import refused
from scipy.spatial.distance import cdist

from deadreckon.evaluation import _fidelity, fidelity


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(_fidelity, "TILE", 50)


def by_definition(real, generated, k):
    reach = []
    for side in (real, generated):
        reach.append(np.sort(cdist(side, np.unique(side, axis=0), "sqeuclidean"), axis=1)[:, k])
    between = cdist(real, generated, "sqeuclidean")
    inside = between < reach[0][:, None]
    balls = inside[np.unique(real, axis=0, return_index=True)[1]].sum(0)
    return inside.any(0).mean(), (between < reach[1]).any(1).mean(), balls.mean() / k, inside.any(1).mean()


@pytest.mark.parametrize("k", [1, 5, 60])
def test_it_agrees_with_prdc(k):
    rng = np.random.default_rng(k)
    real, generated = rng.normal(size=(302, 12)), rng.normal(0.4, 0.8, (251, 12))
    with joblib.parallel_config("sequential"):
        expected = compute_prdc(real, generated, k)
    result = fidelity(real, generated, k=k)
    assert {name: getattr(result, name) for name in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("kind", ["grid", "far clusters"])
def test_ties_copies_and_rounding_follow_the_definition(kind):
    rng = np.random.default_rng(0)
    if kind == "grid":
        real, generated = rng.integers(6, size=(2, 300, 3)).astype(float)
    else:
        real, generated = rng.normal(size=(2, 200, 4)) + 1e6 * rng.integers(2, size=(2, 200, 1))
    assert astuple(fidelity(real, generated))[:4] == pytest.approx(by_definition(real, generated, 5))


def test_copies_change_nothing():
    x, y = np.random.default_rng(0).normal(size=(2, 120, 8)).astype(np.float32)
    assert astuple(fidelity(x, x))[:4] == pytest.approx((1, 1, 1, 1))
    assert astuple(fidelity(np.tile(x, (10, 1)), np.tile(y, (7, 1))))[:4] == pytest.approx(astuple(fidelity(x, y))[:4])


def test_a_collapsed_generator_is_precise_and_covers_little():
    x = np.random.default_rng(0).normal(size=(200, 3))
    result = fidelity(x, np.tile(x[0], (100, 1)))
    assert (result.precision, result.recall) == (1, 0)
    assert result.coverage < 0.1 < 0.8 < result.expected_coverage


def test_one_distribution_gives_the_expected_values():
    rng = np.random.default_rng(0)
    results = [fidelity(rng.normal(size=(100, 4)), rng.normal(size=(40, 4))) for _ in range(100)]
    assert np.mean([r.density for r in results]) == pytest.approx(1, abs=0.04)
    assert np.mean([r.coverage for r in results]) == pytest.approx(results[0].expected_coverage, abs=0.02)


def test_too_few_distinct_real_rows_are_refused():
    with refused("bad_option 3"):
        fidelity(np.tile(np.eye(3), (9, 1)), np.eye(3))
