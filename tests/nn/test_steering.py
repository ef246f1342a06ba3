import copy

import numpy as np
import pytest
import torch
from small_language_models import tiny

from deadreckon.nn.steering import Direction, EntityRecognition, LinEAS, PreControl
from deadreckon.nn.steering._activations import edited, states, tokenised
from deadreckon.nn.steering._entities import separation
from deadreckon.nn.steering._precontrol import descended, returns

WORDS = ["red", "cat", "sun", "old", "tree", "car", "sea", "box", "dog", "hat", "run", "sky"]


def texts(count, seed, end=""):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(WORDS, rng.integers(3, 8))) + end for _ in range(count)]


def logits(model):
    with torch.no_grad():
        return model[0](**tokenised(model, texts(3, 9))).logits


def test_steering_leaves_the_model_as_found_even_after_an_error():
    model = tiny()
    before, source, target = logits(model), texts(8, 0), texts(8, 1, " now")
    methods = [
        LinEAS(steps=5, rate=0.1).fit(model, source, target),
        Direction.between(model, source, target),
        PreControl().fit(model, source + target, [0] * 8 + [1] * 8),
    ]
    for method in methods:
        with pytest.raises(KeyError), method.steering(model[0], 1.0):
            assert not torch.allclose(logits(model), before)
            raise KeyError
        assert torch.equal(logits(model), before)
    with methods[0].steering(model[0], 0.0):
        assert torch.equal(logits(model), before)
    assert all(weight.grad is None and weight.requires_grad for weight in model[0].parameters())


def test_lineas_recovers_an_affine_map_and_sparsity_removes_it():
    model, layer, source = tiny(), "model.layers.0.input_layernorm", texts(16, 0)
    calls = []

    def target_only(z):
        calls.append(None)
        return 2 * z + 0.3 if len(calls) == 1 else z

    with edited(model[0], {layer: target_only}):
        learned = LinEAS(layers=[layer], steps=500, rate=0.01).fit(model, source, source[::-1]).maps_[layer]
    np.testing.assert_allclose(learned, [[1] * 16, [0.3] * 16], atol=0.1)
    assert not LinEAS(steps=3, sparsity=10).fit(model, source, texts(16, 1)).maps_[layer].any()


@pytest.mark.parametrize("hidden", [None, 64])
def test_a_direction_is_carried_into_a_rotated_copy(hidden):
    model = tiny()
    other, rotation = (copy.deepcopy(model[0]), model[1]), torch.linalg.qr(torch.randn(16, 16)).Q
    direction = Direction.between(model, texts(8, 0), texts(8, 1, " sky sky"))
    with edited(other[0], {direction.layer: lambda z: z @ rotation}):
        carried = direction.transfer(model, other, texts(200, 2), hidden=hidden)
    assert torch.cosine_similarity(carried.vector, direction.vector @ rotation, dim=0) > 0.98


def test_transfer_aligns_two_tokenisers():
    direction = Direction.between(tiny(), texts(8, 0), texts(8, 1))
    assert direction.transfer(tiny(), tiny("gpt2"), texts(30, 2)).layer == "transformer.h.1"


def test_returns_of_td_lambda():
    values, final, lengths = torch.tensor([[[1.0], [2.0], [4.0]]] * 2), torch.tensor([[8.0]] * 2), torch.tensor([3, 2])
    assert returns(values, final, lengths, 1.0).unique().tolist() == [8]
    assert returns(values, final, lengths, 0.5)[..., 0].tolist() == [[4, 6, 8], [5, 8, 8]]


def test_one_step_of_the_right_size_reaches_a_linear_target():
    a = torch.tensor([1.0, -2.0])
    with torch.inference_mode():
        start = torch.randn(5, 2)
        moved = descended(lambda h: h @ a, start, torch.tensor(3.0).clone(), 1, 1 / (2 * 5))
    np.testing.assert_allclose(moved @ a, 3, atol=1e-5)


def test_a_latent_is_scored_by_its_worst_type():
    assert separation(torch.tensor([[0.9], [0.6]]), torch.tensor([[0.1], [0.2]])).item() == pytest.approx(0.4)


def test_entities_are_told_apart_with_and_without_an_autoencoder():
    model, known, unknown = tiny(), texts(30, 0, " Paris"), texts(30, 1, " Oslo")
    plain = EntityRecognition(layer=0).fit(model, {"city": known}, {"city": unknown})
    new = texts(10, 2, " Paris") + texts(10, 3, " Oslo")
    scores = plain.scores(model, new)
    assert np.median(scores[:10]) > scores[10:].max()
    decoder = torch.stack([-plain.direction_.vector, plain.direction_.vector])
    middle = torch.stack([row[-1] for row in states(model, new, plain.direction_.layer)]).mean(dim=0)
    latent = EntityRecognition(layer=0, encode=lambda z: ((z - middle) @ decoder.T).relu(), decoder=decoder)
    assert torch.equal(latent.fit(model, {"city": known}, {"city": unknown}).direction_.vector, decoder[1])
