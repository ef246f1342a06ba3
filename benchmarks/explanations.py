"""Attributions, CALM, needed columns and concepts, on real images, tables and embeddings.

python benchmarks/explanations.py SHARED [attributions|calm|columns|concepts|pairs|phrases ...]
"""

import csv
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import mutual_info_classif
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.nn import functional as F

import deadreckon as dr
from deadreckon.nn.explanation import CALM, DIME, MINERVA, ContrastiveSAE, UniversalSAE, attribute_inputs, roar

TRAIN, TEST = slice(4000), slice(4000, None)


def digits(shared):
    data = np.load(shared / "raw/digits/mnist.npz")
    return F.avg_pool2d(torch.tensor(data["images"][:, None]) / 255, 2), torch.tensor(data["labels"])


def trained(module, loss, rows=TRAIN.stop, steps=600):
    optimiser = torch.optim.Adam(module.parameters(), 0.01)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(torch.randint(rows, (64,))).backward()
        optimiser.step()
    return module.eval()


def classifier(inputs, labels, *layers):
    model = nn.Sequential(*layers)
    return trained(model, lambda rows: F.cross_entropy(model(inputs[rows]), labels[rows]), len(labels))


def body():
    return nn.Sequential(nn.Conv2d(1, 16, 5, 2, 2), nn.ReLU(), nn.Conv2d(16, 32, 5, 1, 2), nn.ReLU())


def convolutional(images, labels):
    return classifier(images, labels, body(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))


def perceptron(inputs, labels):
    layers = nn.Flatten(), nn.Linear(inputs[0].numel(), 64), nn.ReLU(), nn.Linear(64, int(labels.max()) + 1)
    return classifier(inputs, labels, *layers)


def census(shared):
    reference = dr.read(shared / "cases/census-ma2015/reference.npz")
    columns = (reference.features - reference.features.mean(axis=0)) / reference.features.std(axis=0)
    return torch.tensor(columns).float(), torch.tensor(reference.labels)


def attributions(shared):
    (images, labels), (table, employed) = digits(shared), census(shared)
    network = convolutional(images[TRAIN], labels[TRAIN])
    cases = {
        "digits": (network, images[TEST][:50]),
        "census, network": (perceptron(table[:3000], employed[:3000]), table[-50:]),
        "census, trees": (HistGradientBoostingClassifier().fit(table[:3000], employed[:3000]), table[-50:].numpy()),
    }
    print("model | method | deletion gain | correlation under random weights | passed")
    for name, (model, rows) in cases.items():
        for check in attribute_inputs(model, rows).checks:
            print(name, check.method, f"{100 * check.deletion.value:.0f}", check.randomisation, check.passed, sep=" | ")

    def retrain(train, test):
        model = RidgeClassifier(10).fit(train.flatten(1), labels[: len(train)])
        return model.score(test.flatten(1), labels[TEST][: len(test)])

    methods = ["integrated_gradients", "smoothgrad_squared", "vargrad", "occlusion", "grad_cam"]
    for name, scores in roar(network, images[:500], images[TEST][:300], retrain, methods=methods, shares=[0.3]).items():
        print("ROAR at 30%", name, f"{100 * scores[0]:.0f}", sep=" | ", flush=True)


def calm(shared):
    """The digit lies in one half of a picture, and the other half is blank."""
    images, labels = digits(shared)
    on_right = torch.arange(len(images)) % 2 == 0
    wide = torch.where(on_right[:, None, None, None], F.pad(images, (14, 0)), F.pad(images, (0, 14)))
    network = convolutional(wide[TRAIN], labels[TRAIN]).requires_grad_(False)
    maps, head = network[0](wide), CALM(32, 10)
    trained(head, lambda rows: F.nll_loss(head(maps[rows]), labels[rows]))
    whole = nn.Sequential(body(), CALM(32, 10))
    trained(whole, lambda rows: F.nll_loss(whole(wide[rows]), labels[rows]))
    results = {"pooled": network(wide[TEST]), "CALM on its maps": head(maps[TEST]), "CALM": whole(wide[TEST])}
    for name, logits in results.items():
        print(name, f"accuracy {(logits.argmax(1) == labels[TEST]).float().mean():.3f}", sep=" | ")
    joint = whole[1].attribution(whole[0](wide[TEST]))[torch.arange(len(labels[TEST])), labels[TEST]]
    peak_on_right = joint.amax(1).argmax(1) >= joint.shape[2] // 2
    print(f"CALM's peak is in the digit's half: {(peak_on_right == on_right[TEST]).float().mean():.3f}")


