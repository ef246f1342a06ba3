"""How well a tenth of a benchmark ranks models that did not choose it: DatBench's subset against random items.

python benchmarks/subsets.py RAW
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import deadreckon as dr

for path in sorted(Path(sys.argv[1], "llm-matrix").glob("*.csv")):
    scores, rng, figures = pd.read_csv(path, index_col=0).dropna(axis=1).to_numpy(), np.random.default_rng(0), []
    for _ in range(20):
        known, new = np.array_split(rng.permutation(scores), 2)
        size = scores.shape[1] // 10
        subsets = dr.evaluation.review_items(known).subset(size), rng.choice(scores.shape[1], size, replace=False)
        figures.append([spearmanr(new[:, items].mean(axis=1), new.mean(axis=1))[0] for items in subsets])
    print(f"{path.stem}: rank correlation of the subset, and of random items", np.mean(figures, axis=0).round(3))
