"""Training loops for the methods of ``dr.nn.training``: a small network, and one loss function a method."""

import copy

import torch
from torch import nn
from torch.nn import functional as F

import deadreckon as dr
from deadreckon.nn import training as T

STEPS, CHECKPOINTS, ROWS, WIDTH = 300, 3, 24, 32
ce = F.cross_entropy


class Network(nn.Module):
    """For 14 x 14 images."""

    def __init__(self, channels=1):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(channels, 8, 4, 2, 1), nn.BatchNorm2d(8), nn.ReLU())
        self.body = nn.Sequential(nn.Flatten(), nn.Linear(8 * 49, WIDTH), nn.BatchNorm1d(WIDTH), nn.ReLU())
        self.last, self.head = nn.Identity(), nn.Linear(WIDTH, 10)

    def features(self, images):
        return self.body(self.stem(images))

    def forward(self, images):
        return self.head(self.last(self.features(images)))


def recipe(build, network=Network, **ranges):
    """``build(model, domains, weight)`` gives the loss of a batch, the modules to train, and the one to judge."""

    def train(domains, rate, **settings):
        loss, trained, judged = build(network(), domains, **settings)
        trained = nn.ModuleList(trained)
        optimiser = torch.optim.Adam([p for p in trained.parameters() if p.requires_grad], rate, fused=True)
        sources = torch.arange(len(domains)).repeat_interleave(ROWS)
        for step in range(STEPS):
            drawn = [(x[rows], y[rows]) for x, y in domains for rows in [torch.randint(len(y), (ROWS,))]]
            optimiser.zero_grad()
            loss(*map(torch.cat, zip(*drawn, strict=True)), sources, step).backward()
            optimiser.step()
            if (step + 1) % (STEPS // CHECKPOINTS) == 0:
                trained.eval()
                yield judged
                trained.train()

    return train, {"rate": (0.01, 0.003, 0.03)} | ranges


def around(default):
    return {"weight": (default, default / 10, default * 3)}


def plain(model, domains):
    return lambda x, y, d, step: ce(model(x), y), [model], model


def penalised(penalty, warm_up=0):
    def build(model, domains, weight):
        def loss(x, y, d, step):
            logits = model.head(features := model.features(x))
            return ce(logits, y) + (weight if step >= warm_up else 0) * penalty(features, logits, y, d)

        return loss, [model], model

    return build


def augmented(change):
    return lambda model, domains, weight: (lambda x, y, d, step: ce(model(change(x, weight)), y), [model], model)


def group_dro(model, domains, weight):
    worst = T.GroupDRO(len(domains), step=weight)
    return lambda x, y, d, step: worst(ce(model(x), y, reduction="none"), d), [model], model


def masks(model, domains, weight):
    model.last = T.DomainMasks(len(domains), WIDTH)

    def loss(x, y, d, step):
        return ce(model.head(model.last(model.features(x), d)), y) + weight * model.last.overlap()

    return loss, [model], model


def rationales(model, domains, weight):
    invariance = T.RationaleInvariance(10, WIDTH, momentum=0.05)
    return penalised(lambda z, logits, y, d: invariance(z, model.head, y))(model, domains, weight)


def ccfp(model, domains, weight):
    second, offsets = Network(), T.FeaturePerturbation(8)
    second.stem.append(offsets)
    ascent = torch.optim.Adam(offsets.parameters(), 1e-3, maximize=True)
    offsets.requires_grad_(False)

    def loss(x, y, d, step):
        offsets.requires_grad_(True)
        T.gram_distance(maps := model.stem(x), second.stem(x)).backward(inputs=[*offsets.parameters()])
        ascent.step()
        ascent.zero_grad()
        offsets.requires_grad_(False)
        a, b = model.head(model.body(maps)), second(x)
        return ce(a, y) + ce(b, y) + weight * (F.mse_loss(a, b.detach()) + F.mse_loss(b, a.detach()))

    return loss, [model, second], second


def moex(model, domains, weight):
    def loss(x, y, d, step):
        partners = torch.randperm(len(y))
        logits = model.head(model.body(T.moment_exchange(model.stem(x), partners)))
        return (1 - weight) * ce(logits, y) + weight * ce(logits, y[partners])

    return loss, [model], model


def cutmix(model, domains, weight):
    def loss(x, y, d, step):
        mixed, targets = T.cutmix(x, y, 10, alpha=weight)
        return ce(model(mixed), targets)

    return loss, [model], model


def aba(model, domains, weight):
    def loss(x, y, d, step):
        logits = model(torch.cat([x, *T.adversarial_views(model, x, y, steps=1, rate=0.05)])).chunk(3)
        return (1 - weight) * ce(logits[0], y) + weight * T.jensen_shannon(*logits)

    return loss, [model], model


def _colour_network():
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.BatchNorm1d(3), nn.Linear(3, WIDTH), nn.ReLU())


def rebias(model, domains, weight):
    biased, head = _colour_network(), nn.Linear(WIDTH, 10)

    def loss(x, y, d, step):
        z, b = model.features(x), biased(x)
        return ce(model.head(z), y) + weight * T.hsic(z, b.detach()) + ce(head(b), y) - T.hsic(z.detach(), b)

    return loss, [model, biased, head], model


def selecmix(model, domains):
    biased, mix = _colour_network(), T.SelecMix()

    def loss(x, y, d, step):
        mixed, labels = mix(x, y, b := biased(x))
        return ce(model(mixed), labels) + mix.bias_loss(b, y)

    return loss, [model, biased], model


def blv(model, domains):
    counts = torch.cat([y for _, y in domains]).bincount(minlength=10).clamp(min=1)
    return lambda x, y, d, step: ce(T.balanced_logit_variation(model(x), counts), y), [model], model