def columns(shared):
    (images, labels), (table, employed) = digits(shared), census(shared)
    print("table | method | columns | accuracy")
    for name, x, y, budget in (("census", table, employed, 3), ("pixels", images.flatten(1), labels, 10)):
        x, y, cut = x.numpy(), y.numpy(), len(y) * 2 // 3
        ranked = np.argsort(-mutual_info_classif(x[:cut], y[:cut], random_state=0))
        selected = MINERVA().fit(x[:cut], y[:cut]).selected_
        probs = DIME(budget).fit(x[:cut], y[:cut]).acquire(x[cut:])[1]
        print(name, "DIME", budget, f"{np.mean(probs.argmax(axis=1) == y[cut:]):.3f}", sep=" | ")
        rivals = [("by mutual information", ranked[:count]) for count in (budget, len(selected))]
        for method, kept in (("MINERVA", selected), *rivals, ("all", ranked)):
            own = torch.tensor(x[:, kept])
            predicted = perceptron(own[:cut], torch.tensor(y[:cut]))(own[cut:]).argmax(1).numpy()
            print(name, method, len(kept), f"{np.mean(predicted == y[cut:]):.3f}", sep=" | ", flush=True)


def concepts(shared):
    builds = {
        "one autoencoder": dr.concepts.SparseAutoencoder,
        "bagged": dr.concepts.SparseEnsemble,
        "boosted": lambda: dr.concepts.SparseEnsemble(boosted=True),
        "one of the ensembles' size": lambda: dr.concepts.SparseAutoencoder(96, active=12),
        "non-negative": dr.concepts.NonNegativeDictionary,
    }
    names = ("cifar10-cnn", "digits-mnist", "forest-comanche", "spoken-digits", "topics-english")
    references = [dr.read(shared / "cases" / name / "reference.npz") for name in names]
    print("dictionary | held-out variance explained | mean over classes of the best atom's IoU")
    for name, build in builds.items():
        figures = []
        for reference in references:
            out = np.arange(len(reference)) % 3 == 0
            dictionary, held_out = build().fit(reference.embeddings[~out][:1000]), reference.take(out)
            masks = {own: held_out.labels == at for at, own in enumerate(reference.classes)}
            overlaps = dr.concepts.dissect(dictionary.encode(held_out.embeddings), masks, top=1 / len(masks)).iou
            figures.append((dictionary.variance_explained(held_out.embeddings), overlaps.max(axis=0).mean()))
        print(name, *np.mean(figures, axis=0).round(2), sep=" | ", flush=True)


def pairs(shared):
    """Concepts across two networks, and across two versions of a picture."""
    images, labels = digits(shared)
    encoders = [build(images[TRAIN], labels[TRAIN])[:-1].requires_grad_(False) for build in (convolutional, perceptron)]

    def embedded(encoder, pictures):
        plain = encoder(images)
        return (encoder(pictures) - plain.mean(0)) / plain.std()

    views = [embedded(encoder, images) for encoder in encoders]
    universal = UniversalSAE([view.shape[1] for view in views], 128, active=16)
    trained(universal, lambda rows: universal.loss([view[rows] for view in views]), steps=1500)
    print(
        "universal | R2 from each network's codes", universal.cross_r2([view[TEST] for view in views]).numpy().round(2)
    )

    versions = (images, images.roll(1, 3), images.roll(-1, 3))
    root, right, left = (embedded(encoders[1], version) for version in versions)
    contrastive = ContrastiveSAE(root.shape[1], 96, 32)
    trained(contrastive, lambda rows: contrastive.loss(root[rows], right[rows], left[rows]))
    said = [contrastive.probe(contrastive.encode(root[TEST], side[TEST])[1]) > 0 for side in (right, left)]
    print(f"contrastive | accuracy of the probe {torch.cat([said[0], ~said[1]]).float().mean():.3f}")


def phrases(shared):
    """Text-to-concept from a bag of words to a sentence encoder: does a phrase find the sentences of its site?"""
    topics = {"amazon": "a mobile phone or headset", "imdb": "a film and its actors", "yelp": "food at a restaurant"}
    texts = []
    for site in topics:
        with (shared / f"raw/sentences/{site}.csv").open(encoding="utf-8", newline="") as file:
            texts += [row["text"] for row in csv.DictReader(file)][:400]
    own = TruncatedSVD(100, random_state=0).fit_transform(TfidfVectorizer().fit_transform(texts))
    encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    mapping = dr.concepts.TextToConcept().fit(own[::2], encoder.encode(texts[::2]))
    sites = np.repeat(list(topics), 400)[1::2]
    found = [
        roc_auc_score(sites == site, mapping.scores(own[1::2], encoder.encode([topic])))
        for site, topic in topics.items()
    ]
    print(f"text-to-concept | R2 {mapping.r2_:.2f} | AUROC for the phrase's site {np.mean(found):.2f}")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "No attribution passed")
    parts = {part.__name__: part for part in (attributions, calm, columns, concepts, pairs, phrases)}
    for part in sys.argv[2:] or parts:
        torch.manual_seed(0)
        parts[part](Path(sys.argv[1]))
