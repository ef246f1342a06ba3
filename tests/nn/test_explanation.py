import math
import warnings

import numpy as np
import pytest
import torch
from refusals import refused
from scipy.special import expit
from torch import nn
from torch.nn import functional as F

from deadreckon.nn.explanation import CALM, DIME, MINERVA, ContrastiveSAE, UniversalSAE, attribute_inputs, roar
from deadreckon.nn.explanation._attributions import METHODS, attributions
from deadreckon.nn.explanation._problem import Problem

t = torch.tensor


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def linear(weights):
    layer = nn.Linear(len(weights), 1, bias=False)
    layer.weight.data[0] = t(weights)
    return layer


def trained(module, loss, steps=300):
    optimiser = torch.optim.Adam(module.parameters(), 0.02)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
    return module.eval()


class Product(nn.Module):
    def forward(self, x):
        return x[:, 0] * x[:, 1] + x[:, 2]


@pytest.mark.parametrize(
    ("method", "model", "expected", "tolerance"),
    [
        ("integrated_gradients", Product(), [3, 3, 1], 1e-4),
        ("shapley", Product(), [3, 3, 1], 1.6),
        ("occlusion", Product(), [6, 6, 1], 1e-4),
        ("smoothgrad_squared", linear([3.0, -2, 1]), [9, 4, 1], 1e-4),
        ("vargrad", linear([3.0, -2, 1]), [0, 0, 0], 1e-4),
    ],
)
def test_known_attributions(method, model, expected, tolerance):
    values = attributions(Problem.of(model, t([[2.0, 3, 1]]), torch.zeros(3)), method)
    np.testing.assert_allclose(values[0], expected, atol=tolerance)


def test_the_default_passes_and_an_attribution_that_ignores_the_model_fails(monkeypatch):
    model, rows = linear([4.0, *[0.1] * 19]), torch.randn(20, 20)
    found = attribute_inputs(model, rows)
    assert found.check.passed and found.values.abs().mean(0).argmax() == 0 and model.weight.grad is None
    monkeypatch.setitem(METHODS, "occlusion", lambda row: row.inputs.abs())
    with pytest.warns(UserWarning, match="No attribution passed"):
        assert attribute_inputs(model, rows, method="occlusion").check.randomisation == pytest.approx(1)
    with refused("too_few 5"):
        attribute_inputs(model, rows[:1])


def test_random_attributions_pass_deletion_about_one_time_in_twenty(monkeypatch):
    monkeypatch.setitem(METHODS, "occlusion", lambda row: torch.rand_like(row.inputs))
    model = linear([1.0] * 10)
    with pytest.warns(UserWarning):
        checks = [attribute_inputs(model, torch.randn(8, 10), method="occlusion", rng=seed).check for seed in range(40)]
    assert np.mean([check.passed for check in checks]) <= 0.125


def spots():
    images, labels = 0.1 * torch.randn(64, 1, 8, 8), torch.arange(64) % 2
    images[:, 0, 2, 5] = 3 * (2 * labels - 1)
    return images, labels


@pytest.mark.parametrize("method", ["grad_cam", "occlusion", "integrated_gradients"])
def test_image_attributions_point_at_the_cue(method):
    images, labels = spots()
    model = nn.Sequential(nn.Conv2d(1, 8, 1), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(8, 2))
    trained(model, lambda: F.cross_entropy(model(images), labels), 40)
    assert (attribute_inputs(model, images[:6], method=method).values.flatten(1).argmax(1) == 21).all()


def test_roar_falls_faster_than_random_when_the_needed_column_goes():
    from sklearn.linear_model import LogisticRegression

    train, test = torch.randn(2, 100, 10)

    def retrain(x, z):
        return LogisticRegression().fit(x, train[:, 0] > 0).score(z, test[:, 0] > 0)

    scores = roar(linear([4.0, *[0.1] * 9]), train, test, retrain, methods=["smoothgrad_squared"], shares=[0.1])
    assert scores["smoothgrad_squared"][0] < 0.62 and scores["random"][0] > 0.85


def test_calm_is_a_joint_distribution_that_finds_the_cue():
    images, labels = spots()
    maps, head = torch.cat([images.relu(), (-images).relu()], 1), CALM(2, 2)
    joint = trained(head, lambda: F.nll_loss(head(maps), labels), 100).attribution(maps)
    torch.testing.assert_close(joint.sum((1, 2, 3)), torch.ones(64))
    assert torch.equal(head(maps).argmax(1), labels)
    # One of two classes can be told by the absence of the other's cue.
    assert any((joint[labels == label, label].flatten(1).argmax(1) == 21).all() for label in (0, 1))


def test_dime_values_a_column_at_its_information_and_adapts_to_the_row():
    bits = np.random.default_rng(0).integers(2, size=(2000, 4))
    first = DIME(1, steps=150).fit(bits, bits[:, 1]).information(bits[:1], False)
    np.testing.assert_allclose(first[0], [0, math.log(2), 0, 0], atol=0.06)
    switched = np.where(bits[:, 0], bits[:, 1], bits[:, 2])
    asked, probs = DIME(3, steps=150).fit(bits, switched).acquire(bits)
    assert (probs.argmax(axis=1) == switched).all() and not (asked[:, :2] == 3).any()


def test_minerva_finds_an_exclusive_or():
    bits = np.random.default_rng(0).integers(2, size=(2000, 8))
    found = MINERVA(steps=200).fit(bits, bits[:, 2] ^ bits[:, 5])
    assert found.selected_.tolist() == [2, 5] and found.information_ == pytest.approx(math.log(2), abs=0.05)


def test_universal_concepts_carry_over_to_a_rotated_copy_and_not_to_noise():
    first = torch.eye(6)[torch.randint(6, (300,))] * 2.5
    views = [first, first @ torch.linalg.qr(torch.randn(6, 6))[0], torch.randn(300, 4)]
    shared = UniversalSAE([6, 6, 4], 24, active=3)
    r2 = trained(shared, lambda: shared.loss(views)).cross_r2(views)
    assert r2[:2, :2].min() > 0.6 and r2[:2, 2].max() < 0.1


def test_contrastive_codes_put_the_difference_in_the_differing_part():
    root, change = torch.randn(200, 4), t([2.0, 0, 0, 0])
    model = ContrastiveSAE(4, 12, 4, contrast=0.1)
    trained(model, lambda: model.loss(root, root + change, root - change))
    (common, good), (other, bad) = model.encode(root, root + change), model.encode(root, root - change)
    assert (model.probe(good) > 0).all() and (model.probe(bad) < 0).all()
    assert (common - other).abs().mean() < 0.1 * common.mean()


@pytest.mark.parametrize("method", ["occlusion", "shapley"])
def test_an_estimator_is_attributed_on_a_frame_with_texts_and_gaps(method):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(
        {"size": [1.0, 2, 3, 4, 9, np.nan], "colour": ["red", *["blue"] * 5], "unused": range(6)}, index=[*"fedcba"]
    )

    class Additive:
        def predict_proba(self, rows):
            assert rows.dtypes.equals(frame.dtypes)
            chance = expit(rows["size"].fillna(0) + 2 * (rows["colour"] == "red") + 1)
            return np.column_stack([1 - chance, chance])

    with warnings.catch_warnings(action="ignore"):
        found = attribute_inputs(Additive(), frame, method=method)
    expected = np.column_stack([[-2, -1, 0, 1, 6, -3], [2, 0, 0, 0, 0, 0], np.zeros(6)])
    np.testing.assert_allclose(found.values, expected, atol=1e-4)
    assert found.check.randomisation is None
