"""`stress` on a real text model and a real image model, and the two remedies that it points to.

python benchmarks/stress.py RAW OUT
"""

import sys
from pathlib import Path

import pandas as pd
import torch
from _pacs import pictures, resnet_for_photos

import deadreckon as dr

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def texts(raw: Path, out: Path) -> None:
    frame = pd.concat([pd.read_csv(raw / "sentences" / f"{name}.csv").head(400) for name in ("yelp", "amazon")])
    found = dr.stress(SENTIMENT, frame.text.tolist(), labels=frame.label.tolist(), strengths=[2, 4], show_rows=True)
    found.save(out / "texts")
    print(found)
    for result in found.results:
        print(result.perturbation, result.strength, f"{result.value:.3f}", result.worse, result.classes)


def images(raw: Path, out: Path) -> None:
    model, train, (photos, labels) = resnet_for_photos(raw)
    art, art_labels = pictures(raw, "art_painting")
    shifted = dr.nn.robustness.StyleShift(model, "layer1", [train.split(32)])
    cropping = dr.nn.robustness.CropSelection(model, 112)
    for name, version in (("plain", model), ("style_shift", shifted)):
        found = dr.stress(version, photos, labels=labels, perturbations=["contrast", "style", "blur"], strengths=[3, 5])
        found.save(out / name)
        print(name, *(f"{r.perturbation}-{r.strength} {r.value:.3f}" for r in found.results), sep=", ")
    both, truth = torch.cat([photos, art]), torch.cat([labels, art_labels])
    for name, version in (
        ("centre crop", lambda x: dr.collect(model, x[..., 8:120, 8:120], labels=truth)),
        ("crop_selection", lambda x: dr.collect(cropping, x, labels=truth)),
    ):
        found = dr.diff(version(both[..., 1:]), version(both[..., :-1]))
        print(f"{name}: one pixel changes {found.flipped:.1%} of answers; accuracy {found.changes[0].old:.1%}")


if __name__ == "__main__":
    texts(Path(sys.argv[1]), Path(sys.argv[2]))
    images(Path(sys.argv[1]), Path(sys.argv[2]))
