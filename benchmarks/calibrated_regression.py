"""A Gaussian network trained with each calibration penalty, on the real regression cases' own features.

python benchmarks/calibrated_regression.py CASES
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from _cases import cases
from torch import nn

from deadreckon.nn.objectives import calibration_penalty


def predicted(network, x):
    mean, spread = network(x).unbind(dim=1)
    return torch.distributions.Normal(mean, nn.functional.softplus(spread) + 1e-3)


def figures(x, y, kind, seed):
    torch.manual_seed(seed)
    train, test = torch.randperm(len(x)).chunk(2)
    network = nn.Sequential(nn.Linear(x.shape[1], 32), nn.ReLU(), nn.Linear(32, 2))
    optimiser = torch.optim.Adam(network.parameters(), 3e-3, weight_decay=1e-3)
    for rows in train[torch.randint(len(train), (200, 256))]:
        belief = predicted(network, x[rows])
        penalty = 0 if kind is None else calibration_penalty(belief.cdf(y[rows]), kind=kind)
        optimiser.zero_grad()
        (penalty - belief.log_prob(y[rows]).mean()).backward()
        optimiser.step()
    with torch.no_grad():
        belief = predicted(network, x[test])
        return calibration_penalty(belief.cdf(y[test]), kind="sort").item(), (belief.mean - y[test]).abs().mean().item()


def main():
    references = {case.model: case.reference for case in cases(Path(sys.argv[1]), "regression")}
    results = defaultdict(list)
    for reference in references.values():
        if reference.features is None:
            continue
        parts = (np.nan_to_num(reference.features), reference.labels)
        x, y = (torch.tensor((part - part.mean(axis=0)) / (part.std(axis=0) + 1e-9)).float() for part in parts)
        for kind in (None, "kde", "sort", "entropy"):
            results[kind] += [figures(x, y, kind, seed) for seed in range(3)]
    for kind, rows in results.items():
        print(f"{kind}, {len(rows)} runs: calibration error and MAE", np.mean(rows, axis=0).round(3))


if __name__ == "__main__":
    main()
