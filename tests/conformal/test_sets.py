import numpy as np
import pytest
from refusals import refused
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from synthetic import classifier

import deadreckon as dr
from deadreckon.conformal._adaptive import Adaptive, uniforms
from deadreckon.conformal._lrqr import Objective
from deadreckon.conformal._pac import solve_intervals

C = dr.conformal
EVERY = pytest.mark.parametrize("method", ["lac", "aps", "raps"])


def covered(sets, rows):
    return sets[np.arange(len(rows)), rows.labels]


class Given(ClassifierMixin, BaseEstimator):
    def fit(self, probs, labels=None):
        self.classes_ = np.arange(probs.shape[1])
        return self

    def predict_proba(self, probs):
        return probs

    def predict(self, probs):
        return probs.argmax(axis=1)


@pytest.mark.parametrize("method", ["lac", "aps"])
def test_sets_agree_with_mapie(method):
    from mapie.classification import SplitConformalClassifier

    reference, new = classifier(999, k=8, gap=1.5), classifier(500, k=8, gap=1.5, seed=1)
    peer = SplitConformalClassifier(Given().fit(reference.probs), confidence_level=0.9, conformity_score=method)
    peer.conformalize(reference.probs, reference.labels)
    theirs = peer.predict_set(new.probs, conformity_score_params={"include_last_label": "randomized"})[1][:, :, 0]
    ours = C.Sets(method=method).fit(reference).predict(new)
    if method == "lac":
        # MAPIE's quantile is at most one rank higher.
        assert (ours <= theirs).all()
        assert (ours != theirs).mean() < 0.002
    else:
        assert (ours != theirs).sum(axis=1).max() <= 2
        assert ours.sum() == pytest.approx(theirs.sum(), rel=0.06)


def test_adaptive_scores_have_their_known_values():
    probs, labels, ones = np.array([[0.5, 0.3, 0.2]] * 3), np.arange(3), np.ones(3)
    np.testing.assert_allclose(Adaptive(0, 0).of(probs, ones, labels), [0.5, 0.8, 1])
    np.testing.assert_allclose(Adaptive(0.1, 1).of(probs, ones, labels), [0.5, 0.9, 1.2])


@pytest.mark.parametrize("threshold", [-1, 0.3, 0.9, 1.5, np.inf])
def test_the_quick_sets_are_those_of_the_definition_also_with_ties(threshold):
    probs = softmax(np.random.default_rng(0).normal(size=(40, 150)).round(), axis=1)
    score, draws = Adaptive(0.004, 3), uniforms(probs, 1)
    expected = np.column_stack([score.of(probs, draws, np.full(40, at)) for at in range(150)]) <= threshold
    for width in (1, 150):
        np.testing.assert_array_equal(score.sets(probs, draws, np.full((40, width), threshold)), expected)


@EVERY
def test_coverage_is_exact_on_average(method):
    new = classifier(2000, seed=999, gap=1.5)
    fits = (C.Sets(method=method, rng=seed).fit(classifier(99, seed=seed, gap=1.5)) for seed in range(150))
    assert np.mean([covered(fit.predict(new), new).mean() for fit in fits]) == pytest.approx(0.9, abs=0.009)


@EVERY
def test_row_order_and_batches_change_nothing(method):
    reference, new = classifier(300), classifier(30, seed=1)
    sets = C.Sets(method=method).fit(reference.take(slice(None, None, -1))).predict(new)
    fitted = C.Sets(method=method).fit(reference)
    np.testing.assert_array_equal(np.vstack([fitted.predict(new.take([at])) for at in range(30)]), sets)


def test_nine_rows_are_enough_and_eight_are_not():
    assert not C.Sets().fit(classifier(9)).predict(classifier(50)).all()
    with pytest.warns(UserWarning, match="needs 9"):
        assert C.Sets().fit(classifier(8)).predict(classifier(50)).all()


@EVERY
def test_each_class_and_group_can_be_covered(method):
    def rows(seed):
        easy, hard = classifier(4000, seed=seed, priors=[0.7, 0.1, 0.1, 0.1]), classifier(2000, seed=seed + 9, noise=2)
        both = dr.outputs.concatenate([easy, hard])
        return both.replace(groups=np.repeat(["easy", "hard"], [4000, 2000]))

    reference, new = rows(0), rows(1)
    assert covered(C.Sets(method=method).fit(reference).predict(new), new)[4000:].mean() < 0.85
    for per, cells in (("class", new.labels), ("group", new.groups)):
        fitted = C.Sets(method=method, per=per).fit(reference)
        hits = covered(fitted.predict(new), new)
        assert [hits[cells == cell].mean() for cell in np.unique(cells)] == pytest.approx(
            [0.9] * len(set(cells)), abs=0.035
        )
    assert fitted.predict(new.take([0]).replace(groups=["unseen"])).all()


