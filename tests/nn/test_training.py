import math

import numpy as np
import pytest
import torch
from refusals import refused
from torch import nn
from torch.nn import functional as F

import deadreckon as dr
from deadreckon.nn import training as T
from deadreckon.nn.training._augmentations import FIELDS, transformed

t = torch.tensor


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def near(value, expected, tolerance=1e-5):
    torch.testing.assert_close(value.detach(), torch.as_tensor(expected).to(value), atol=tolerance, rtol=0)


def test_group_dro_leaves_the_weight_of_an_absent_group():
    worst = T.GroupDRO(3, step=1)
    near(worst(t([1.0, 2.0]), t([0, 1])), 1.731059)
    near(worst.log_weights.softmax(0), [2 / 3 * 0.268941, 2 / 3 * 0.731059, 1 / 3])


def test_irm_vrex_and_coral():
    near(T.irm_penalty(t([[1.0, 0.0]] * 2), t([0, 0]), t([0, 0])), 0.072329)
    near(T.vrex_penalty(t([1.0, 3.0]), t([0, 1])), 1)
    features, domains = torch.randn(10, 3), torch.arange(20) // 10
    near(T.coral_penalty(torch.cat([features, features + 1]), domains), 1)
    with refused("too_few 2"):
        T.coral_penalty(features[:3], t([0, 0, 1]))


def test_the_gramian_penalty_is_the_error_lost_by_sharing_a_head():
    x, y, domains = torch.randn(60, 3).double(), torch.randn(60, 1).double(), torch.arange(60) // 30

    def error(x, y):
        return (x @ torch.linalg.lstsq(x, y).solution - y).square().sum() / 30

    expected = error(x, y) - error(x[:30], y[:30]) - error(x[30:], y[30:])
    near(T.gramian_penalty(x, y, domains, ridge=0), expected)
    near(T.gramian_penalty(x @ torch.randn(3, 3).double(), y, domains, ridge=0), expected)


def test_cad_skips_rows_without_a_partner():
    features, domains = torch.ones(4, 2), t([0, 0, 1, 1])
    near(T.cad_penalty(features, domains), math.log(1.5))
    near(T.cad_penalty(features, domains, labels=t([0, 0, 0, 1])), 2 / 3 * math.log(2))


def test_domain_masks():
    masks = T.DomainMasks(2, 4)
    nn.init.zeros_(masks.logits)
    near(masks.overlap(), 1 / 3)
    near(masks(torch.ones(1, 4)), [[0.5] * 4])
    (drawn := masks(torch.ones(50, 4), torch.zeros(50).long())).sum().backward()
    assert set(drawn.flatten().tolist()) == {0, 1}
    near(masks.logits.grad, [[12.5] * 4, [0] * 4])


def test_rationale_invariance_is_the_weighted_variance():
    head, features = nn.Linear(3, 2), torch.randn(20, 3)
    expected = (head.weight.square() @ features.var(0, correction=0)).mean()
    near(T.RationaleInvariance(2, 3, momentum=1)(features, head, torch.zeros(20).long()), expected.detach())


def test_feature_perturbation_shifts_moments_from_the_identity():
    maps, layer = torch.randn(2, 3, 4, 4), T.FeaturePerturbation(3)
    near(layer(maps), maps)
    nn.init.constant_(layer.deviation_offset, 2)
    near(layer(maps).std((2, 3)), maps.std((2, 3)) + 2, 1e-3)
    near(T.gram_distance(torch.ones(1, 2, 2, 2), torch.zeros(1, 2, 2, 2)), 1)


def test_moment_exchange():
    maps = torch.randn(2, 8, 3, 3)
    near(T.moment_exchange(maps, t([0, 1])), maps)
    swapped = T.moment_exchange(maps, t([1, 0]))
    near(torch.stack(torch.std_mean(swapped, 1)), torch.stack(torch.std_mean(maps.flip(0), 1)), 1e-3)


