import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform
from synthetic import classifier, regressor

import deadreckon as dr
from deadreckon.shift._mmd import squared_mmds

S = dr.shift
REFERENCE = classifier(1500)
SKEW = [0.6, 0.25, 0.1, 0.05]


def table(**columns):
    values = np.column_stack(list(columns.values()))
    return dr.Outputs(predictions=np.zeros(len(values)), features=values, feature_names=list(columns))


def test_ks_matches_scipy_also_with_ties():
    before, after = (o.replace(probs=o.probs.round(2)) for o in (classifier(300), classifier(200, seed=1, noise=1.4)))
    tests = [stats.ks_2samp(*(o.probs[:, c].astype("f4") for o in (before, after)), method="asymp") for c in range(4)]
    found = S.ks_test(before, after)
    assert found.effect == pytest.approx(max(test.statistic for test in tests))
    assert found.p_value == pytest.approx(min(1, 4 * min(test.pvalue for test in tests)), rel=1e-3)


def test_chi_squared_matches_scipy():
    after = classifier(400, seed=1, priors=[0.3, 0.3, 0.2, 0.2])
    counts = [np.bincount(o.predictions) for o in (REFERENCE, after)]
    assert S.chi_squared_test(REFERENCE, after).p_value == pytest.approx(stats.chi2_contingency(counts).pvalue)


def test_mmd_matches_its_definition():
    points, first = np.random.default_rng(0).normal(size=(700, 3)).astype("f4"), np.arange(700) < 300
    points[first] += 0.3
    kernel = squareform(np.exp(-pdist(points, "sqeuclidean") / 2))
    within = sum(kernel[side][:, side].sum() / (side.sum() * (side.sum() - 1)) for side in (first, ~first))
    expected = within - 2 * kernel[first][:, ~first].mean()
    assert squared_mmds(points, first[:, None], None)[0] == pytest.approx(expected, rel=1e-4)


def test_a_permutation_p_value_is_never_zero():
    assert S.mmd_test(REFERENCE, classifier(200, offset=5), permutations=99).p_value == 0.01


def test_the_domain_classifier_points_at_the_rows_that_differ():
    after = classifier(600, seed=1, novel=0.3)
    found = S.domain_test(REFERENCE, after)
    assert found.p_value < 1e-3
    assert (after.labels[found.typical_rows] < 0).mean() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("make", [classifier, regressor])
def test_false_alarms_stay_under_the_stated_rate(make):
    alarms = [S.diagnose(make(150, seed=2 * i), make(120, seed=2 * i + 1), rng=i).detected for i in range(80)]
    assert sum(alarms) <= stats.binom.ppf(0.95, 80, 0.05)


def test_duplicate_rows_raise_no_alarm():
    rng, few = np.random.default_rng(0), classifier(30)
    assert not S.diagnose(few.take(rng.integers(30, size=600)), few.take(rng.integers(30, size=600))).detected


@pytest.mark.parametrize("method", [S.bbse, S.mlls, S.elsa])
def test_priors_are_recovered_from_a_miscalibrated_model(method):
    reference, target = classifier(4000, temperature=2), classifier(4000, seed=1, priors=SKEW, temperature=2)
    np.testing.assert_allclose(method(reference, target).target, SKEW, atol=0.025)


def test_bbse_solves_the_confusion_matrix():
    reference = dr.Outputs(probs=[0.1] * 8 + [0.9] * 2 + [0.9] * 9 + [0.1], labels=[0] * 10 + [1] * 10)
    target = dr.Outputs(probs=[0.9] * 76 + [0.1] * 24)  # 0.2 x 0.2 + 0.8 x 0.9 of the rows
    np.testing.assert_allclose(S.bbse(reference, target).target, [0.2, 0.8])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("none", {}),
        ("label", {"priors": SKEW}),
        ("covariate", {"noise": 1.6}),
        ("covariate", {"offset": 2}),
        ("novel", {"novel": 0.2}),
        ("mixed", {"priors": SKEW, "noise": 1.1}),
    ],
)
def test_each_kind_of_shift_is_named(kind, change):
    kinds = [S.diagnose(REFERENCE, classifier(1200, seed=seed, **change)).kind for seed in (1, 2, 3)]
    assert kinds.count(kind) >= 2, kinds


def test_a_small_reference_does_not_pass_a_collapse_off_as_label_shift():
    collapsed = classifier(400, k=7, seed=1, gap=4)
    points = 0.3 * collapsed.embeddings + 4 * np.eye(16)[0] + 2 * np.eye(16)[9]
    collapsed = collapsed.replace(embeddings=points, logits=4 * points[:, :7])
    assert S.diagnose(classifier(70, k=7, gap=4), collapsed).kind != "label"


@pytest.mark.slow
def test_a_slight_drift_of_all_rows_is_not_called_novel():
    reference = classifier(5000)
    kinds = [S.diagnose(reference, classifier(3000, seed=seed, offset=0.3)).kind for seed in (1, 2, 3)]
    assert "covariate" in kinds and "novel" not in kinds


def test_the_targets_labels_are_never_read():
    target = classifier(500, seed=1, priors=SKEW)
    found = [S.diagnose(REFERENCE, target.replace(labels=labels)) for labels in (None, (target.labels + 1) % 4)]
    assert (found[0].p_value, found[0].novel_share) == (found[1].p_value, found[1].novel_share)


def test_a_rare_category_does_not_hide_a_large_change():
    before, after = table(a=np.repeat([0, 1, 2], [900, 99, 1])), table(a=np.repeat([0, 1], [400, 600]))
    assert S.feature_shifts(before, after)[0].p_value < 1e-20


def test_gaps_are_a_shift():
    rng = np.random.default_rng(0)
    gappy = np.where(rng.random(500) < 0.3, np.nan, rng.normal(size=500))
    before, after = table(a=rng.normal(size=500), b=rng.normal(size=500)), table(a=rng.normal(size=500), b=gappy)
    first, second = S.feature_shifts(before, after)
    assert (first.name, first.change.split(":")[0]) == ("b", "missing")
    assert first.p_value < 1e-6 < 0.05 < second.p_value


def test_a_later_year_is_no_shift_but_a_flipped_constant_is():
    def dated(seed, year, flag):
        rows = regressor(300, seed=seed)
        features = np.column_stack([rows.features, np.full((300, 2), [year, flag])])
        return rows.replace(features=features, feature_names=[*"abcd", "year", "flag"])

    assert not S.diagnose(dated(0, 2020, 0), dated(1, 2021, 0)).detected
    assert S.diagnose(dated(0, 2020, 0), dated(1, 2021, 1)).features[0].name == "flag"


def test_transport_finds_the_feature_and_the_group_that_moved():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 2, 400))
    side = np.arange(400) % 2 * 10.0
    before = table(a=a[0], b=b[0], side=side)
    sparse = S.sparse_transport(before, table(a=a[1], b=b[1] + 4, side=side), k=1)
    assert sparse.explained > 0.9
    assert sparse.moves[0].end["b"] - sparse.moves[0].start["b"] == pytest.approx(4, abs=0.3)
    move = S.cluster_transport(before, table(a=a[1] + side / 2, b=b[1], side=side), k=2).moves[0]
    assert move.share == pytest.approx(0.5, abs=0.05)
    assert move.end["a"] - move.start["a"] == pytest.approx(5, abs=0.5)