def shifted(n, seed, mean):
    """Rows get harder with the first feature, whose mean moves."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 2)) + np.array([mean, 0])
    labels = rng.integers(5, size=n)
    logits = rng.normal(size=(n, 5)) + (2 - 0.8 * x[:, :1]) * np.eye(5)[labels]
    return dr.Outputs(logits=logits, labels=labels, features=x), np.exp(x[:, 0])


def test_true_weights_restore_coverage_and_equal_ones_change_nothing():
    new, own = shifted(2000, 999, 1)
    fits = [C.Sets().fit(rows, weights=weights) for rows, weights in (shifted(1000, seed, 0) for seed in range(30))]
    assert 0.89 < np.mean([covered(fit.predict(new, weights=own), new).mean() for fit in fits]) < 0.93
    assert np.mean([fit.effective_rows_ for fit in fits]) == pytest.approx(1000 / np.e, rel=0.15)
    reference, _ = shifted(1000, 0, 0)
    plain = C.Sets().fit(reference).predict(new)
    assert covered(plain, new).mean() < 0.82
    equal = C.Sets().fit(reference, weights=np.ones(1000))
    np.testing.assert_array_equal(equal.predict(new, weights=np.ones((2000, 5))), plain)
    with refused("bad_option"):
        equal.predict(new)


def test_lrqr_covers_a_shifted_target():
    (reference, _), (target, _), (new, _) = shifted(2000, 0, 0), shifted(2000, 1, 1), shifted(4000, 2, 1)
    sets = C.LRQR().fit(reference, target).predict(new)
    assert 0.88 < covered(sets, new).mean() < 0.97
    assert sets.mean() < 0.9


def test_lrqr_without_its_penalty_is_quantile_regression():
    from scipy.optimize import check_grad
    from sklearn.linear_model import QuantileRegressor

    rng = np.random.default_rng(0)
    design = np.column_stack([rng.normal(size=300), np.ones(300)])
    scores = 0.5 + 0.1 * design[:, 0] + 0.1 * rng.normal(size=300)
    peer = QuantileRegressor(quantile=0.9, alpha=0, fit_intercept=False).fit(design, scores)
    np.testing.assert_allclose(Objective(design, scores, design, 0.9, 0).minimum(), peer.coef_, atol=3e-3)
    penalised = Objective(design, scores, design + np.array([1, 0]), 0.9, 1)
    assert check_grad(lambda x: penalised.at(x)[0], lambda x: penalised.at(x)[1], [0.2, 0.6]) < 1e-4


def test_interval_elimination_holds_every_solution():
    rng = np.random.default_rng(0)
    matrix, weights = 0.3 * np.eye(3) + 0.01 * rng.random((3, 3)), np.array([2, 0.6, 0.4])
    wanted = matrix @ weights
    np.testing.assert_allclose(solve_intervals(np.stack([matrix] * 2), np.stack([wanted] * 2)), [weights] * 2)
    low, high = solve_intervals(np.stack([matrix - 0.01, matrix + 0.01]), np.stack([wanted - 0.01, wanted + 0.01]))
    for _ in range(300):
        found = np.linalg.solve(matrix + rng.choice([-0.01, 0.01], (3, 3)), wanted + rng.choice([-0.01, 0.01], 3))
        assert ((low <= found) & (found <= high)).all()


def test_pac_sets_hold_under_label_shift():
    def rows(n, seed, priors=None):
        drawn = classifier(n, k=3, d=4, seed=seed, priors=priors)
        return drawn.replace(logits=drawn.logits - [1.5, 0, 0])

    priors = [0.8, 0.1, 0.1]
    new = rows(10_000, 999, priors)
    sets = [C.LabelShiftPAC(rng=s).fit(rows(4000, s), rows(4000, 100 + s, priors)).predict(new) for s in range(20)]
    assert min(covered(each, new).mean() for each in sets) >= 0.9
    assert np.mean(sets) < 0.6
    assert covered(C.Sets().fit(rows(4000, 0)).predict(new), new).mean() < 0.86
    with pytest.warns(UserWarning, match="too few"):
        assert C.LabelShiftPAC().fit(rows(15, 0), rows(15, 1)).predict(new).all()


@pytest.mark.parametrize("per", [None, "class"])
def test_a_class_of_probability_zero_stays_out_of_adaptive_sets(per):
    rows = dr.Outputs(probs=np.eye(3)[np.arange(90) % 3], labels=np.arange(90) % 3)
    sets = dr.conformal.Sets(method="aps", randomised=False, per=per).fit(rows).predict(rows)
    assert (sets == rows.probs).all()