def test_attention_entropy_ignores_padding_and_sums_layers():
    sharp = torch.eye(3).expand(1, 2, 3, 3)
    near(T.attention_entropy([sharp, torch.full((1, 2, 3, 3), 0.5)], t([[1, 1, 0]])), 0.582203 + math.log(2))


def test_hsic_is_unbiased_and_sees_dependence():
    x = torch.randn(30, 2)
    near(T.hsic(x, torch.ones(30, 2)), 0)
    independent = torch.stack([T.hsic(torch.randn(12, 2), torch.randn(12, 2)) for _ in range(300)])
    assert independent.mean().abs() < 3 * independent.std() / 300**0.5 and T.hsic(x, -x) > 5 * independent.std()


def test_selecmix_pairs_rows_that_differ_in_class_or_bias_but_not_both():
    labels, bias, mix = t([0, 0, 1, 1]), t([0, 1, 0, 1]), T.SelecMix()
    for _ in range(10):
        mixed, targets = mix(torch.eye(4), labels, F.one_hot(bias).float())
        partners = mixed.argmax(1)
        assert torch.equal(targets, labels[partners]) and ((targets != labels) ^ (bias[partners] != bias)).all()
    near(mix.bias_loss(torch.ones(4, 2), labels), 0.7 * 3**-0.7 * math.log(3))


def test_cutmix_weights_labels_by_area():
    mixed, targets = T.cutmix(torch.arange(2.0).reshape(2, 1, 1, 1).expand(2, 1, 16, 16), t([0, 1]), 2)
    near(targets[:, 1], mixed.mean((1, 2, 3)))


def test_noise2net_gives_each_of_half_the_images_its_own_network():
    images = torch.rand(1, 3, 8, 8).expand(4, 3, 8, 8)
    near(T.noise2net(images, strength=0), images)
    changed = T.noise2net(images)
    assert torch.equal(changed[2:], images[2:]) and (changed[0] - changed[1]).abs().mean() > 0.1


def test_constant_fields_are_ordinary_transforms():
    images, ones = torch.rand(2, 1, 8, 8), torch.ones(2, 8, 8)
    for name in FIELDS:
        near(T.random_field(images, transform=name, amplitude=0), images)
    near(transformed(images, "translate", ones / 4, 0 * ones)[..., :-1], images[..., 1:])
    near(transformed(images, "rotate", ones / 2, 0 * ones), images.rot90(1, (2, 3)))
    assert 0 < (T.random_field(images, transform="brightness") - images).abs().max() <= 1 / 3


def test_adversarial_views_raise_the_loss_and_leave_the_model():
    model, images = nn.Sequential(nn.Flatten(), nn.Linear(36, 3), nn.BatchNorm1d(3)), torch.rand(16, 1, 6, 6)
    labels, losses = torch.zeros(16).long(), []
    for steps in (0, 10):
        torch.manual_seed(1)
        view = T.adversarial_views(model, images, labels, steps=steps, rate=0.1)[0]
        losses.append(F.cross_entropy(model[:2](view), labels))
    assert losses[1] > losses[0] + 0.05
    assert model.training and model[1].weight.grad is None and model[2].num_batches_tracked == 0
    near(T.jensen_shannon(t([[50.0, 0]]), t([[0, 50.0]])), math.log(2))


def test_sae_ft_is_free_along_a_present_concept_only():
    autoencoder = dr.concepts.SparseAutoencoder(2, active=2)
    vars(autoencoder).update(atoms_=np.eye(2, 3), encoder_=np.eye(2, 3), centre_=np.zeros(3), bias_=np.zeros(2))
    penalty, original = T.SAEFT(autoencoder), t([[1.0, 0, 0]])
    near(torch.stack([penalty(original + move, original) for move in torch.eye(3)]), [0, 5, 1 / 3])


def test_carot():
    near(T.carot_loss(torch.zeros(2, 2), torch.zeros(2, 2), 2 * torch.eye(4)), 2.5 * math.log(2) + 0.2 * 6)


