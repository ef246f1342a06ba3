"""A regressor's estimated error and its guard's intervals, on shifted targets.

python benchmarks/regression.py CASES...
"""

import sys
from pathlib import Path

import numpy as np
from _cases import cases

import deadreckon as dr

for folder in map(Path, sys.argv[1:]):
    rows = []
    for case in cases(folder, "regression"):
        errors = np.abs(case.truth.labels - case.truth.predictions)
        guard = dr.Guard.fit(case.reference, case.target)
        estimate, decisions = guard.to_dict()["mae"], guard.apply(case.target)
        covered = (decisions.low <= case.truth.labels) & (case.truth.labels <= decisions.high)
        rows.append(
            {
                "relative error": abs(estimate["value"] / errors.mean() - 1),
                "assuming no change": abs(dr.metrics.measure(case.reference)["mae"].value / errors.mean() - 1),
                "ranges that hold": estimate["low"] <= errors.mean() <= estimate["high"],
                "coverage missed": max(0, 0.9 - covered.mean()),
                "width over the least": np.median(decisions.high - decisions.low) / (2 * np.quantile(errors, 0.9)),
            }
        )
    print(folder.name, len(rows), {name: round(float(np.mean([row[name] for row in rows])), 3) for name in rows[0]})
