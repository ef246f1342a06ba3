"""Accuracy of each live method, and of none, on shuffled, class-sorted and single-row streams.

python benchmarks/adapt_live.py RAW {digits,digits-group-norm,pacs}

digits: a small network trained here on MNIST, run on USPS. pacs: ResNet-18 with a head fitted on photos, run on the
other three domains at 96 pixels. A method that the watch can overrule is shown with it and without it.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from torch import nn

from deadreckon.nn.adaptation import Online, source_free_agreement

METHODS = ("alpha_bn", "core", "tent", "rotta", "unmix_tns", "recap")


def digits(raw, norm):
    def load(name):
        file = np.load(raw / "digits" / f"{name}.npz")
        return torch.tensor(file["images"])[:, None] / 255, torch.tensor(file["labels"])

    def block(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 3, 2, 1), norm(outputs), nn.ReLU()

    (x, y), head = load("mnist"), (nn.Flatten(), nn.Linear(64 * 16, 10))
    model = nn.Sequential(*block(1, 16), *block(16, 32), *block(32, 64), *head)
    optimiser = torch.optim.Adam(model.parameters(), 2e-3)
    for _ in range(5):
        for rows in torch.randperm(len(x)).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
            optimiser.step()
    return model.eval(), x[:500], {"usps": load("usps")}


def pacs(raw):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=7).eval()
    mean, std = (torch.tensor(model.pretrained_cfg[name]) for name in ("mean", "std"))

    def load(domain):
        paths = sorted((raw / "pacs-small" / domain).glob("*/*"))
        pixels = torch.tensor(np.stack([Image.open(path).convert("RGB").resize((96, 96)) for path in paths]))
        labels = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
        return ((pixels / 255 - mean) / std).permute(0, 3, 1, 2).contiguous(), torch.tensor(labels)

    x, y = load("photo")
    with torch.no_grad():
        head = LogisticRegression(max_iter=1000).fit(model.forward_head(model.forward_features(x), pre_logits=True), y)
        model.fc.weight.copy_(torch.tensor(head.coef_))
        model.fc.bias.copy_(torch.tensor(head.intercept_))
    return model, x, {domain: load(domain) for domain in ("art_painting", "cartoon", "sketch")}


def accuracy(predict, x, y, batches):
    with torch.no_grad():
        return 100 * sum(int((predict(x[rows]).argmax(dim=1) == y[rows]).sum()) for rows in batches) / len(y)


def streams(y, size):
    order = torch.randperm(len(y), generator=torch.Generator().manual_seed(0))
    return order.split(size), order[y[order].argsort(stable=True)].split(size), order.split(1)


def main():
    tasks = {
        "digits": lambda raw: digits(raw, nn.BatchNorm2d),
        "digits-group-norm": lambda raw: digits(raw, lambda channels: nn.GroupNorm(4, channels)),
        "pacs": pacs,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("raw", type=Path)
    parser.add_argument("task", choices=tasks)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    model, examples, targets = tasks[arguments.task](arguments.raw)
    size = 25 if arguments.task == "pacs" else 64
    print(f"{'':<18}{'shuffled':>10}{'sorted':>10}{'one row':>10}{'resets':>10}")
    print(f"{'none':<18}{np.mean([accuracy(model, x, y, streams(y, size)[0]) for x, y in targets.values()]):10.1f}")
    for method in ("tent", "recap") if "group" in arguments.task else METHODS:
        for watch in (True, False) if method in ("core", "tent", "recap") else (True,):
            online, figures = Online(model, method=method, examples=examples, watch=watch), []
            for x, y in targets.values():
                for batches in streams(y, size):
                    online.reset()
                    figures.append(accuracy(online, x, y, batches))
            means = "".join(f"{value:10.1f}" for value in np.reshape(figures, (-1, 3)).mean(axis=0))
            print(f"{method + ', unwatched' * (not watch):<18}{means}{len(online.resets):10}", flush=True)
    for name, (x, y) in targets.items():
        estimate, truth = source_free_agreement(model, x), accuracy(model, x, y, streams(y, size)[0])
        print(f"{name}: true {truth:.1f}", *(f"{kind} {100 * share:.1f}" for kind, share in vars(estimate).items()))
    with patch("deadreckon.nn.adaptation._learners.REGION", 12.0):
        for name, (x, y) in targets.items():
            online = Online(model, method="recap", examples=examples)
            print(f"{name}: recap with a factor of 12, shuffled {accuracy(online, x, y, streams(y, size)[0]):.1f}")


if __name__ == "__main__":
    main()
