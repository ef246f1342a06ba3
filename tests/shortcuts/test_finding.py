import numpy as np
import pytest
from scipy.stats import fisher_exact
from shortcut_data import planted
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import deadreckon as dr
from deadreckon.shortcuts import error_slice, find_shortcuts
from deadreckon.shortcuts._held_out import excess_errors_p_value


@pytest.mark.parametrize(("classes", "values"), [(2, 2), (6, 2), (6, 3)])
def test_a_planted_attribute_is_recovered(classes, values):
    train, reference, test = planted(classes, (values,))
    (found,) = find_shortcuts(reference, train=train)
    truth = test.groups.astype(int)
    assert adjusted_rand_score(truth, found.values(test)) > 0.95
    assert roc_auc_score(truth != test.labels % values, found.score(test)) > 0.99


def test_values_that_lie_closer_than_the_others_are_not_lumped_together():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=1500)
    values = (labels + (rng.random(1500) < 0.1) * rng.integers(1, 4, 1500)) % 4
    offsets = np.array([[0, 0, 0], [10, 0, 0], [5, 12, 5], [5, 12, -5]])
    points = rng.normal(size=(1500, 7)) + np.column_stack([3 * np.eye(4)[labels], offsets[values]])
    fooled = (values != labels) & (rng.random(1500) < np.where(labels // 2 == values // 2, 0.1, 0.7))
    reference = dr.Outputs(logits=np.eye(4)[np.where(fooled, values, labels)], embeddings=points, labels=labels)
    (found,) = find_shortcuts(reference)
    assert adjusted_rand_score(values, found.values(reference)) > 0.99


def test_two_attributes_are_both_found():
    train, reference, test = planted(2, (2, 2), rarity=0.12, signal=1.5, rows=1500)
    found = find_shortcuts(reference, train=train)
    for truth in test.groups.T:
        assert max(adjusted_rand_score(truth, shortcut.values(test)) for shortcut in found) > 0.9


@pytest.mark.slow
def test_an_attribute_that_is_independent_of_the_class_is_no_finding():
    for seed in range(8):
        train, reference, _ = planted(rarity=0.5, rows=400, seed=seed)
        assert find_shortcuts(reference, train=train) == ()


@pytest.mark.slow
def test_wrong_labels_are_seldom_taken_for_a_shortcut():
    cases = (planted(rarity=0.5, noise=0.08, signal=6, rows=400, seed=seed) for seed in range(20))
    assert sum(bool(find_shortcuts(reference, train=train)) for train, reference, _ in cases) <= 3


def test_the_order_of_rows_is_immaterial():
    train, reference, test = planted()
    first, second = (find_shortcuts(reference.take(order), train=train)[0] for order in (np.s_[:], np.s_[::-1]))
    assert first.test == second.test
    np.testing.assert_allclose(first.score(test), second.score(test))


def test_the_rows_of_a_unit_count_once():
    train, reference, _ = planted()
    copies = np.repeat(np.arange(len(reference)), 3)
    test = find_shortcuts(reference.take(copies).replace(units=copies), train=train)[0].test
    assert test.rows_with + test.rows_against == len(reference)


def test_the_exact_test_is_fishers_in_one_class_and_ignores_hard_classes():
    chosen, wrong = np.arange(40) < 10, np.isin(np.arange(40), [0, 1, 2, 3, 4, 20, 21])
    expected = fisher_exact([[5, 5], [2, 28]], alternative="greater").pvalue
    assert excess_errors_p_value(chosen, wrong, np.zeros(40, int)) == pytest.approx(expected)
    assert excess_errors_p_value(chosen, wrong, chosen * 1) == pytest.approx(1)


def with_errors(where):
    rng = np.random.default_rng(0)
    points, said = rng.normal(size=(1500, 4)), rng.integers(2, size=1500)
    points[:150, 0] += 6
    return dr.Outputs(probs=0.1 + 0.8 * said, embeddings=points, labels=said ^ where(rng))


@pytest.mark.parametrize("method", ["failure_directions", "domino", "spotlight"])
def test_slices_find_a_cluster_of_errors_and_invent_none(method):
    clustered = with_errors(lambda rng: rng.random(1500) < np.where(np.arange(1500) < 150, 0.8, 0.03))
    assert np.mean(error_slice(clustered, method=method).rows < 150) > 0.8
    scattered = with_errors(lambda rng: rng.random(1500) < 0.2)
    assert np.mean((scattered.predictions != scattered.labels)[error_slice(scattered, method=method).rows]) < 0.32
