import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax
from shortcut_data import planted, worst_group
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

import deadreckon as dr
from deadreckon.shortcuts import Refitting, refit
from deadreckon.shortcuts._group_heads import gaussian_head
from deadreckon.shortcuts._penalised_heads import dependence_penalty, gap_head
from deadreckon.shortcuts._reweighted_heads import JTT_PENALTY, afr_weights, repeated_errors_head

TRAIN, REFERENCE, TEST = planted()


def training(reference=REFERENCE):
    return Refitting.of(reference, None, None, "jtt", np.random.default_rng(0)).training


@pytest.mark.parametrize("method", ["balanced", "dfr", "generative", "error_gaps", "jdcov", "afr", "jtt"])
def test_every_method_lifts_the_worst_group(method):
    repaired = refit(REFERENCE, train=TRAIN, method=method).apply(TEST)
    assert worst_group(TEST) < 0.1 and worst_group(repaired) > 0.7


def test_dfr_gives_the_attribute_little_weight():
    slopes = np.abs(np.diff(refit(REFERENCE, method="dfr").head_.linear.slopes)[:, 0])
    assert slopes[10:12].max() < 0.1 * slopes[:2].min()


def test_afr_weights():
    np.testing.assert_allclose(afr_weights(np.array([0.9, 0.1]), np.zeros(2, int), 2), [0.167982, 0.832018], atol=1e-6)


def test_jtt_is_logistic_regression_on_repeated_errors():
    rows = training()
    copies = np.repeat(np.arange(len(rows.labels)), np.where(rows.wrong, 5, 1))
    oracle = LogisticRegression(C=2 / (JTT_PENALTY * len(copies)), tol=1e-8).fit(
        rows.points[copies], rows.labels[copies]
    )
    ours = repeated_errors_head(rows, 5).probs(rows.points, 2)
    np.testing.assert_allclose(ours, oracle.predict_proba(rows.points), atol=0.01)


def test_the_generative_head_without_groups_is_lda():
    rows = training(REFERENCE.replace(groups=None))
    oracle = LinearDiscriminantAnalysis(priors=[0.5, 0.5]).fit(rows.points, rows.labels)
    np.testing.assert_allclose(
        gaussian_head(rows, 0).probs(rows.points, 2), oracle.predict_proba(rows.points), atol=0.01
    )


def test_a_strong_gap_penalty_equalises_mean_scores_within_each_class():
    rows = training()
    for strength, (least, most) in ((0, (1, np.inf)), (100, (0, 0.01))):
        scores = np.diff(gap_head(rows, strength).linear.logits(rows.points))[:, 0]
        means = np.bincount(rows.groups, scores) / np.bincount(rows.groups)
        assert least <= abs(means[0] - means[1]) <= most and least <= abs(means[2] - means[3]) <= most


def test_the_dependence_penalty_is_jdcov_and_has_its_gradient():
    rng = np.random.default_rng(0)
    points, attributes, theta = rng.normal(size=(30, 3)), rng.integers(2, size=(30, 2)), rng.normal(size=(4, 3))
    penalty, columns = dependence_penalty(points, attributes, 1.0), attributes.T.astype(str)
    whole = dr.groups.jdcov(softmax(points @ theta[:-1] + theta[-1], axis=1), *columns)
    assert penalty(theta)[0] == pytest.approx(whole - dr.groups.jdcov(np.zeros(30), *columns))
    numeric = approx_fprime(theta.ravel(), lambda flat: penalty(flat.reshape(4, 3))[0], 1e-7)
    np.testing.assert_allclose(penalty(theta)[1].ravel(), numeric, atol=1e-5)
