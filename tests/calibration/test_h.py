import numpy as np
import pytest
from scipy.optimize import approx_fprime
from synthetic import classifier

import deadreckon as dr
from deadreckon.calibration._h import h_loss, mixture_loss


def test_right_one_hot_predictions_cost_nothing():
    labels = np.arange(300) % 3
    assert h_loss(np.eye(3)[labels], labels)[0] == 0
    assert h_loss(np.eye(3)[labels], (labels + 1) % 3)[0] > 1e4


def test_the_gradient_is_that_of_the_loss():
    rows, at = classifier(300, temperature=2), np.array([-0.5, 0.2, 0.3, -0.1])
    found = np.concatenate(mixture_loss(rows.logits, rows.labels, at[:2], at[2:])[1])
    expected = approx_fprime(at, lambda x: mixture_loss(rows.logits, rows.labels, x[:2], x[2:])[0], 1e-8)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


@pytest.mark.slow
def test_it_repairs_what_one_temperature_cannot_and_keeps_the_prediction():
    def rows(seed):
        drawn, rng = classifier(3000, seed=seed, gap=3), np.random.default_rng(seed + 50)
        return drawn.replace(labels=np.where(rng.random(3000) < 0.25, rng.integers(4, size=3000), drawn.labels))

    reference, new = rows(0), rows(1)
    probs = [
        method().fit(reference).predict(new) for method in (dr.calibration.HCalibration, dr.calibration.Temperature)
    ]
    ours, plain = (dr.metrics.ece(p.max(axis=1), new.predictions == new.labels) for p in probs)
    assert ours < 0.7 * plain
    assert (probs[0].argmax(axis=1) == new.predictions).all()
