import copy
import math

import pytest
import torch
from refusals import refused
from torch import nn

from deadreckon.nn.adaptation import Online, source_free_agreement
from deadreckon.nn.adaptation._disagreement import radius_factors
from deadreckon.nn.adaptation._learners import class_confusion, entropy, regional
from deadreckon.nn.adaptation._online import LEARNERS
from deadreckon.nn.adaptation._rotta import Memory
from deadreckon.nn.adaptation._statistics import Unmixed
from deadreckon.nn.tensors import seeded


def images(n, seed=0, offset=0.0):
    """Four classes, each a bright quadrant."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(4, (n,), generator=generator)
    pattern = torch.eye(4)[labels].view(n, 1, 2, 2).repeat_interleave(3, 2).repeat_interleave(3, 3)
    return pattern + 0.5 * torch.randn(n, 1, 6, 6, generator=generator) + offset * torch.linspace(0, 1, 6), labels


def trained(norm):
    with seeded(0):
        model = nn.Sequential(nn.Conv2d(1, 4, 3), norm, nn.ReLU(), nn.Dropout(0.1), nn.Flatten(), nn.Linear(64, 4))
        (x, y), optimiser = images(256), torch.optim.Adam(model.parameters(), 0.02)
        for _ in range(40):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimiser.step()
    return model.eval()


@pytest.fixture(scope="module")
def model():
    return trained(nn.BatchNorm2d(4))


def on_batch_statistics(model):
    twin = copy.deepcopy(model)
    twin[1].train()
    return twin


@pytest.mark.parametrize("method", LEARNERS)
def test_the_model_is_untouched_and_reset_repeats_the_stream(model, method):
    before, state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    online, batches = Online(model, method=method, examples=images(64)[0]), images(192, 1, 1.0)[0].split(64)
    with torch.inference_mode():
        first = torch.cat([online(batch.clone()) for batch in batches])
    online.reset()
    assert torch.equal(first, torch.cat([online(batch) for batch in batches]))
    assert not torch.allclose(first[-64:], model(batches[-1])) and not online.resets
    assert all(torch.equal(values, before[name]) for name, values in model.state_dict().items())
    assert torch.equal(state, torch.get_rng_state()) and not model[1]._forward_pre_hooks


def test_alpha_runs_from_the_source_model_to_batch_statistics(model):
    x = images(32, 1, 1.0)[0]
    assert torch.allclose(Online(model, method="alpha_bn", alpha=1)(x), model(x), atol=1e-5)
    assert torch.allclose(Online(model, method="alpha_bn", alpha=0)(x), on_batch_statistics(model)(x), atol=1e-4)


def test_tent_follows_a_plain_implementation(model):
    online, twin = Online(model, method="tent", rate=0.01), on_batch_statistics(model)
    optimiser = torch.optim.Adam(twin[1].parameters(), 0.01)
    for x in images(256, 1, 1.0)[0].split(64):
        logits = twin(x)
        assert torch.allclose(online(x), logits, atol=1e-3)
        optimiser.zero_grad()
        torch.distributions.Categorical(logits=logits).entropy().mean().backward()
        optimiser.step()


@pytest.mark.parametrize("norm", [lambda: nn.GroupNorm(2, 4), lambda: nn.LayerNorm([4, 4, 4])])
def test_tent_trains_other_norms(norm):
    model, x = trained(norm()), images(64, 1, 1.0)[0]
    online = Online(model, method="tent")
    first, _, third = online(x), online(x), online(x)
    assert torch.equal(first, model(x)) and entropy(third).mean() < entropy(first).mean()
    with refused("unsupported"):
        Online(model, method="rotta")


def test_known_values_of_the_losses():
    assert class_confusion(torch.tensor([[99.0, 0, 0, 0], [0, 0, 0, 0]])).tolist() == [0, 0.75]
    logits, weights = torch.tensor([[2.0, 0.5, -1.0]]), torch.tensor([[1.0, 0], [0, 1], [-1, 1]])
    spread, instability = regional(logits, torch.zeros(3, 3))
    assert torch.allclose(spread, entropy(logits)) and abs(instability) < 1e-6
    probs, gaps = logits.softmax(1)[0], torch.cdist(weights, weights).square()
    assert regional(logits, 0.4 * weights @ weights.T)[1].item() == pytest.approx(
        float(probs @ ((0.2 * gaps).exp() @ probs).log()), rel=1e-5
    )


def test_rotta_starts_as_the_source_and_keeps_its_memory_even(model):
    x = images(64, 1, 1.0)[0]
    assert torch.allclose(Online(model, method="rotta")(x), model(x), atol=1e-5)
    memory = Memory(10)
    for label in [0] * 50 + [1, 2, 3] * 20:
        memory.offer(x[0], label, 0.5, 4)
        labels = [item.label for item in memory.items]
        assert len(labels) <= 10 and max(map(labels.count, labels)) <= math.ceil(10 / 4)
    assert set(labels) == {0, 1, 2, 3}


def test_unmix_with_one_component_is_instance_norm_and_rows_are_independent(model):
    layer, x = nn.BatchNorm2d(4).eval(), torch.randn(5, 4, 3, 3, generator=torch.Generator().manual_seed(0))
    layer.register_forward_pre_hook(Unmixed(layer, torch.Generator(), components=1))
    assert torch.allclose(layer(x), nn.functional.instance_norm(x), atol=1e-4)
    x = images(16, 1)[0]
    assert torch.allclose(Online(model, method="unmix_tns")(x)[:1], Online(model, method="unmix_tns")(x[:1]), atol=1e-5)


def accuracy(online, x, y, size=32):
    return (torch.cat([online(batch) for batch in x.split(size)]).argmax(dim=1) == y).float().mean()


def test_collapse_is_caught():
    model, (x, y) = trained(nn.LayerNorm([4, 4, 4])), images(3200, 1, 1.0)
    watched, unwatched = (Online(model, method="tent", rate=1.0, watch=watch) for watch in (True, False))
    assert accuracy(watched, x, y) > accuracy(unwatched, x, y) + 0.1 and watched.resets


def test_batches_of_one_class_are_passed_over(model):
    x, y = images(1024, 1)
    x, y = x[y.argsort()], y.sort().values
    watched = Online(model, method="tent")
    accuracy(watched, *images(128, 2))
    assert accuracy(watched, x, y) > 0.95 and watched.passed > 900


def test_bad_batches_teach_nothing(model):
    online, x = Online(model, method="unmix_tns"), images(8)[0]
    with refused("bad_value NaN"):
        online(x * torch.nan)
    assert torch.equal(online(x), Online(model, method="unmix_tns")(x))


def test_disagreement_falls_with_accuracy(model):
    clean, shifted = images(256, 1)[0], images(256, 1, 3.0)[0]
    assert source_free_agreement(model, shifted, epochs=0, radius=0).adversarial == 1
    assert source_free_agreement(model, shifted, epochs=0, radius=50).adaptive == 1
    good, bad = source_free_agreement(model, clean), source_free_agreement(model, shifted)
    assert good.plain > 0.95 > 0.8 > bad.plain and good.adversarial < good.plain


def test_the_adaptive_radius_multiplies_its_factors():
    original, adapted = torch.tensor([[30.0, 0.0]]), torch.tensor([[0.0, 30.0]])
    sampled = torch.stack([original, adapted])
    assert radius_factors(original, adapted, sampled).item() == pytest.approx(0.693147**2 * 0.5**0.5, rel=1e-4)