def test_lds_and_fds():
    near(T.lds_weights(t([0, 0, 0, 0, 1]), window=1), [5 / 6] * 4 + [10 / 6])
    weights = T.lds_weights(t([0, 0, 0, 0, 1]), window=5, sigma=2)
    near(weights[-1] / weights[0], (2 + math.exp(-1 / 8)) / (1 + 2 * math.exp(-1 / 8)))
    layer, features, bins = T.FeatureSmoothing(3, 1, sigma=1e6), t([[-1.0], [1], [9], [11]]), t([0, 0, 1, 1])
    near(layer(features, bins), features)
    layer.update(features, bins)
    near(layer(features, bins), [[4], [6], [4], [6]])
    near(layer.eval()(features, bins), features)


def test_balanced_logit_variation():
    noise = T.balanced_logit_variation(torch.zeros(5000, 2), t([90, 10]))
    near(noise.amax(0), [0.045757, 1])
    near((noise[:, 1] == 1).float().mean(), 0.8026, 0.02)


def test_mean_teacher():
    student = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(student.weight)
    mean = T.MeanTeacher(student, decay=0.6, weight=1)
    near(mean(t([[50.0, 0]]), t([[0, 50.0]])), 0.006738)
    nn.init.ones_(student.weight)
    mean.update(student)
    mean.update(student)
    near(mean.teacher.weight, [[1 - 0.5 * 0.6]])


def test_shrinkmatch_keeps_the_top_class_and_those_it_clearly_beats():
    weak = t([[0.6, 0.3, 0.08, 0.02], [0.97, 0.01, 0.01, 0.01]]).log()
    loss = T.ShrinkMatch()(weak, torch.zeros(2, 4), torch.zeros(2, 4))
    near(loss, (0.5 * 0.415888 + math.log(4)) / 2)


def test_scone_pays_for_a_broken_constraint_and_then_pays_more():
    scone, logits, labels = T.SCONE(10.0, margin=0, false_alarms=0.4), t([[0.5, 0.5]]).log(), t([0])
    near(scone(logits, labels, logits), 0.5 + 0.005)
    scone.update(logits, labels)
    near(scone(logits, labels, logits), 0.5 + 0.1 * 0.1 + 1.5 * 0.005)


def threshold(domains, cut):
    yield lambda x: torch.stack([cut - x, x - cut], 1)


def cut_domains(test_cut):
    x = torch.linspace(0, 10, 500)
    return {name: (x, (x > cut).long()) for name, cut in {"a": 2, "b": 2, "test": test_cut}.items()}


@pytest.mark.parametrize(("selection", "expected"), [("training", 0.4), ("leave_one_out", 0.4), ("oracle", 1)])
def test_only_the_oracle_lets_the_test_domain_choose(selection, expected):
    methods = {"cut": (threshold, {"cut": (2, 1, 10)})}
    (found,) = T.compare_training(methods, cut_domains(8), held_out=["test"], selection=selection, repeats=1)
    assert found.mean == pytest.approx(expected, abs=0.1)


def test_methods_get_the_same_splits_seeds_and_settings():
    def noisy(domains, cut):
        yield from threshold(domains, cut + torch.rand(()) + domains[0][0][0])

    methods = dict.fromkeys("ab", (noisy, {"cut": (1, 0.5, 2)}))
    first, second = T.compare_training(methods, cut_domains(3), trials=3)
    assert first.scores.std() > 0 and np.array_equal(first.scores, second.scores) and second.gain == 0


def test_a_module_is_judged_in_evaluation_mode_and_gets_its_mode_back():
    model = nn.Sequential(nn.BatchNorm1d(2), nn.Dropout(0.9))
    inputs = torch.randn(400, 2)

    def train(domains):
        yield model
        assert model.training

    domains = dict.fromkeys("ab", (inputs, inputs.argmax(1)))
    (found,) = T.compare_training({"plain": (train, {})}, domains, trials=1, repeats=1)
    assert found.mean == 1 and model[0].num_batches_tracked == 0
