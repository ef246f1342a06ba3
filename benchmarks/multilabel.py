"""Several labels a row on real models: a folder a model, with reference.npz and labelled targets/*.npz.

python benchmarks/multilabel.py MODELS
"""

import sys
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
from mapie.risk_control import MultiLabelClassificationController

import deadreckon as dr
from deadreckon.estimation import ItemCalibration, _sets

DRIFTS = (0.1, 0.2, 0.3, 0.4)


def pooled_cbpe(reference: dr.Outputs, target: dr.Outputs) -> float:
    hits, predicted, true = ItemCalibration(reference).overlaps(target).sum(axis=(0, 2))
    return 2 * hits / (predicted + true)


def mapie_sets(reference: dr.Outputs, target: dr.Outputs) -> np.ndarray:
    """Its recall is a mean over rows, which is undefined on a row without labels."""
    known = reference.take(reference.labels.any(axis=1))
    grid = np.append(0, np.geomspace(1e-3, 0.99, 300))
    controller = MultiLabelClassificationController(np.asarray, method="crc", target_level=0.9, predict_params=grid)
    return controller.calibrate(np.array(known.probs), np.array(known.labels)).predict(np.array(target.probs))[..., 0]


def figures_of(reference: dr.Outputs, labelled: dr.Outputs) -> dict[str, float]:
    target, truth = labelled.replace(labels=None), dr.audit(reference, labelled)
    report, f1 = dr.audit(reference, target), truth.headline.value
    plans = [report.plan_labels(budget=50, rng=seed) for seed in range(20)]
    estimates = {
        "micro F1, without labels": ([report.headline], f1),
        "macro F1, without labels": ([report.estimate["macro_f1"]], truth.measured["macro_f1"].value),
        "micro F1, from 50 rows": ([plan.complete(labelled.labels[plan.rows]).headline for plan in plans], f1),
    }
    found = {}
    for name, (figures, wanted) in estimates.items():
        found[f"{name}: error"] = np.mean([abs(figure.value - wanted) for figure in figures])
        found[f"{name}: held"] = np.mean([figure.low <= wanted <= figure.high for figure in figures])
        found[f"{name}: width"] = np.mean([figure.high - figure.low for figure in figures])
    found["pooled CBPE: error"] = abs(pooled_cbpe(reference, target) - f1)
    found["no change: error"] = abs(report.reference["micro_f1"].value - f1)
    pairs = [(report.estimate.classes[row["name"]]["f1"], row["target"]["f1"]) for row in truth.to_dict()["by_class"]]
    pairs = [(figure, wanted["value"]) for figure, wanted in pairs if wanted["value"] is not None]
    found["each label's F1: error"] = np.nanmean([abs(figure.value - wanted) for figure, wanted in pairs])
    found["each label's F1: held"] = np.mean([figure.low <= wanted <= figure.high for figure, wanted in pairs])
    smallest = (target.probs >= np.quantile(target.probs[labelled.labels == 1], 0.1)).mean()
    guards = {"sets, with the target": dr.Guard.fit(reference, target), "sets, reference only": dr.Guard.fit(reference)}
    sets = {name: guard.apply(target).sets for name, guard in guards.items()} | {"MAPIE": mapie_sets(reference, target)}
    for name, held in sets.items():
        found[f"{name}: short of 90%"] = max(0, 0.9 - held[labelled.labels == 1].mean())
        found[f"{name}: size"] = held.mean() / smallest
    for drift in DRIFTS:
        with patch.object(_sets, "DRIFT", drift):
            figure = report._assessor.estimator.estimate(report.estimate.diagnosis, details=False).headline
        found[f"drift {drift}: held"] = figure.low <= f1 <= figure.high
    return found


if __name__ == "__main__":
    table = defaultdict(lambda: defaultdict(list))
    for path in sorted(Path(sys.argv[1]).glob("*/reference.npz")):
        known = dr.read(path, task="multilabel")
        print(
            path.parent.name,
            {k: v for k, v in dr.audit(known).to_dict()["label_thresholds"].items() if k != "thresholds"},
        )
        for file in sorted(path.parent.glob("targets/*.npz")):
            for name, value in figures_of(known, dr.read(file, task="multilabel")).items():
                table[name][path.parent.name].append(value)
    for name, models in table.items():
        print(
            f"{name:42} {np.mean(np.concatenate(list(models.values()))):.3f}  by model:",
            *(f"{np.mean(own):.3f}" for own in models.values()),
        )
