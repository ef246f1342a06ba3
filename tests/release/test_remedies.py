import copy

import pytest
import torch
from torch import nn

import deadreckon as dr
from deadreckon.nn.quantisation import quantise, tweak_norms
from deadreckon.nn.robustness import CropSelection, StyleShift

REMEDIES = ("outlier_suppression", "rotation", "resq")


@pytest.fixture
def outliers():
    """A model and inputs with one channel that spans -97 to -57, as in a transformer."""
    torch.manual_seed(0)
    inputs = torch.randn(2000, 64)
    inputs[:, 0] = torch.linspace(-97, -57, 2000)[torch.randperm(2000)]
    model = nn.Sequential(nn.Linear(64, 32), nn.Linear(32, 4))
    model[0].weight.data[:, 0] *= 0.01
    return model, inputs


@pytest.mark.parametrize("method", REMEDIES)
def test_without_rounding_a_remedy_changes_nothing(outliers, method):
    model, inputs = outliers
    exact = quantise(model, inputs, weight_bits=24, activation_bits=24, method=method)
    torch.testing.assert_close(exact(inputs), model(inputs), atol=1e-3, rtol=0)
    if method == "outlier_suppression":
        assert float(quantise(model, inputs, activation_bits=4, method=method)[0].shift[0]) == -77


@pytest.mark.parametrize("method", REMEDIES)
def test_diff_shows_that_a_remedy_changes_fewer_decisions(outliers, method):
    model, inputs = outliers
    old, bits = dr.collect(model, inputs[1000:]), {"weight_bits": 6, "activation_bits": 6}
    plain, mended = (
        dr.diff(old, dr.collect(quantise(model, inputs[:1000], method=name, **bits), inputs[1000:]))
        for name in ("nearest", method)
    )
    assert mended.churn.high < plain.churn.low


def test_weight_rounding_agrees_with_torchao(outliers):
    ao = pytest.importorskip("torchao.quantization")
    model, inputs = outliers
    real = copy.deepcopy(model)
    ao.quantize_(real, ao.Int8WeightOnlyConfig(), filter_fn=lambda _, name: name == "0")
    assert dr.diff(dr.collect(real, inputs), dr.collect(quantise(model), inputs)).flipped < 0.05
    step = model[0].weight.abs().amax(1, keepdim=True) / 127
    assert ((real[0].weight.dequantize() - quantise(model)[0].weight).abs() <= 1.01 * step).all()


def test_norm_tweaking_undoes_an_offset_and_moves_only_norms():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 8)), nn.Linear(8, 2))
    damaged, batches = copy.deepcopy(model), list(torch.randn(40, 64, 8))
    damaged[0][1].bias.data += model[0][1].weight.data.sum(1) * 0.2
    tweaked = tweak_norms(damaged, model, batches, blocks=["0"], rates=[0.01])
    before, after = ((version(batches[0]) - model(batches[0])).norm() for version in (damaged, tweaked))
    assert after < 0.6 * before
    assert torch.equal(tweaked[0][1].bias, damaged[0][1].bias) and not damaged[0][0].bias.any()
    assert not tweak_norms(damaged, model, batches, blocks=["0"], rates=[100])[0][0].bias.any()


def test_crop_selection_keeps_its_crop_as_often_as_theory_says():
    images, select = torch.rand(600, 1, 16, 17, generator=torch.manual_seed(0)), CropSelection(nn.Identity(), 8)
    same = (select(images[..., 1:]) == select(images[..., :-1])).flatten(1).all(1)
    assert float(same.float().mean()) == pytest.approx(8 / 10, abs=0.05)


def test_an_unusual_style_gets_the_nearest_domains_statistics():
    torch.manual_seed(0)
    dark, light = torch.randn(50, 2, 8, 8), torch.randn(50, 2, 8, 8) + 2
    model = StyleShift(nn.Sequential(nn.Identity()), "0", [dark, light])
    shifted = model(3 * light[:1] + 10)
    torch.testing.assert_close(shifted.mean((2, 3))[0], light.mean((0, 2, 3)), atol=1e-4, rtol=0)
    torch.testing.assert_close(shifted.std((2, 3), correction=0)[0], model.styles[1, 2:])
    assert torch.equal(model(dark[:1] + 1), dark[:1] + 1)
