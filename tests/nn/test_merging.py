import copy

import numpy as np
import torch
from torch import nn

from deadreckon.nn import weights
from deadreckon.nn.weights._task_features import superposed
from deadreckon.nn.weights._zip import joined


def network(seed):
    torch.manual_seed(seed)
    layers = nn.Conv2d(1, 6, 3), nn.Tanh(), nn.Flatten(), nn.Linear(6 * 4, 8), nn.Tanh(), nn.Linear(8, 3)
    return nn.Sequential(*layers)


def test_zipping_with_a_permuted_copy_keeps_the_function():
    model, x = network(0), torch.randn(200, 1, 4, 4)
    permuted = weights.rebasin(model, onto=network(1))
    assert not torch.equal(permuted[0].weight, model[0].weight)
    torch.testing.assert_close(weights.zipit(model, permuted, x)(x), model(x))
    torch.testing.assert_close(weights.zipit(model, permuted, x, both_heads=True)(x), model(x).repeat(1, 2))


def test_repeated_units_are_joined_within_each_network_and_nothing_is_lost():
    def doubled(seed):
        torch.manual_seed(seed)
        model = nn.Sequential(nn.Linear(5, 4), nn.Tanh(), nn.Linear(4, 2)).requires_grad_(False)
        model[0].weight[2:], model[0].bias[2:] = model[0].weight[:2], model[0].bias[:2]
        return model

    a, b, x = doubled(0), doubled(1), torch.randn(300, 5)
    torch.testing.assert_close(weights.zipit(a, b, x, both_heads=True, within=1)(x), torch.cat([a(x), b(x)], dim=1))


def test_without_a_budget_every_group_spans_both_networks():
    members = joined(np.corrcoef(np.random.default_rng(0).normal(size=(12, 30))), 1e-4, 0)
    assert members.shape == (6, 12) and (members.sum(axis=0) == 1).all()
    assert all(own[:6].any() and own[6:].any() for own in members if own.sum() > 1)


def test_each_task_feature_keeps_its_output():
    changes = list(torch.randn(3, 8, 9, generator=torch.Generator().manual_seed(0)).double())
    merged = superposed(changes)
    for change in changes:
        left, values, right = torch.linalg.svd(change, full_matrices=False)
        torch.testing.assert_close((left.T @ merged @ right.T).diagonal(), values)


def test_one_task_merges_to_itself_and_a_repeated_one_is_not_counted_twice():
    base, tuned = network(0), network(1)
    untouched = copy.deepcopy(base.state_dict())
    torch.testing.assert_close(weights.merge_tasks(base, [tuned], scale=1, keep=1).state_dict(), tuned.state_dict())
    torch.testing.assert_close(weights.merge_tasks(base, [tuned] * 2, scale=1, keep=1)[3].weight, tuned[3].weight)
    torch.testing.assert_close(base.state_dict(), untouched)
