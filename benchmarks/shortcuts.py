"""How often shortcuts are found and invented, and what each repair gains.

python benchmarks/shortcuts.py SHARED [planted|ordinary|heads|slices] [SEED]
"""

import sys
from pathlib import Path

import numpy as np
from _planted import planted
from sklearn.metrics import roc_auc_score

import deadreckon as dr
from deadreckon.shortcuts import FINDERS, error_slice, find_shortcuts, refit
from deadreckon.shortcuts._held_out import excess_errors_p_value

HEADS = ("balanced", "dfr", "generative", "error_gaps", "jdcov", "afr", "jtt")


def worst_and_mean(outputs, groups):
    right = 100.0 * (outputs.predictions == outputs.labels)
    cells = np.unique(np.column_stack([outputs.labels, groups]), axis=0, return_inverse=True)[1].ravel()
    return np.array([(np.bincount(cells, right) / np.bincount(cells)).min(), right.mean()])


def on_planted(shared, seed):
    """Three draws of each case. A finding counts as right if it ranks the rows against the attribute at AUROC 0.8."""
    print("case | draws with a finding | right | worst group: before, found, known | mean: before, found, known")
    results = {}
    for case in (case for at in range(3) for case in planted(shared / "raw", shared / "cases", seed + at)):
        train, reference, test = case.parts.values()
        found = find_shortcuts(reference, train=train)
        figures = [bool(found)]
        if case.usual is not None:
            truth = case.attributes["test"]
            against = (truth != case.usual[test.labels]).any(axis=1)
            known = [case.parts[part].replace(groups=case.attributes[part]) for part in ("reference", "train")]
            unaided = refit(reference, train=train, shortcut=found[0]).apply(test) if found else test
            versions = test, unaided, refit(known[0], train=known[1]).apply(test)
            figures.append(bool(found) and roc_auc_score(against, found[0].score(test)) >= 0.8)
            figures += np.transpose([worst_and_mean(version, truth) for version in versions]).ravel().tolist()
        results.setdefault(case.name, []).append(figures)
    for name, draws in results.items():
        print(name, *np.sum(draws, axis=0)[:2].astype(int), *np.mean(draws, axis=0)[2:].round(), sep=" | ")


def ordinary_models(shared):
    for folder in sorted((shared / "cases").iterdir()):
        reference = dr.read(folder / "reference.npz")
        if reference.task == "classification" and (reference.embeddings is not None or reference.features is not None):
            yield folder, reference


def on_ordinary(shared, seed):
    print("model | findings | of which fresh rows bear out: more errors against it, at p < 0.05")
    for folder, reference in ordinary_models(shared):
        train = dr.read(folder / "train.npz") if (folder / "train.npz").exists() else None
        found, fresh = find_shortcuts(reference, train=train, rng=seed), folder / "targets/iid.npz"
        borne_out = [bears_out(shortcut, dr.read(fresh)) for shortcut in found] if fresh.exists() else "no fresh rows"
        print(folder.name, len(found), borne_out, sep=" | ", flush=True)


def bears_out(shortcut, fresh):
    fresh = fresh.take(fresh.labels >= 0)
    return excess_errors_p_value(shortcut.score(fresh) > 0, fresh.predictions != fresh.labels, fresh.labels) < 0.05


def on_heads(shared, seed):
    results = {}
    for folder in sorted((shared / "tasks/shortcuts").iterdir()):
        truth = np.load(folder / "truth.npz")
        if not truth["test_minority"].any():
            continue
        train, reference, test = (
            dr.read(folder / f"{part}.npz").replace(groups=truth[f"{part}_attribute"])
            for part in ("train", "reference", "test")
        )
        results.setdefault("none", []).append(worst_and_mean(test, test.groups))
        for method in HEADS:
            if method != "error_gaps" or len(reference.classes) == 2:
                repaired = refit(reference, train=train, method=method, rng=seed).apply(test)
                results.setdefault(method, []).append(worst_and_mean(repaired, test.groups))
    for method, rows in results.items():
        print(method, f"{len(rows)} models", "worst group and mean", np.mean(rows, axis=0).round(1), sep=" | ")


def on_slices(shared, seed):
    references = [reference for _, reference in ordinary_models(shared)]
    for method in FINDERS:
        errors = []
        for reference in references:
            found, wrong = error_slice(reference, method=method, rng=seed), reference.predictions != reference.labels
            errors.append((wrong[found.rows].mean(), wrong[found.others].mean()))
        print(method, "error rate inside and elsewhere", np.mean(errors, axis=0).round(3), sep=" | ", flush=True)


if __name__ == "__main__":
    parts = {"planted": on_planted, "ordinary": on_ordinary, "heads": on_heads, "slices": on_slices}
    for part in sys.argv[2:3] or parts:
        parts[part](Path(sys.argv[1]), int(sys.argv[3]) if len(sys.argv) > 3 else 2)
