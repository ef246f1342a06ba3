import copy
from pathlib import Path

import pytest
import torch
from refusals import refused
from torch import nn
from torch.nn import functional as F

import deadreckon as dr

METHODS = ["deep", "dropout", "packed", "lora", "singular", "batch", "tabm"]
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def mlp(width=16):
    return nn.Sequential(nn.Linear(6, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 3))


def cnn():
    body = [
        nn.Conv2d(2, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.Conv2d(8, 8, 3, groups=8),
        nn.Dropout2d(0.2),
    ]
    return nn.Sequential(*body, nn.Flatten(), nn.Linear(32, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 3))


def encoder():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    return nn.Sequential(nn.TransformerEncoder(layer, 1), nn.Flatten(), nn.Linear(32, 3))


def resnet():
    import timm

    return timm.models.ResNet(timm.models.resnet.BasicBlock, (1, 1, 1, 1), num_classes=3, channels=(8, 8, 8, 8))


def vit():
    import timm

    return timm.models.VisionTransformer(
        16, 8, num_classes=3, embed_dim=8, depth=2, num_heads=2, drop_path_rate=0.1, attn_drop_rate=0.1
    )


def bert():
    from transformers import BertConfig, BertForSequenceClassification

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    return BertForSequenceClassification(BertConfig(vocab_size=20, num_labels=3, **sizes))


def gpt2():
    from transformers import GPT2Config, GPT2ForSequenceClassification

    return GPT2ForSequenceClassification(
        GPT2Config(vocab_size=20, n_embd=8, n_layer=1, n_head=2, num_labels=3, pad_token_id=0)
    )


def inputs(build):
    if build in (bert, gpt2):
        tokens = torch.randint(1, 20, (6, 5))
        tokens[0, 3:] = 0
        return (tokens,), {"attention_mask": (tokens > 0).long()}
    shape = {mlp: (6,), cnn: (2, 6, 6), encoder: (4, 8)}.get(build, (3, 16, 16))
    return (torch.randn(6, *shape),), {}


def logits(result):
    return getattr(result, "logits", result)


def train(model, args, kwargs, labels, steps=3):
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(steps):
        optimiser.zero_grad()
        sum(F.cross_entropy(z, labels) for z in model.train()(*args, **kwargs)).backward()
        optimiser.step()
    return model.eval()


CASES = [
    (build, method)
    for build in (mlp, cnn, encoder, resnet, vit, bert, gpt2)
    for method in METHODS
    if method != "packed" or build in (mlp, cnn, resnet)
]


@pytest.mark.parametrize(("build", "method"), CASES)
def test_contract(build, method, tmp_path):
    model, (args, kwargs) = build(), inputs(build)
    before, state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    ensemble = dr.nn.ensemble(model, method=method, members=3)
    assert torch.equal(state, torch.get_rng_state())
    train(ensemble, args, kwargs, torch.arange(6) % 3)
    with torch.no_grad():
        out = ensemble(*args, **kwargs)
        alone = ensemble(args[0][:2], **{k: v[:2] for k, v in kwargs.items()})
    assert out.shape == (3, 6, 3)
    assert (out[0] - out[1]).abs().max() > 1e-4
    torch.testing.assert_close(alone, out[:, :2], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(logits(ensemble.member(1)(*args, **kwargs)), out[1], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    assert all(p.requires_grad for p in model.parameters())
    ensemble.save(tmp_path / "e.safetensors")
    loaded = dr.nn.load_ensemble(tmp_path / "e.safetensors", build())
    torch.testing.assert_close(loaded(*args, **kwargs), out, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("build", [mlp, cnn, encoder, vit, gpt2])
@pytest.mark.parametrize("options", [{"method": "lora"}, {"method": "singular", "noise": 0}])
def test_adapters_start_as_the_model(build, options):
    model, (args, kwargs) = build().eval(), inputs(build)
    for member in dr.nn.ensemble(model, **options)(*args, **kwargs):
        torch.testing.assert_close(member, logits(model(*args, **kwargs)), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("method", ["packed", "deep"])
def test_members_are_independent(method):
    ensemble = dr.nn.ensemble(cnn(), method=method)
    ensemble(torch.randn(6, 2, 6, 6))[1].square().sum().backward()
    assert all(not p.grad[[0, 2, 3]].any() for p in ensemble.parameters())
    assert ensemble.network[0].weight.grad[1].any()


@pytest.mark.parametrize(
    ("build", "shape", "grouped"),
    [
        (resnet, (3, 16, 16), True),
        (mlp, (5, 6), True),
        (lambda: nn.Sequential(nn.Conv1d(2, 8, 3), nn.BatchNorm1d(8), nn.Conv1d(8, 3, 1)), (2, 6), True),
        (lambda: nn.Sequential(*mlp(), nn.LogSoftmax(-1)), (6,), False),
        (lambda: nn.Sequential(*mlp(), nn.Flatten()), (5, 6), False),
        (lambda: nn.Sequential(nn.BatchNorm1d(6), *mlp()), (6,), False),
    ],
)
def test_packed_members_are_separate_narrow_networks(build, shape, grouped):
    x, model = torch.randn(6, *shape), build()
    packed, in_turn = (dr.nn.ensemble(model, method="packed", batched=batched) for batched in (True, False))
    assert (packed._axis is not None) == grouped
    for training in (True, False):
        torch.testing.assert_close(packed.train(training)(x), in_turn.train(training)(x), atol=1e-4, rtol=1e-4)


def test_parameter_counts():
    def trained(method):
        return sum(p.numel() for p in dr.nn.ensemble(mlp(), method=method).parameters() if p.requires_grad)

    heads = 4 * 51
    assert dr.nn.ensemble(mlp(), method="packed").network[2].weight.numel() == 16 * 16
    assert trained("lora") == 4 * 8 * (22 + 32) + heads
    assert trained("singular") == 4 * (22 + 32) + heads
    assert trained("batch") == 96 + 256 + 4 * (38 + 48) + heads


def test_lora_adapts_attention_only():
    adapted = {name.split(".")[-2] for name in dr.nn.ensemble(vit(), method="lora").private}
    assert adapted == {"qkv", "proj", "head"}


def test_tabm_draws_only_the_first_signs_and_is_a_plain_network():
    ensemble = dr.nn.ensemble(mlp(), method="tabm")
    first, second = ensemble.network[0], ensemble.network[2]
    assert set(first.inputs.flatten().tolist()) == {-1, 1}
    assert all((factor == 1).all() for factor in (first.outputs, second.inputs, second.outputs))
    layer, x = dr.nn.ensemble(cnn(), method="batch").member(2)[3], torch.randn(2, 8, 4, 4)
    torch.testing.assert_close(layer(x), F.conv2d(x, layer.weight, layer.bias, groups=8))


def test_deep_keeps_what_is_frozen_or_pretrained():
    model = mlp()
    kept = dr.nn.ensemble(model, pretrained=True).network
    assert torch.equal(kept[0].weight[3], model[0].weight)
    assert not torch.equal(kept[4].weight[0], kept[4].weight[1])
    model[0].requires_grad_(False)
    assert torch.equal(dr.nn.ensemble(model).network[0].weight, model[0].weight)


def test_a_list_of_models_becomes_the_members(tmp_path):
    models, x = [cnn().eval() for _ in range(2)], torch.randn(3, 2, 6, 6)
    dr.nn.ensemble(models).save(tmp_path / "e")
    torch.testing.assert_close(dr.nn.load_ensemble(tmp_path / "e", cnn())(x), torch.stack([m(x) for m in models]))


def test_the_seed_decides_the_members():
    model, x = mlp(), torch.randn(2, 6)
    first, again, other = (dr.nn.ensemble(model, rng=seed)(x) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.memory, self.head = nn.LSTM(4, 4, batch_first=True), nn.Linear(4, 3)

    def forward(self, x):
        return self.head(self.memory(x)[0][:, -1])


def test_recurrent_members_run_in_turn():
    x = torch.randn(6, 5, 4)
    ensemble = train(dr.nn.ensemble(Recurrent(), batched=False), (x,), {}, torch.arange(6) % 3)
    torch.testing.assert_close(ensemble(x)[2], ensemble.member(2)(x))


@pytest.mark.parametrize(
    ("build", "options", "message"),
    [
        (Recurrent, {}, "unsupported 'memory'.*batched=False"),
        (Recurrent, {"method": "lora"}, "unsupported 'memory'"),
        (lambda: nn.Sequential(nn.Linear(4, 8), nn.GLU(), nn.Linear(4, 2)), {"method": "packed"}, "unsupported '1'"),
        (vit, {"method": "packed"}, "unsupported"),
        (lambda: nn.LazyLinear(3), {}, "unsupported"),
        (mlp, {"method": "lora", "layers": ["qkv"]}, "bad_option 'qkv'"),
        (mlp, {"rank": 2}, "bad_option 'rank'"),
        (mlp, {"method": "bagging"}, "bad_option"),
        (mlp, {"members": 0}, "bad_option 1"),
        (lambda: [mlp(), mlp(8)], {}, "mismatch"),
    ],
)
def test_refusals(build, options, message):
    with refused(message):
        dr.nn.ensemble(build(), **options)


def test_loading_refuses_other_files_and_models(tmp_path):
    dr.nn.ensemble(mlp()).save(path := tmp_path / "e")
    with refused("mismatch"):
        dr.nn.load_ensemble(path, mlp(8))
    path.write_bytes(path.read_bytes()[:-9])
    with refused("bad_file"):
        dr.nn.load_ensemble(path, mlp())


@pytest.mark.parametrize("method", METHODS)
def test_files_of_the_first_release_load(method):
    from safetensors.torch import load_file

    expected = load_file(FIXTURES / "ensembles" / "outputs.safetensors")
    loaded = dr.nn.load_ensemble(FIXTURES / "ensembles" / f"{method}.safetensors", mlp(8))
    torch.testing.assert_close(loaded(expected["inputs"]), expected[method])


def test_bayesianization(tmp_path):
    x, model = torch.randn(60, 6), mlp()
    single = dr.nn.ensemble(model, method="lora", members=1, rank=2)
    with refused("unsupported"):
        dr.nn.bayesianize(single, [x])
    train(single, (x,), {}, x[:, :3].argmax(1), steps=20)
    noisy = dr.nn.bayesianize(single, [x], members=200, tolerance=0.05)
    own = single(x)[0].log_softmax(-1).max(-1, keepdim=True)
    change = noisy(x).softmax(-1).mean(0).gather(1, own.indices).log().mean() / own.values.mean() - 1
    assert 0.04 < change < 0.05
    noise = noisy.network[2].lora_B @ (noisy.network[2].lora_A - single.network[2].lora_A)
    assert noise.square().sum((1, 2)).mean().item() == pytest.approx(noisy.sigma_**2 * 2 * 16, rel=0.06)
    noisy.save(tmp_path / "e")
    torch.testing.assert_close(dr.nn.load_ensemble(tmp_path / "e", model)(x), noisy(x))


class Adapter(nn.Module):
    """A LoRA layer under peft's names. Once merged, its factors take no part."""

    def __init__(self, outputs=3, merged=False):
        super().__init__()
        self.base_layer, self.merged = nn.Linear(6, outputs), merged
        self.lora_A = nn.ModuleDict({"default": nn.Linear(6, 2, bias=False)})
        self.lora_B = nn.ModuleDict({"default": nn.Linear(2, outputs, bias=False)})

    def forward(self, x):
        return self.base_layer(x) + (0 if self.merged else self.lora_B["default"](self.lora_A["default"](x)))


def test_anchors_in_any_form_give_the_same_noise():
    x, model = torch.randn(60, 6), Adapter()
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, torch.zeros(60)), 16)
    first, *others = (dr.nn.bayesianize(model, anchors) for anchors in ([x], x, {"x": x}, loader))
    assert first(x).std(0).min() > 0
    assert all(torch.equal(other(x), first(x)) for other in others)


@pytest.mark.parametrize(("options", "message"), [({"merged": True}, "unsupported"), ({"outputs": 1}, "unsupported")])
def test_bayesianization_refuses_to_give_equal_members(options, message):
    with refused(message):
        dr.nn.bayesianize(Adapter(**options), torch.randn(20, 6))


def test_dropout_in_a_sequence_first_transformer_ignores_batching():
    model = nn.Sequential(nn.TransformerEncoderLayer(8, 2, 16), nn.Linear(8, 3))
    ensemble, x = dr.nn.ensemble(model, method="dropout").eval(), torch.randn(5, 6, 8)
    torch.testing.assert_close(ensemble(x)[:, :, 3:], ensemble(x[:, 3:]))
    assert ensemble(x).std(0).min() > 0
