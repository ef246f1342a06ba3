"""ZipIt and merging by task features, beside simpler merges, on two tasks: MNIST's digits 0 to 4, and 5 to 9.

python benchmarks/merging.py RAW
"""

import copy
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

from deadreckon.nn import weights


def trained(model, x, y, steps, rate=2e-3):
    optimiser = torch.optim.Adam([weight for weight in model.parameters() if weight.requires_grad], rate)
    for rows in torch.randint(len(x), (steps, 64)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
        optimiser.step()
    return model


def network(classes):
    return nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, classes))


@torch.no_grad()
def accuracy(predictors, tests):
    return np.mean(
        [float((predict(x).argmax(1) == y).float().mean()) for predict, (x, y) in zip(predictors, tests, strict=True)]
    )


def apart(tasks, tests):
    a, b = (trained(network(5), x, y, 300) for x, y in tasks)
    zipped = weights.zipit(a, b, [x for x, _ in tasks], both_heads=True)
    figures = {"two networks": accuracy([a, b], tests)}
    for title, other in (("average", b), ("re-basin", weights.rebasin(b, onto=a))):
        body = weights.soup([a, other])[:-1]
        figures[title] = accuracy([nn.Sequential(body, own[-1]) for own in (a, other)], tests)
    return figures | {"zipit": accuracy([lambda x: zipped(x)[:, :5], lambda x: zipped(x)[:, 5:]], tests)}


def fine_tuned(tasks, tests):
    """The base saw a few rows of both tasks. Each fine-tuning then sees one, and forgets the other."""
    tasks, tests = ([(x, y + 5 * at) for at, (x, y) in enumerate(side)] for side in (tasks, tests))
    base = trained(network(10), *(torch.cat([part[:25] for part in parts]) for parts in zip(*tasks, strict=True)), 100)
    tuned = [trained(copy.deepcopy(base), x, y, 200, 3e-4) for x, y in tasks]
    merged = {"base": base, "soup": weights.soup(tuned), "task features": weights.merge_tasks(base, tuned)}
    return {f"fine-tuned: {title}": accuracy([model] * 2, tests) for title, model in merged.items()}


def main():
    file = np.load(Path(sys.argv[1]) / "digits/mnist.npz")
    x, y = torch.tensor(file["images"]).flatten(1) / 255, torch.tensor(file["labels"]).long()
    rows = []
    for seed in range(3):
        torch.manual_seed(seed)
        held = torch.rand(len(x)) < 0.25
        sides = [[(x[side & (y // 5 == at)], y[side & (y // 5 == at)] % 5) for at in (0, 1)] for side in (~held, held)]
        sides[0] = [(own[order], labels[order]) for own, labels in sides[0] for order in [torch.randperm(len(own))]]
        rows.append(apart(*sides) | fine_tuned(*sides))
    for title in rows[0]:
        print(f"{title:28}{np.mean([row[title] for row in rows]):.3f}")


if __name__ == "__main__":
    main()
