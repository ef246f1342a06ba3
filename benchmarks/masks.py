"""Masks and tokens.

python benchmarks/masks.py tiles TILES      sets and Dice estimates at each exposure, beside MAPIE
python benchmarks/masks.py remedies TILES   batch statistics and RePRI
python benchmarks/masks.py memory [IMAGES]  the peak memory of an audit of 512 by 512 masks
python benchmarks/masks.py tokens TWEETS    dslim/bert-base-NER on tweets (pip install seqeval)

TWEETS (Ritter et al. 2011) has a word and a tag a line, and an empty line between tweets.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import _tiles
import numpy as np
import torch
from mapie.risk_control import SemanticSegmentationController
from scale import MEASURED
from sklearn.linear_model import LogisticRegression
from torch import nn

import deadreckon as dr
from deadreckon.outputs import task_of

PROBES, SPLITS, MISS = 5, 12, 0.2
TYPES = {
    "person": "PER",
    "geo-loc": "LOC",
    "facility": "LOC",
    "company": "ORG",
    "sportsteam": "ORG",
    "musicartist": "ORG",
}


class Probe(nn.Module):
    """A logistic regression on ResNet-18's second and third stages."""

    def __init__(self) -> None:
        super().__init__()
        self.stages, self.head = _tiles.network(features_only=True, out_indices=(2, 3)), nn.Conv2d(384, 1, 1)

    def features(self, images: torch.Tensor) -> torch.Tensor:
        second, third = self.stages(images)
        return torch.cat([second, nn.functional.interpolate(third, second.shape[2:], mode="bilinear")], dim=1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(images))

    def learn(self, features: torch.Tensor, masks: np.ndarray) -> None:
        cells = nn.functional.avg_pool2d(torch.tensor(masks).float(), 8) > 0.25
        fitted = LogisticRegression(C=0.003, class_weight="balanced").fit(
            features.permute(0, 2, 3, 1).flatten(0, 2), cells.flatten()
        )
        self.head.weight.data = torch.tensor(fitted.coef_).float()[..., None, None]
        self.head.bias.data = torch.tensor(fitted.intercept_).float()


def defective(root: Path) -> tuple[torch.Tensor, np.ndarray, np.ndarray, np.ndarray, Probe, torch.Tensor]:
    table, images, masks = _tiles.tiles(root)
    kept, probe = masks.any(axis=(1, 2)), Probe().eval()
    with torch.no_grad():
        features = torch.cat([probe.features(batch) for batch in images[kept].split(32)])
    return (
        images[kept],
        masks[kept],
        table["exposure"].to_numpy()[kept],
        table["tile"].to_numpy()[kept],
        probe,
        features,
    )


def dice(rows: dr.Outputs) -> float:
    return dr.metrics.measure(rows)["dice"].value


