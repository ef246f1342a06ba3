"""What label-free adaptation gains on a data set that had no say in its checks.

For each data set in turn, the others pick the thresholds with the best mean gain, where a loss counts tenfold.

python benchmarks/adapt_choices.py CASES GENERATED
"""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from _cases import cases
from adapt_outputs import SHIFTED, gain
from estimation_choices import left_out

from deadreckon.adaptation import SETTINGS, PrototypeRefinement
from deadreckon.shift import Baseline, diagnosis_of
from deadreckon.workflows.adapt._label_free import _on_reference, signs

SHIPPED = SETTINGS.least_shift, SETTINGS.least_kappa, SETTINGS.least_share, -SETTINGS.most_cost
GRID = [
    SHIPPED,
    *product((0.5, 1, 1.5, 2, 2.5), (0, 0.5, 0.6, 0.7), (0, 0.2, 0.25, 0.3), (-0.05, -0.15)),
]
CHECKS = ["shift", "kappa", "scarcest", "rehearsed"]


def records(folder: Path) -> Iterator[dict[str, Any]]:
    model = None
    for case in cases(folder):
        if case.kind not in SHIFTED or case.target.embeddings is None:
            continue
        if case.model != model:
            model, baseline = case.model, Baseline(case.reference, case.train)
            rehearsed = _on_reference(baseline.observe(case.target))
        diagnosis = diagnosis_of(evidence := baseline.observe(case.target))
        row = {"folder": folder.name, "data_set": case.data_set, "gain": 0.0, "shift": 0.0}
        if diagnosis.kind in SHIFTED and "remainder" in diagnosis.tests:
            adapter = PrototypeRefinement().fit(baseline.subsample, evidence.subsample)
            row |= {"gain": gain(adapter.apply(case.truth), case.truth), "shift": diagnosis.tests["remainder"].effect}
            row |= vars(signs(evidence, adapter)) | {"rehearsed": rehearsed}
        yield row


def main() -> None:
    table = pd.DataFrame([row for folder in sys.argv[1:] for row in records(Path(folder))])
    checked = table[CHECKS].to_numpy()
    gains = np.array([table.gain * (checked >= limits).all(axis=1) for limits in GRID])
    picks = left_out(table, -np.where(gains < 0, 10 * gains, gains))
    rules = {"left out": gains[picks, np.arange(len(table))], "shipped": gains[0], "unchecked": table.gain.to_numpy()}
    for at, name in enumerate(CHECKS):
        rules[f"without {name}"] = table.gain.to_numpy() * np.delete(checked >= SHIPPED, at, axis=1).all(axis=1)
    for (rule, points), folder in product(rules.items(), table.folder.unique()):
        some = points[table.folder == folder]
        print(f"{rule:<18}{folder:<12}{some.mean():+6.1f} {(some < -2).sum():>3}/{len(some)} {some.min():+6.1f}")
    print("The commonest choice:", GRID[np.bincount(picks).argmax()])


if __name__ == "__main__":
    main()
