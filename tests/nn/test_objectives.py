import copy
import math

import adamp
import pytest
import torch
from refusals import refused
from torch import nn
from torch.nn import functional as F

import deadreckon as dr
from deadreckon.nn import objectives


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def test_member_loss_is_the_mean_of_losses():
    outputs = torch.tensor([[1.0, 1.0], [-1.0, -1.0]])
    assert objectives.member_loss(outputs, torch.zeros(2), loss=F.mse_loss) == 1
    with refused("bad_value"):
        objectives.member_loss(torch.zeros(5, 5), torch.zeros(5, dtype=int))


def test_sed_known_answers():
    assert objectives.SEDLoss(strength=2)(torch.zeros(3, 4, 2), torch.zeros(4, dtype=int)) == pytest.approx(
        0.5 * math.log(2) + 1
    )
    right = torch.tensor([-1.0, -3.0]).exp()  # Losses of 1 and 3 give weights of 0.25 and 0.75.
    outputs = torch.stack([right, 1 - right], 1).log().expand(2, 2, 2)
    agreement = -(2 * right * (1 - right)).log() @ torch.tensor([0.25, 0.75]) / 2
    assert objectives.SEDLoss(strength=1)(outputs, torch.zeros(2, dtype=int)) == pytest.approx(
        1 + agreement.item() / 2, 1e-5
    )


def test_sed_trains_two_members_a_step():
    outputs = torch.randn(5, 8, 3, requires_grad=True)
    objectives.SEDLoss()(outputs, torch.zeros(8, dtype=int)).backward()
    assert outputs.grad.flatten(1).any(1).sum() == 2


def test_distillation_is_least_at_the_mean_probabilities():
    teachers = torch.randn(3, 5, 4)
    mean, student = (teachers / 2).softmax(-1).mean(0), torch.randn(5, 4)
    assert objectives.distillation_loss(2 * mean.log(), teachers) == pytest.approx(0, abs=1e-5)
    expected = 4 * F.kl_div((student / 2).log_softmax(-1), mean, reduction="batchmean")
    assert objectives.distillation_loss(student, teachers) == pytest.approx(expected.item(), 1e-4)


def test_mixed_inputs_match_their_targets():
    x, y, state = torch.eye(50), torch.arange(50), torch.get_rng_state()
    for transform, distinct in ((objectives.RegMixup(50), range(1, 3)), (objectives.MixupMP(50), range(40, 51))):
        inputs, targets = transform(x, y)
        assert torch.equal(inputs[:50], x)
        torch.testing.assert_close(inputs, targets)
        assert len(inputs[50:].diag().unique()) in distinct
    images, targets = objectives.RegMixup(50, cutmix=True)(x[:, :, None, None].expand(50, 50, 8, 8), y)
    torch.testing.assert_close(images.mean((2, 3)), targets)
    assert set(images.unique().tolist()) == {0, 1}
    assert torch.equal(state, torch.get_rng_state())


def test_regmixup_shares_have_the_stated_variance():
    mix = objectives.RegMixup(20)
    shares = torch.stack([mix(torch.eye(20), torch.arange(20))[1][20:].diag().min() for _ in range(1500)])
    assert shares.var() == pytest.approx(1 / 164, rel=0.12)


def test_mixupmp_without_weight_is_half_the_plain_loss():
    x, y = torch.randn(8, 3), torch.arange(8) % 3
    assert F.cross_entropy(*objectives.MixupMP(3, weight=0)(x, y)) == pytest.approx(F.cross_entropy(x, y) / 2)
    with refused("bad_value 0.*1"):
        objectives.MixupMP(2)(x, y)


def test_evidential_classification_known_answers():
    def loss(outputs, **options):
        return objectives.evidential_loss(torch.tensor([outputs]), torch.tensor([0]), activation="relu", **options)

    assert loss([0.0, 0.0], penalty=1) == pytest.approx(2 / 3)
    assert loss([0.0, 0.0], penalty=1, kind="log") == pytest.approx(math.log(2))
    assert loss([0.0, 0.0], penalty=1, kind="digamma") == pytest.approx(1)
    assert loss([5.0, 0.0], penalty=1) == loss([5.0, 0.0], penalty=0)
    assert loss([0.0, 1.0], penalty=1) - loss([0.0, 1.0], penalty=0) == pytest.approx(math.log(2) - 0.5, 1e-5)
    empty = objectives.class_evidence(torch.zeros(1, 2), activation="relu")
    assert (empty.epistemic.item(), empty.aleatoric.item()) == pytest.approx((1, 0.5))


def test_evidential_regression_is_a_student_t():
    outputs, y = torch.randn(20, 4, dtype=torch.float64), torch.randn(20, dtype=torch.float64)
    nu, excess, beta = F.softplus(outputs[:, 1:]).T + 1e-6
    student = torch.distributions.StudentT(2 * excess + 2, outputs[:, 0], (beta * (1 + nu) / nu / (1 + excess)).sqrt())
    penalty = ((y - outputs[:, 0]).abs() * (2 * nu + excess + 1)).mean()
    loss = objectives.evidential_regression_loss(outputs, y, penalty=0.5)
    assert loss == pytest.approx(penalty / 2 - student.log_prob(y).mean())
    evidence = objectives.value_evidence(outputs)
    torch.testing.assert_close(evidence.aleatoric + evidence.epistemic, student.variance)


def test_large_dropout_acts_in_training_only():
    model = nn.Sequential(nn.Linear(1000, 1000, bias=False))
    nn.init.eye_(model[0].weight)
    dropping, x = objectives.large_dropout(model), torch.ones(4, 1000)
    assert dropping(x).unique().tolist() == pytest.approx([0, 10])
    assert torch.equal(dropping.eval()(x), x)
    assert torch.equal(model(x), x)
    assert dropping.state_dict().keys() == model.state_dict().keys()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("nesterov", [False, True])
@pytest.mark.parametrize(("name", "options"), [("AdamP", {}), ("SGDP", {"momentum": 0.9})])
def test_optimisers_match_the_authors(name, options, nesterov):
    layers = nn.Conv1d(2, 4, 3, bias=False), nn.BatchNorm1d(4), nn.Flatten(), nn.Linear(12, 6, bias=False)
    model = nn.Sequential(*layers, nn.LayerNorm(6), nn.Linear(6, 2)).double()
    x, y = torch.randn(16, 2, 5).double(), torch.arange(16) % 2

    def trained(package, **more):
        network = copy.deepcopy(model)
        optimiser = getattr(package, name)(
            network.parameters(), 0.05, weight_decay=0.1, nesterov=nesterov, **options, **more
        )
        for _ in range(10):
            optimiser.zero_grad()
            F.cross_entropy(network(x), y).backward()
            optimiser.step()
        return nn.utils.parameters_to_vector(network.parameters())

    torch.testing.assert_close(trained(dr.nn), trained(adamp))
    assert not torch.allclose(trained(dr.nn), trained(dr.nn, delta=0), atol=1e-3)


def test_member_loss_with_one_output_a_row():
    values = torch.arange(5.0)
    assert objectives.member_loss(values.expand(2, 5)[..., None], values, loss=F.mse_loss) == 0
    assert objectives.member_loss(values.expand(2, 5), values[:, None], loss=F.mse_loss) == 0
    with refused("bad_value"):
        objectives.member_loss(torch.randn(2, 5, 1), torch.ones(5, 1))
