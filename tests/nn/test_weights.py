import copy

import pytest
import torch
from refusals import refused
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional as F

from deadreckon.nn import weights

X, Y = (torch.tensor(part[:400]) for part in load_digits(return_X_y=True))
X = X.float() / 16


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def mlp():
    return nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 10))


def loss(model):
    return F.cross_entropy(model(X), Y)


def train(model, steps=100, before=lambda step: None):
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for step in range(steps):
        before(step)
        optimiser.zero_grad()
        loss(model).backward()
        optimiser.step()
    return model


@pytest.fixture(scope="module")
def trained():
    torch.manual_seed(0)
    return [train(mlp()) for _ in range(4)]


def constant(value):
    layer = nn.Linear(1, 1, bias=False)
    nn.init.constant_(layer.weight, value)
    return layer


def test_a_soup_of_linear_models_is_their_logit_ensemble():
    models = [nn.Linear(64, 10) for _ in range(3)]
    torch.testing.assert_close(weights.soup(models)(X), sum(m(X) for m in models) / 3)
    torch.testing.assert_close(weights.interpolate(*models[:2], t=0.2)(X), 0.8 * models[0](X) + 0.2 * models[1](X))


def test_greedy_soup_tries_the_equal_mean():
    result = weights.greedy_soup([constant(v) for v in (1, -2, 2.5)], lambda m: -(m.weight - 0.4).abs())
    assert (result.ingredients_, result.weight.item()) == ((0,), 1)
    result = weights.greedy_soup([constant(v) for v in (1, -1.8, 2.3)], lambda m: -(m.weight - 0.25).abs())
    assert (result.ingredients_, result.weight.item()) == ((0, 1, 2), pytest.approx(0.5))


def test_batch_norm_statistics_are_measured_again():
    models = [nn.Sequential(nn.Dropout(), nn.Linear(64, 4), nn.BatchNorm1d(4)) for _ in range(2)]
    merged = weights.soup(models, inputs=[(X, Y)])
    torch.testing.assert_close(merged[2].running_var, merged[1](X).var(0))
    assert (merged[2].momentum, merged.training) == (0.1, True)


def test_ema_starts_as_a_mean():
    average, seen = weights.ema(constant(99), decay=0.7), []
    for value in (3, 6, 9, 16):
        average.update_parameters(constant(value))
        seen.append(average.module.weight.item())
    assert seen == pytest.approx([3, 4.5, 6, 9])


def test_fast_geometric_rates_and_snapshots():
    model = constant(0)
    optimiser = torch.optim.SGD(model.parameters(), 1)
    cycles, rates = weights.FastGeometric(model, optimiser, cycle=4, high=0.5, low=0.1), []
    for step in range(1, 21):
        rates.append(optimiser.param_groups[0]["lr"])
        nn.init.constant_(model.weight, step)
        cycles.step()
    assert rates[:5] == pytest.approx([0.5, 0.3, 0.1, 0.3, 0.5])
    assert [snapshot.weight.item() for snapshot in cycles.snapshots] == [2, 6, 10, 14, 18]


class Awkward(nn.Module):
    """A reused layer, a weight read directly, a slice, a concatenation and a flattened map."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 4, 3, 4), nn.BatchNorm2d(4)
        self.first, self.twice, self.read = nn.Linear(64, 8), nn.Linear(8, 8), nn.Linear(8, 8)
        self.sliced, self.side, self.head = nn.Linear(8, 8), nn.Linear(8, 4), nn.Linear(8, 2)

    def forward(self, x):
        x = self.norm(self.conv(x)).relu()
        x = self.first(x.view(x.size(0), -1))
        x = self.read(x + self.twice(self.twice(x).relu())) * torch.tensor(2.0)
        x = F.linear(x, self.read.weight)
        return self.head(torch.cat([self.sliced(x)[:, :4], self.side(x)], 1))


def resnet():
    import timm

    return timm.models.ResNet(timm.models.resnet.BasicBlock, (2, 1, 1, 1), num_classes=3, channels=(8, 8, 8, 8))


def mobilenet():
    import torchvision

    return torchvision.models.MobileNetV2(3, 0.25, [[1, 16, 1, 1], [2, 16, 2, 1]])


@pytest.mark.parametrize("build", [Awkward, resnet, mobilenet])
def test_a_permuted_network_computes_the_same_function(build):
    a, b, x = build().double(), build().double(), torch.randn(4, 3, 16, 16).double()
    for parameter in (*a.parameters(), *b.parameters()):
        nn.init.normal_(parameter, std=0.3)
    b(x)
    moved = weights.rebasin(b.eval(), onto=a)
    torch.testing.assert_close(moved(x), b(x))
    overlap = [sum((p * q).sum() for p, q in zip(a.parameters(), m.parameters(), strict=True)) for m in (b, moved)]
    assert overlap[1] > overlap[0]


def test_a_shuffled_copy_is_recovered(trained):
    shuffled = weights.rebasin(trained[0], onto=trained[1])
    assert not torch.equal(shuffled[0].weight, trained[0][0].weight)
    torch.testing.assert_close(weights.rebasin(shuffled, onto=trained[0]).state_dict(), trained[0].state_dict())


def test_rebasin_lowers_the_barrier(trained):
    a, b = trained[:2]
    before = copy.deepcopy(b.state_dict())
    assert (
        weights.barrier(a, weights.rebasin(b, onto=a), loss, inputs=X).height < weights.barrier(a, b, loss).height / 4
    )
    torch.testing.assert_close(b.state_dict(), before)


def test_barrier_is_measured_from_the_line_between_the_ends():
    found = weights.barrier(constant(0), constant(1), lambda m: 3 * m.weight - m.weight**2, points=5)
    assert found.height == pytest.approx(0.25)


def test_repaired_units_have_their_parents_statistics(trained):
    a, b = trained[:2]
    merged = weights.interpolate(a, b, t=0.3, inputs=X.split(150))
    for depth in (1, 3):
        for statistic in (torch.mean, torch.std):
            wanted = 0.7 * statistic(a[:depth](X), 0) + 0.3 * statistic(b[:depth](X), 0)
            torch.testing.assert_close(statistic(merged[:depth](X), 0), wanted, atol=1e-4, rtol=1e-4)


def test_a_curve_keeps_its_ends_and_goes_round_the_barrier(trained):
    a, b = trained[:2]
    curve = train(weights.Curve(a, b), 150)
    torch.testing.assert_close((curve.at(0).state_dict(), curve.at(1).state_dict()), (a.state_dict(), b.state_dict()))
    assert max(loss(curve.at(t / 8)) for t in range(9)) < loss(weights.interpolate(a, b)) / 5


def test_starlight_scales_the_gradient_by_one_minus_t():
    light = weights.Starlight(constant(1), [constant(0)])
    (output := light(torch.ones(1))).backward()
    assert 0 < light.centre.weight.grad.item() == output.item() < 1
    assert light.sources[0].weight.grad is None


def test_a_star_is_joined_to_its_sources(trained):
    light = weights.Starlight(trained[0], trained[1:])
    star = train(light, 200, lambda step: step % 20 or light.align()).star()

    def height(centre):
        return sum(weights.barrier(centre, weights.rebasin(s, onto=centre), loss).height for s in trained[1:])

    assert height(star) < height(trained[0]) / 3


def test_refusals():
    with refused("mismatch"):
        weights.soup([mlp(), constant(1)])
    with refused("missing"):
        weights.soup([])
    with refused("unsupported"):
        weights.rebasin(constant(1), onto=constant(2))
    with refused("bad_value NaN"):
        weights.greedy_soup([constant(float("nan"))], lambda m: m.weight)