def tiles(root: str) -> None:
    """A third of the tiles trains the probe at exposure 3, a third is the reference at 3, and a third is tested."""
    _, masks, exposure, tile, probe, features = defective(Path(root))
    rng, found = np.random.default_rng(0), defaultdict(lambda: defaultdict(list))
    for _ in range(PROBES):
        trained, others = np.split(rng.permutation(np.unique(tile)), [len(set(tile)) // 3])
        probe.learn(features[known := np.isin(tile, trained) & (exposure == 3)], masks[known])
        rows = dr.collect(probe.head, [(features, masks)], task="masks").replace(units=tile, embeddings=None)
        probs = rows.probs
        for _ in range(SPLITS):
            calibrating, tested = np.array_split(rng.permutation(others), 2)
            reference = rows.take(known := np.isin(tile, calibrating) & (exposure == 3))
            grid = np.append(0, np.geomspace(1e-3, 0.9, 40))
            peer = SemanticSegmentationController(np.asarray, method="crc", target_level=1 - MISS, predict_params=grid)
            peer.calibrate(probs[known][:, None, ::2, ::2], masks[known][:, None, ::2, ::2].astype(int))
            for value in _tiles.EXPOSURES:
                new = np.isin(tile, tested) & (exposure == value)
                target, truth, said = rows.take(new).replace(labels=None), dice(rows.take(new)), probs[new] >= 0.5
                sets = {"guard": dr.Guard.fit(reference, target, coverage=1 - MISS).apply(target).sets}
                sets |= {"MAPIE": probs[new] > peer.best_predict_param[0], "threshold 0.5": said}
                for name, held in sets.items():
                    found[f"{name}: missed"][value].append(
                        1 - np.mean((held & masks[new]).sum((1, 2)) / masks[new].sum((1, 2)))
                    )
                    found[f"{name}: share of the image"][value].append(held.mean())
                estimate = dr.estimation.estimate(reference, target).headline
                soft = np.mean(2 * (probs[new] * said).sum((1, 2)) / (probs[new] + said).sum((1, 2)))
                found["true Dice"][value].append(truth)
                for name, figure in {
                    "estimate": estimate.value,
                    "soft Dice": soft,
                    "no change": dice(reference),
                }.items():
                    found[f"{name}: error"][value].append(abs(figure - truth))
                found["estimate: held"][value].append(estimate.low <= truth <= estimate.high)
                found["estimate: width"][value].append(estimate.high - estimate.low)
    for name, values in found.items():
        print(f"{name:36}", *(f"{np.mean(own):.3f}" for own in values.values()))


def remedies(root: str) -> None:
    """Even-numbered tiles train, at exposure 3."""
    images, masks, exposure, tile, probe, features = defective(Path(root))
    known = (tile % 2 == 0) & (exposure == 3)
    probe.learn(features[known], masks[known])
    for value in _tiles.EXPOSURES:
        new = (tile % 2 == 1) & (exposure == value)
        adapted = dr.nn.segmentation.adapt_batch_statistics(probe, images[new].split(8))
        found = {
            name: dice(dr.collect(model, [(images[new], masks[new])], task="masks"))
            for name, model in (("probe", probe), ("batch statistics", adapted))
        }
        shots = np.flatnonzero(known)[:: known.sum() // 5][:5]
        for name, steps in (("prototype of 5 images", 0), ("RePRI", 49)):
            probs = dr.nn.segmentation.repri(features[shots], torch.tensor(masks[shots]), features[new], steps=steps)
            probs = nn.functional.interpolate(probs[:, None], masks.shape[1:], mode="bilinear")
            found[name] = dice(dr.Outputs(probs=probs.clamp(0, 1), labels=masks[new], task="masks"))
        print(f"exposure {value}:", {name: round(figure, 3) for name, figure in found.items()}, flush=True)


def memory(count: str = "1000") -> None:
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:512, :512].astype(np.float32) / 512
    distance = np.hypot(y - 0.5, x - 0.5)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        probs = np.lib.format.open_memmap("probs.npy", "w+", np.float32, (int(count), 512, 512))
        for name in ("reference", "target"):
            radii = rng.uniform(0.1, 0.3, int(count))
            for at, radius in enumerate(radii):
                probs[at] = 1 / (1 + np.exp(60 * (distance - radius - 0.02 * rng.normal())))
            np.savez(f"{name}.npz", probs=probs, labels=distance < radii[:, None, None])
        audit = ["audit", "reference.npz", "target.npz", "--task", "masks", "--out", "report", "--show-rows"]
        done = subprocess.run([sys.executable, "-c", MEASURED, *audit], check=True, capture_output=True, text=True)
    seconds, kilobytes = done.stdout.split()[-2:]
    print(f"{count} images a side: {float(seconds):.0f} CPU seconds, {int(kilobytes) / 1024:.0f} MB at the peak")


def tokens(path: str, keep: str = "") -> None:
    """``keep`` names a folder for the collected outputs, which a second run reuses."""
    from seqeval.metrics import f1_score

    blocks = re.split(r"\n\s*\n", Path(path).read_text().strip())
    tweets = [
        [line.split() for line in blocks[at].splitlines()] for at in np.random.default_rng(0).permutation(len(blocks))
    ]

    def collected(name: str, rows: list[list[list[str]]], change: object) -> dr.Outputs:
        file = Path(keep or tempfile.mkdtemp(), f"{name}.npz")
        if not file.exists():
            texts = [change(" ".join(word for word, _ in tweet)) for tweet in rows]
            tags = [" ".join(t if t == "O" else t[:2] + TYPES.get(t[2:], "MISC") for _, t in tweet) for tweet in rows]
            dr.collect("dslim/bert-base-NER", texts, labels=tags, out=file)
        return dr.read(file)

    reference = collected("reference", tweets[:500], str)
    for name, change in {"unchanged": str, "lower-case": str.lower, "title-case": str.title}.items():
        labelled = collected(name, tweets[500:850], change)
        target, truth = labelled.replace(labels=None), dr.metrics.measure(labelled)["entity_f1"].value
        report, task = dr.audit(reference, target), task_of(labelled)
        said = [[labelled.classes[at] for at in probs.argmax(axis=1)] for probs in labelled.probs]
        oracle = f1_score([[labelled.classes[at] for at in row if at >= 0] for row in task.truths_of(labelled)], said)
        plans = [report.plan_labels(budget=50, rng=seed) for seed in range(50)]
        sampled = [plan.complete(labelled.labels[plan.rows]).headline for plan in plans]
        print(f"{name}: F1 {truth:.3f} (seqeval {oracle:.3f}, reference {report.reference['entity_f1'].value:.3f})")
        print(f"  estimated {report.headline}, {report.verdict.level}")
        error, held = np.mean([(abs(s.value - truth), s.low <= truth <= s.high) for s in sampled], axis=0)
        print(f"  50 labels: error {error:.3f}, held {held}")
        for guard in (dr.Guard.fit(reference, coverage=0.7), dr.Guard.fit(reference, target, coverage=0.7)):
            pairs = list(zip(guard.apply(target).sets, task.true_spans(labelled), strict=True))
            held = sum(len(set(own) & set(true)) for own, true in pairs) / sum(len(true) for _, true in pairs)
            print(
                f"  {guard!r}: holds {held:.3f}, in {np.mean([len(own) for own, _ in pairs]):.1f} spans a tweet",
                flush=True,
            )


if __name__ == "__main__":
    {part.__name__: part for part in (tiles, remedies, memory, tokens)}[sys.argv[1]](*sys.argv[2:])
