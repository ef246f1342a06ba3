import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax
from synthetic import classifier

import deadreckon as dr
from deadreckon.conformal._sdm import Adaptor, similarity
from deadreckon.conformal._sdm_rescaling import Rescaler

C = dr.conformal


def test_the_activation_has_its_known_limits():
    z = np.array([[1.0, 0, -2]])
    np.testing.assert_allclose(C.sdm_activation(z, [np.e - 2], [1]), softmax(z, axis=1))
    np.testing.assert_allclose(C.sdm_activation(z, [5], [0]), 1 / 3)


def test_similarity_is_a_run_and_no_vote():
    bank, support = np.arange(1.0, 7)[:, None], np.array([0, 0, -1, 0, 0, 0])
    run, nearest = similarity(np.zeros((2, 1)), np.array([0, 1]), bank, support)
    assert (run.tolist(), nearest.tolist()) == ([2, 0], [1, 1])


def test_the_adaptors_gradient_is_that_of_its_loss():
    rng = np.random.default_rng(0)
    adaptor, x, labels = Adaptor(3, 4, 2, rng), rng.normal(size=(6, 3)), rng.integers(2, size=6)
    run, quantile = np.arange(6.0), rng.random(6)
    found = adaptor.gradients(x, labels, run, quantile)[0].ravel()

    def loss(flat):
        adaptor.weights[0] = flat.reshape(3, 4)
        probs = C.sdm_activation(adaptor.forward(x)[1], run, quantile)
        return np.mean(-np.log(probs[np.arange(6), labels]) / np.log(2 + run))

    np.testing.assert_allclose(found, approx_fprime(adaptor.weights[0].ravel(), loss), atol=1e-6)


@pytest.mark.slow
def test_sdm_accepts_accurate_rows_and_no_distant_ones():
    new = classifier(2000, k=3, d=5, seed=1, novel=0.1)
    result = C.SDM().fit(classifier(2000, k=3, d=5)).predict(new)
    assert result.accepted.mean() > 0.05
    assert (result.predictions == new.labels)[result.accepted].mean() > 0.97
    assert not result.accepted[(result.similarity == 0) | (result.distance == 0) | (new.labels < 0)].any()
    assert result.probs.max(axis=1)[result.accepted].min() >= 0.95


def test_the_centroid_threshold_is_the_nearest_errors_distance():
    reference = dr.Outputs(probs=[1, 0.8, 0.6, 0.1], labels=[1, 1, 0, 0])
    fitted = C.SoftmaxCentroid().fit(reference)
    assert fitted.thresholds_ == pytest.approx([np.inf, 0.3 * np.sqrt(2)])
    assert fitted.accepts(reference).tolist() == [True, True, False, True]
    rows = classifier(500)
    assert (rows.predictions == rows.labels)[C.SoftmaxCentroid().fit(rows).accepts(rows)].all()


def test_the_rescaler_learns_that_two_classes_are_swapped():
    rng = np.random.default_rng(0)
    first = rng.random(2000)
    probs, labels = np.column_stack([first, 1 - first]), (rng.random(2000) < first).astype(int)
    said, run = probs.argmax(axis=1), np.full(2000, 5)
    rescaled, soft = Rescaler(said, probs, run, labels)(said, probs, run)
    assert np.abs(rescaled[:, 1] - first).mean() < 0.06
    assert soft.max() == pytest.approx(np.log(7))


@pytest.mark.slow
def test_rescaled_sdm_accepts_accurate_rows():
    new = classifier(1000, k=3, d=5, seed=1)
    result = C.SDM(rescale=True, epochs=20).fit(classifier(2000, k=3, d=5)).predict(new)
    assert result.accepted.any()
    assert (result.predictions == new.labels)[result.accepted].mean() >= 0.95
