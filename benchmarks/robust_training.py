"""Every method of ``dr.nn.training`` against plain training, on small networks and a small budget.

python benchmarks/robust_training.py RAW [SUITE ...]
"""

import copy
import csv
import sys
import time
from functools import partial
from pathlib import Path

import _recipes as R
import numpy as np
import pyarrow.parquet as pq
import torch
from _recipes import around, augmented, penalised, recipe
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder
from torch.nn import functional as F
from torchvision.transforms.v2.functional import rotate

from deadreckon.nn import training as T

TRIALS, REPEATS = 3, 7
DOMAIN_METHODS = {
    "GroupDRO": (R.group_dro, 0.01),
    "IRM": (penalised(lambda z, logits, y, d: T.irm_penalty(logits, y, d), 50), 1.0),
    "Gramian penalty": (penalised(lambda z, logits, y, d: T.gramian_penalty(z, F.one_hot(y, 10), d, ridge=1.0)), 1.0),
    "VREx": (penalised(lambda z, logits, y, d: T.vrex_penalty(R.ce(logits, y, reduction="none"), d), 50), 3.0),
    "CORAL": (penalised(lambda z, logits, y, d: T.coral_penalty(z, d)), 1.0),
    "CAD": (penalised(lambda z, logits, y, d: T.cad_penalty(F.normalize(z), d, labels=y)), 0.1),
    "Domain masks": (R.masks, 0.1),
    "Rationale invariance": (R.rationales, 0.01),
    "CCFP": (R.ccfp, 0.3),
    "Moment exchange": (R.moex, 0.1),
    "Random fields": (augmented(lambda x, weight: T.random_field(x, amplitude=weight)), 0.2),
    "CutMix": (R.cutmix, 0.3),
    "Noise2Net": (augmented(lambda x, weight: T.noise2net(x, strength=weight, width=4, blocks=1)), 0.3),
    "Adversarial Bayesian": (R.aba, 0.3),
}


def digits(raw, name, rows, angle=0):
    data = np.load(raw / f"digits/{name}.npz")
    images = rotate(torch.tensor(data["images"][rows, None]) / 255, angle)
    return F.avg_pool2d(images, 2), torch.tensor(data["labels"][rows])


def digit_domains(raw):
    return {
        "mnist": digits(raw, "mnist", slice(1000)),
        "rotated": digits(raw, "mnist", slice(1000, 2000), 25),
        "usps": digits(raw, "usps", slice(1000)),
    }


def balanced(rows_score):
    return lambda said, truth: float(np.mean([own.mean() for own in rows_score(said, truth) if len(own)]))


def collections(raw):
    methods = {name: recipe(build, **around(weight)) for name, (build, weight) in DOMAIN_METHODS.items()}
    return {"plain": recipe(R.plain)} | methods, digit_domains(raw), {"held_out": ["usps"]}


def colours(raw):
    torch.manual_seed(0)
    palette, domains = torch.rand(10, 3, 1, 1), {}
    for at, strength in enumerate((0.98, 0.9, 0.0)):
        images, labels = digits(raw, "mnist", slice(1500 * at, 1500 * (at + 1)))
        tints = torch.where(torch.rand(1500) < strength, labels, torch.randint(10, (1500,)))
        domains[str(strength)] = torch.maximum(images, 0.7 * palette[tints]), labels
    coloured = partial(recipe, network=partial(R.Network, 3))
    methods = {
        "plain": coloured(R.plain),
        "ReBias": coloured(R.rebias, **around(30.0)),
        "SelecMix": coloured(R.selecmix),
    }
    for name in ("GroupDRO", "IRM", "VREx"):
        build, weight = DOMAIN_METHODS[name]
        methods[name] = coloured(build, **around(weight))
    return methods, domains, {"held_out": ["0.0"]}


def few_labels(raw):
    methods = {
        "plain": recipe(R.few_labels),
        "Mean Teacher": recipe(R.mean_teacher, **around(30.0)),
        "ShrinkMatch": recipe(R.shrinkmatch, **around(1.0)),
    }
    return methods, digit_domains(raw), {"held_out": ["usps"]}


