"""The quick variants of rank statistics, principal axes and neighbour searches."""

import numpy as np
import pytest
from scipy import stats

import deadreckon as dr
from deadreckon._numerics.arrays import unit_rows
from deadreckon._numerics.covariance import covariance, principal_axes, whitening
from deadreckon._numerics.ranks import fisher_p_value, ks_p_value, mid_ranks
from deadreckon._numerics.structure import neighbour_graph


def test_mid_ranks():
    values = np.append(np.random.default_rng(0).integers(20, size=200), -np.inf)
    assert mid_ranks(values).tolist() == stats.rankdata(values).tolist()


@pytest.mark.parametrize(
    "cells", [(0, 10, 0, 10), (5, 5, 5, 5), (7, 12, 1, 30), (900, 10_000, 400, 8_000), (1, 9, 8, 9)]
)
def test_fisher(cells):
    hits, rows, other_hits, other_rows = cells
    expected = stats.hypergeom.sf(hits - 1, rows + other_rows, hits + other_hits, rows)
    assert fisher_p_value(*cells) == pytest.approx(expected, rel=1e-8, abs=0)


@pytest.mark.parametrize("size", [100, 1000])
def test_the_ks_limit_is_close_and_safe_in_the_tail(size):
    side, gaps = np.zeros(2 * size), np.array([0.5, 1, 1.4, 1.8, 2.3, 3]) / size**0.5
    ratios = [ks_p_value(gap, side, side) for gap in gaps] / stats.kstwo.sf(gaps, size)
    assert ratios[:4] == pytest.approx(1, abs=0.02) and (ratios[4:] >= 1).all()


def test_a_features_gap_with_ties_and_missing_values():
    rng = np.random.default_rng(0)
    old, new = rng.normal(size=700).round(1), rng.normal(0.2, size=400).round(1)
    new[:9] = np.nan
    (shift,) = dr.shift.feature_shifts(
        *(dr.Outputs(predictions=np.zeros(len(x)), features={"x": x}) for x in (old, new))
    )
    expected = stats.ks_2samp(old, np.nan_to_num(new, nan=-99), method="asymp")
    assert (shift.effect, shift.p_value) == pytest.approx((expected.statistic, expected.pvalue), rel=0.05)


def test_very_wide_rows_get_their_axes_and_are_whitened():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 1100)) * np.append([40, 20], np.ones(1098))
    rows -= rows.mean(axis=0)
    exact = np.linalg.svd(rows, full_matrices=False)[2][:2]
    assert np.abs(exact @ principal_axes(rows, 2)) == pytest.approx(np.eye(2), abs=1e-3)
    matrix = covariance(rows)
    transform = whitening(matrix)
    assert np.abs(transform.T @ matrix @ transform - np.eye(1100)).max() < 1e-3


def test_a_search_in_parts_ignores_the_order_of_rows_and_keeps_clusters_apart():
    rng = np.random.default_rng(0)
    labels, order = rng.integers(3, size=900), rng.permutation(900)
    points = unit_rows(20 * np.eye(4)[labels] + rng.normal(size=(900, 4)))
    graph, shuffled = (neighbour_graph(rows, 3, most_searched=400).toarray() for rows in (points, points[order]))
    assert (graph[order][:, order] == shuffled).all()
    assert not graph.diagonal().any() and not graph[labels[:, None] != labels].any()