def logit_adjustment(model, domains):
    """The simple rival of BLV."""
    counts = torch.cat([y for _, y in domains]).bincount(minlength=10).clamp(min=1)
    return lambda x, y, d, step: ce(model(x) + counts.log(), y), [model], model


LABELLED = 50
"""Rows of each domain whose labels the semi-supervised methods, and their baseline, may use."""


def _labelled(domains):
    inputs, labels = (torch.cat([part[:LABELLED] for part in side]) for side in zip(*domains, strict=True))
    rows = torch.randint(len(labels), (ROWS,))
    return _jittered(inputs[rows]), labels[rows]


def _jittered(images, noise=0.1):
    return images.roll(torch.randint(-1, 2, (2,)).tolist(), (2, 3)) + noise * torch.randn_like(images)


def few_labels(model, domains):
    def loss(x, y, d, step):
        inputs, labels = _labelled(domains)
        return ce(model(inputs), labels)

    return loss, [model], model


def mean_teacher(model, domains, weight):
    mean, supervised = T.MeanTeacher(model, decay=0.9, weight=weight, ramp=STEPS // 2), few_labels(model, domains)[0]

    def loss(x, y, d, step):
        mean.update(model)
        return supervised(x, y, d, step) + mean(model(_jittered(x)), mean.teacher(_jittered(x)))

    return loss, [model, mean], mean.teacher


def shrinkmatch(model, domains, weight):
    match, supervised = T.ShrinkMatch(momentum=0.9), few_labels(model, domains)[0]
    auxiliary = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 10))

    def loss(x, y, d, step):
        strong = model.features(_jittered(x, 0.3))
        return supervised(x, y, d, step) + weight * match(model(x), model.head(strong), auxiliary(strong))

    return loss, [model, auxiliary], model


KNOWN = 6
"""Digits from this one up have no labels in training, and are the novel rows."""


def known_classes(model, domains):
    def loss(x, y, d, step):
        return ce(model(x[y < KNOWN])[:, :KNOWN], y[y < KNOWN])

    return loss, [model], model


def scone(model, domains, weight):
    """Plain training first. The wild rows are then every other row of the batch, of all ten digits, without labels."""
    wild, supervised = T.SCONE(0.2, margin=-weight), known_classes(model, domains)[0]

    def loss(x, y, d, step):
        if step < STEPS // 3:
            return supervised(x, y, d, step)
        logits = model(x)[:, :KNOWN]
        known = y[::2] < KNOWN
        labelled = logits[::2][known], y[::2][known]
        if step % 10 == 0:
            wild.update(*labelled)
        return wild(*labelled, logits[1::2])

    return loss, [model, wild], model


def stay_near(model, domains, weight):
    """The simple rival of SAE-FT: a penalty on any move of the embeddings."""
    original = copy.deepcopy(model).eval().requires_grad_(False)

    def loss(x, y, d, step):
        features = model.features(x)
        return ce(model.head(features), y) + weight * F.mse_loss(features, original.features(x))

    return loss, [model], model


def sae_ft(model, domains, weight):
    original = copy.deepcopy(model).eval().requires_grad_(False)
    embeddings = original.features(torch.cat([x for x, _ in domains]))
    penalty = T.SAEFT(dr.concepts.SparseAutoencoder(4 * WIDTH, active=8, steps=100).fit(embeddings))

    def loss(x, y, d, step):
        return ce(model.head(z := model.features(x)), y) + weight * penalty(z, original.features(x))

    return loss, [model], model


def carot(model, domains, weight):
    """The head's rows stand for the text tower: a row's caption is its class."""
    mean = T.MeanTeacher(model, decay=0.999)
    mean.steps += 1000

    def loss(x, y, d, step):
        mean.update(model)
        return T.carot_loss(model(x)[:, y], mean.teacher(x)[:, y], model.body[1].weight, distillation=weight)

    return loss, [model], model


class TextNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(1000, 16), nn.Linear(16, 2)
        self.attention = nn.MultiheadAttention(16, 2, batch_first=True)
        nn.init.normal_(self.words.weight, std=0.1)

    def forward(self, tokens):
        words, real = self.words(tokens), tokens > 0
        # Without the norm, queries and keys are so small that the attention stays uniform.
        normed = F.layer_norm(words, words.shape[-1:])
        mixed, self.weights = self.attention(normed, normed, words, key_padding_mask=~real, average_attn_weights=False)
        return self.head(((words + mixed) * real[..., None]).sum(1) / real.sum(1, keepdim=True))


def ear(model, domains, weight):
    return lambda x, y, d, step: ce(model(x), y) - weight * T.attention_entropy([model.weights], x > 0), [model], model


def age_network():
    return nn.Sequential(nn.LazyLinear(WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))


def regression(*, lds=False, fds=False):
    """Targets are ages, in bins of five years."""

    def build(model, domains):
        inputs, ages = map(torch.cat, zip(*domains, strict=True))
        model(inputs[:1])
        bins, smoothing = ages.long() // 5, T.FeatureSmoothing(20, WIDTH)
        weights = torch.ones(20).index_put((bins,), T.lds_weights(bins)) if lds else torch.ones(20)

        def loss(x, y, d, step):
            if fds and step % 25 == 24:
                smoothing.update(model[:2](inputs), bins)
            predicted = 40 + 20 * model[2](smoothing(model[:2](x), y.long() // 5))[:, 0]
            return (weights[y.long() // 5] * (predicted - y).abs()).mean()

        return loss, [model], lambda x: 40 + 20 * model(x)[:, 0]

    return build
