from pathlib import Path

import numpy as np
import pytest
from refusals import refused
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax
from scipy.stats import pointbiserialr
from sklearn.ensemble import RandomForestRegressor

import deadreckon as dr
from deadreckon.evaluation import Disco, review_items
from deadreckon.evaluation._joint import _covariance, choose_jointly
from deadreckon.evaluation._signature import Forest, disagreement

FIXTURES = Path(__file__).parents[1] / "fixtures" / "evaluation"


def benchmark(models=40, items=200, seed=0):
    rng = np.random.default_rng(seed)
    logits = rng.uniform(0, 3, items) * (rng.normal(size=(models, 1)) - 1.5 * rng.normal(size=items))
    return (logits > rng.logistic(size=logits.shape)).astype(float)


def test_each_joint_step_leaves_the_least_variance():
    scores = benchmark(15, 25)
    factor, noise = _covariance(scores)
    full = factor.T @ factor + np.diag(noise)

    def explained(items):
        return full.mean(axis=1)[items] @ np.linalg.solve(full[np.ix_(items, items)], full.mean(axis=1)[items])

    items = choose_jointly(scores, 6)[0].tolist()
    for step in range(6):
        best = max(explained([*items[:step], other]) for other in range(25) if other not in items[:step])
        assert explained(items[: step + 1]) == pytest.approx(best)


def test_all_items_give_the_exact_score():
    scores = benchmark(12, 20)
    disco = Disco(20).fit(scores[:10])
    assert disco.predict(scores[10:, disco.items_]) == pytest.approx(scores[10:].mean(axis=1), abs=1e-6)


@pytest.mark.slow
def test_ranges_cover_and_the_items_beat_random_ones():
    covered, errors, random = [], [], []
    for seed in range(40):
        scores = benchmark(130, seed=seed)
        disco, new = Disco(15).fit(scores[:30]), scores[30:]
        truth = new.mean(axis=1)
        covered += [i.low <= t <= i.high for i, t in zip(disco.intervals(new[:, disco.items_]), truth, strict=True)]
        errors.append(np.abs(disco.predict(new[:, disco.items_]) - truth).mean())
        random.append(np.abs(new[:, :15].mean(axis=1) - truth).mean())
    assert 0.88 < np.mean(covered) < 0.98
    assert np.mean(errors) < 0.6 * np.mean(random)


def test_held_out_predictions_never_saw_their_model():
    scores = benchmark(12)
    without = Disco(10).fit(scores[1:])
    assert Disco(10).fit(scores).held_out_[0] == pytest.approx(without.predict(scores[0, without.items_])[0])


def test_ranges_are_open_beyond_the_known_models_and_with_too_few():
    best, worst = Disco(10).fit(benchmark(20)).intervals([[1] * 10, [0] * 10])
    assert (best.high, worst.low) == (1, 0)
    assert best.low > 0.5 > worst.high
    with pytest.warns(UserWarning, match="needs 9 known models"):
        [interval] = Disco(2).fit(benchmark(5)).intervals([1, 0])
    assert (interval.low, interval.high) == (0, 1)


def test_disagreement_has_its_known_values():
    probs = np.array([[[0.7, 0.3], [1, 0], [0.9, 0.1]], [[0.7, 0.3], [0, 1], [0.4, 0.6]]])
    assert disagreement(probs, "pds") == pytest.approx([1, 2, 1.5])
    assert disagreement(probs, "jsd") == pytest.approx([0, np.log(2), jensenshannon(*probs[:, 2]) ** 2])


def test_the_stored_forest_is_scikit_learns():
    rng = np.random.default_rng(0)
    x, new = rng.random((2, 20, 6))
    ours = Forest.of(x, x.mean(axis=1), 3)
    theirs = RandomForestRegressor(100, random_state=3).fit((x - ours.centre) @ ours.axes, x.mean(axis=1))
    assert ours.predict(new) == pytest.approx(theirs.predict((new - ours.centre) @ ours.axes))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["joint", "pds"])
def test_probabilities_predict_accuracy_and_survive_saving(method, tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=150)
    probs = softmax(rng.uniform(0, 3, (40, 1, 1)) * np.eye(3)[labels] + rng.normal(size=(40, 150, 3)), axis=2)
    Disco(20, method=method).fit(probs[:30], labels=labels).save(tmp_path / "few")
    disco, truth = Disco.load(tmp_path / "few"), (probs[30:].argmax(axis=2) == labels).mean(axis=1)
    assert np.corrcoef(disco.predict(probs[30:, disco.items_]), truth)[0, 1] > 0.7


@pytest.mark.parametrize(("method", "expected"), [("joint", 0.6338), ("jsd", 0.6682)])
def test_saved_files_still_load(method, expected):
    [interval] = Disco.load(FIXTURES / f"{method}.saved").intervals([1, 0, 1], level=0.5)
    assert interval.value == pytest.approx(expected, abs=1e-4)


def test_planted_faults_are_flagged():
    scores = benchmark(60)
    good = np.nanargmax(review_items(scores).discrimination[3:]) + 3
    scores[:, 0], scores[:, 1], scores[:, 2] = 1, 0, 1 - scores[:, good]
    review = review_items(scores)
    assert review.flag[[0, 1, 2, good]].tolist() == ["all_pass", "all_fail", "reversed", ""]
    rest = scores.sum(axis=1) - scores[:, good]
    assert review.discrimination[good] == pytest.approx(pointbiserialr(scores[:, good], rest)[0])


def test_unrelated_items_are_called_reversed_at_the_stated_rate():
    flags = review_items(np.random.default_rng(0).random((40, 4000)) < 0.5).flag
    assert np.mean(flags == "reversed") == pytest.approx(0.05, abs=0.015)


def test_a_shared_wrong_answer_is_flagged():
    probs = np.eye(3)[[[0, 1, 2], [0, 1, 1], [0, 1, 2], [0, 1, 1]]]
    assert review_items(probs, labels=[0, 2, 0]).flag.tolist() == ["all_pass", "other_answer", "all_fail"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Disco(5).fit(100 * benchmark()), "bad_value 0.*1"),
        (lambda: Disco(500).fit(benchmark()), "bad_option 1.*200"),
        (lambda: Disco(5).fit(benchmark(3)), "too_few 4"),
        (lambda: Disco(5).fit(benchmark(6)).predict(benchmark(2)), "mismatch"),
        (lambda: Disco(2).fit(np.full((5, 4, 2), 0.5)), "bad_value"),
    ],
)
def test_bad_input_is_named(call, message):
    with refused(message):
        call()


def test_the_subset_takes_the_items_that_track_ability():
    rng = np.random.default_rng(0)
    ability = np.linspace(0, 1, 60)[:, None]
    scores = np.c_[ability > np.linspace(0.2, 0.8, 20), rng.random((60, 40)) < 0.5, np.zeros((60, 10))]
    review = dr.evaluation.review_items(scores)
    assert review.subset(20).tolist() == list(range(20))
    chosen = review.subset(10, verified=range(60, 70), exclude=range(10))
    assert (chosen[-2:].tolist(), set(chosen[:-2]) <= set(range(10, 20))) == ([60, 61], True)
