"""`diff` on real quantisation, its remedies, and labels drawn among the changed rows.

python benchmarks/diff.py DATA
"""

import copy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from _cases import cases
from _pacs import pictures, resnet_for_photos
from torchao import quantization as ao

import deadreckon as dr
from deadreckon.nn.quantisation import quantise, tweak_norms

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def show(name: str, old: dr.Outputs, new: dr.Outputs) -> None:
    found = dr.diff(old, new)
    ends = " | ".join(f"{100 * end:+.1f}" for end in vars(found.change).values())
    print(f"| {name} | {found.flipped:.1%} | {found.changes[0].old:.1%} | {ends} | {found.gate} |", flush=True)


def labelling(root: Path) -> None:
    figures, rng = [], np.random.default_rng(0)
    for case in cases(root):
        if case.truth.member_logits is None:
            continue
        labels, (old, new) = case.truth.labels, (dr.Outputs(logits=x) for x in case.truth.member_logits[:2])
        differences, found = (new.predictions == labels) * 1.0 - (old.predictions == labels), dr.diff(old, new)
        for seed in range(20):
            plan = found.plan_labels(budget=50, rng=seed)
            change, truth = plan.complete(labels[plan.rows]).change, differences.mean()
            uniform = rng.choice(differences, 50, replace=False).mean()
            figures.append([abs(change.value - truth), abs(uniform - truth), change.low <= truth <= change.high])
    print(
        "50 labels: off by {:.1f} points, against {:.1f} from uniform rows; {:.0f}% of intervals hold".format(
            *100 * np.mean(figures, axis=0)
        )
    )


def images(raw: Path) -> None:
    model, _, photos = resnet_for_photos(raw)
    real = copy.deepcopy(model)
    six_bits = ao.IntxWeightOnlyConfig(weight_dtype=torch.int6, granularity=ao.PerAxis(0))
    for layer in real.modules():
        if isinstance(layer, torch.nn.Conv2d):  # torchao rounds a convolution per channel only as a matrix.
            matrix = torch.nn.Sequential(torch.nn.Linear(layer.weight[0].numel(), len(layer.weight), bias=False))
            matrix[0].weight.data = layer.weight.data.flatten(1)
            ao.quantize_(matrix, six_bits)
            layer.weight.data = matrix[0].weight.dequantize().view_as(layer.weight)
    for style, (inputs, labels) in (("photos", photos), ("art", pictures(raw, "art_painting"))):
        show(
            f"ResNet-18, torchao 6-bit weights, {style}", *(dr.collect(m, inputs, labels=labels) for m in (model, real))
        )


def texts(raw: Path) -> None:
    tokeniser = transformers.AutoTokenizer.from_pretrained(SENTIMENT)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(SENTIMENT).eval()
    frame = pd.concat([pd.read_csv(raw / "sentences" / f"{name}.csv") for name in ("yelp", "amazon")])
    frame = frame.sample(frac=1, random_state=0)
    rows = frame[:400].sort_values("text", key=lambda column: column.str.len())

    def batches(texts: list[str]) -> list[dict[str, torch.Tensor]]:
        return [
            dict(tokeniser(texts[at : at + 16], padding=True, return_tensors="pt")) for at in range(0, len(texts), 16)
        ]

    def outputs(version: torch.nn.Module, texts: list[str]) -> dr.Outputs:
        return dr.collect(version, batches(texts), labels=(rows.label == "positive").to_numpy(int))

    clean = rows.text.tolist()
    mistyped = dr.perturbations.for_texts()[0].apply(clean, 4, range(len(clean)))
    old, real = outputs(model, clean), copy.deepcopy(model)
    ao.quantize_(real, ao.IntxWeightOnlyConfig(weight_dtype=torch.int4, granularity=ao.PerGroup(32)))
    show("DistilBERT, torchao 4-bit weights, clean", old, outputs(real, clean))
    show("DistilBERT, torchao 4-bit weights, typos", outputs(model, mistyped), outputs(real, mistyped))
    calibration = batches(frame.text[400:528].tolist())
    for method in ("nearest", "outlier_suppression", "rotation", "resq"):
        version = quantise(model, calibration, weight_bits=4, activation_bits=4, method=method)
        show(f"4-bit weights and activations, {method}", old, outputs(version, clean))
    version, blocks = quantise(model, weight_bits=3), [f"distilbert.transformer.layer.{at}" for at in range(6)]
    show("3-bit weights", old, outputs(version, clean))
    show("3-bit weights, norms tweaked", old, outputs(tweak_norms(version, model, calibration, blocks=blocks), clean))


if __name__ == "__main__":
    labelling(Path(sys.argv[1], "cases"))
    images(Path(sys.argv[1], "raw"))
    texts(Path(sys.argv[1], "raw"))