def rare_classes(raw):
    torch.manual_seed(0)
    domains = digit_domains(raw)
    for name in ("mnist", "rotated"):
        images, labels = domains[name]
        kept = torch.rand(len(labels)) < 0.75**labels
        domains[name] = images[kept], labels[kept]
    score = balanced(lambda logits, labels: [1.0 * (logits.argmax(1) == c)[labels == c] for c in range(10)])
    methods = {"plain": recipe(R.plain), "BLV": recipe(R.blv), "Logit adjustment": recipe(R.logit_adjustment)}
    return methods, domains, {"held_out": ["usps"], "score": score}


def novel_classes(raw):
    def score(logits, labels):
        return roc_auc_score(labels < R.KNOWN, logits[:, : R.KNOWN].logsumexp(1))

    methods = {"plain": recipe(R.known_classes), "SCONE": recipe(R.scone, **around(3.0))}
    return methods, digit_domains(raw), {"held_out": ["usps"], "score": score}


def fine_tuning(raw):
    """The network has seen other rows of USPS, and is then tuned on MNIST alone."""
    torch.manual_seed(0)
    seen = [digits(raw, "usps", slice(1000, 2000)), digits(raw, "mnist", slice(3000, 4000))]
    *_, pretrained = recipe(R.plain)[0](seen, 0.01)
    tuned = partial(recipe, network=lambda: copy.deepcopy(pretrained), rate=(0.003, 0.001, 0.01))
    methods = {
        "plain": tuned(R.plain),
        "SAE-FT": tuned(R.sae_ft, **around(1.0)),
        "Squared distance": tuned(R.stay_near, **around(1.0)),
        "CaRot": tuned(R.carot, **around(1.5)),
    }
    return methods, digit_domains(raw), {"held_out": ["usps"]}


def sentences(raw):
    sites = {}
    for path in sorted((raw / "sentences").glob("*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            sites[path.stem] = list(csv.DictReader(file))
    counter = CountVectorizer(max_features=998).fit(row["text"] for rows in sites.values() for row in rows)
    split, domains = counter.build_analyzer(), {}
    for site, rows in sites.items():
        words = ([1, *(counter.vocabulary_.get(word, -1) + 2 for word in split(row["text"]))] for row in rows)
        labels = np.unique([row["label"] for row in rows], return_inverse=True)[1]
        domains[site] = torch.tensor([(own + [0] * 16)[:16] for own in words]), torch.tensor(labels)
    methods = {
        "plain": recipe(R.plain, R.TextNetwork),
        "Attention entropy": recipe(R.ear, R.TextNetwork, weight=(0.01, 0.01, 3.0)),
    }
    return methods, domains, {"held_out": ["yelp"]}


def ages(raw):
    table = pq.read_table(raw / "census-stream/stream.parquet").to_pandas().sample(4500, random_state=0)
    columns = [name for name in table if name.isupper() and name != "AGEP"]
    inputs = OneHotEncoder(sparse_output=False, min_frequency=20, dtype=np.float32).fit_transform(table[columns])
    inputs, years, age = (
        torch.tensor(inputs),
        torch.tensor(table["year"].to_numpy()),
        torch.tensor(table["AGEP"].to_numpy()),
    )
    domains = {str(year): (inputs[years == year], age[years == year].float()) for year in (2016, 2017, 2018)}
    builds = {"plain": R.regression(), "LDS": R.regression(lds=True), "FDS": R.regression(fds=True)}
    score = balanced(lambda said, truth: [-(said - truth).abs()[truth // 10 == decade] / 100 for decade in range(10)])
    methods = {name: recipe(build, R.age_network) for name, build in builds.items()}
    return methods, domains, {"held_out": ["2018"], "score": score}


if __name__ == "__main__":
    suites = {
        suite.__name__: suite
        for suite in (colours, few_labels, rare_classes, novel_classes, fine_tuning, sentences, ages, collections)
    }
    for name in sys.argv[2:] or suites:
        methods, domains, options = suites[name](Path(sys.argv[1]))
        for row in T.compare_training(methods, domains, trials=TRIALS, repeats=REPEATS, **options):
            print(
                f"{name} | {row.method} | {100 * row.mean:.1f} | {100 * row.gain:+.1f} ± {100 * row.gain_error:.1f}",
                flush=True,
            )
    print(f"{time.process_time() / 60:.1f} CPU minutes")
