"""The guard on real shifts, against the reference's own thresholds; and its one tuned constant, left out by data set.

python benchmarks/guard_cases.py CASES
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from _cases import Case, cases

import deadreckon as dr
from deadreckon.assessment import Assessor, Objective
from deadreckon.workflows import labelling
from deadreckon.workflows.guard import _fit_classifier
from deadreckon.workflows.guard._guard import stored_for
from deadreckon.workflows.guard._setting import Setting

CAUTIONS = (0.0, 0.25, 0.5, 0.75, 1.0)
COLUMNS = ("missed", "size", "gain", "accepted", "risk over 6%", "novel AUROC")


def figures(case: Case, setting: Setting) -> list[float]:
    decisions, labels = dr.Guard(stored_for(setting)).apply(case.target), case.truth.labels
    known = labels >= 0
    probs, sets, true = decisions.probs[known], decisions.sets[known], (np.arange(known.sum()), labels[known])
    smallest = max(1, (probs >= np.quantile(probs[true], 0.1)).sum(axis=1).mean())
    right = decisions.predictions == labels
    return [
        100 * max(0, 0.9 - sets[true].mean()),
        sets.sum(axis=1).mean() / smallest,
        100 * (right.mean() - (case.target.predictions == labels).mean()),
        decisions.accepted.mean(),
        (~right & decisions.accepted).sum() > 0.06 * decisions.accepted.sum(),
        dr.metrics.auroc(~known, decisions.novelty) if case.kind == "novel" else np.nan,
    ]


def main(root: Path) -> None:
    table, tuning, shipped, baselines = defaultdict(list), [], _fit_classifier.CAUTION, {}
    for case in cases(root):
        if case.model not in baselines:
            baselines = {case.model: Assessor(case.reference, Objective.of(case.reference), train=case.train)}
        assessor = baselines[case.model]
        assessment = assessor.assess(case.target, details=False)
        evidence, goal = assessment.diagnosis._evidence, assessor.objective
        told = Setting(evidence, goal, assessment, 0.9, 0.05)
        settings = {"reference alone": Setting(evidence, goal, None, 0.9, 0.05), "with the target": told}
        if len(case.target) >= 500:
            plan = labelling.plan(assessor, assessment, case.target, 100, 0)
            sampled = assessor.assess(case.target, plan.complete(case.truth.labels[plan.rows]), details=False)
            settings["with 100 labels"] = Setting(evidence, goal, sampled, 0.9, 0.05)
        for name, setting in settings.items():
            row = figures(case, setting)
            for kind in ("all", case.kind):
                table[kind, name].append(row)
        tried = []
        for _fit_classifier.CAUTION in CAUTIONS:
            tried.append(figures(case, told)[:2])
        _fit_classifier.CAUTION = shipped
        tuning.append((case.data_set, tried))
    print(f"{'':32}targets", *(f"{column:>13}" for column in COLUMNS))
    for (kind, name), rows in sorted(table.items()):
        print(f"{kind:12}{name:20}{len(rows):7}", *(f"{value:13.3f}" for value in np.mean(rows, axis=0)))
    names, results = np.array([name for name, _ in tuning]), np.array([tried for _, tried in tuning])
    held = []
    for name in np.unique(names):
        missed, size = results[names != name].mean(axis=0).T
        best = np.argmin(np.where(size <= 1.15, missed, np.inf))
        held += list(results[names == name, best])
        print(f"without {name}: caution {CAUTIONS[best]}")
    print("with the caution chosen on the other data sets: missed {:.2f}, size {:.2f}".format(*np.mean(held, axis=0)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
