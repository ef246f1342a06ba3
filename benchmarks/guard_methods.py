"""Each conformal, deferral and group method on real outputs.

python benchmarks/guard_methods.py CASES
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
from _cases import Case, cases
from sklearn.ensemble import HistGradientBoostingRegressor

import deadreckon as dr
from deadreckon.metrics._measure import confidence_odds

C = dr.conformal
Rows = Iterator[tuple[str, dict[str, float]]]


def sets(case: Case) -> Rows:
    reference, target, labels = case.reference, case.target, case.truth.labels
    found = {name: C.Sets(method=name).fit(reference).predict(target) for name in ("lac", "aps", "raps")}
    found["lac per class"] = C.Sets(per="class").fit(reference).predict(target)
    ratios = dr.shift.mlls(reference, target).weights
    weighted = C.Sets().fit(reference, weights=ratios[reference.labels])
    found["weighted by priors"] = weighted.predict(target, weights=np.tile(ratios, (len(target), 1)))
    found["lrqr"] = C.LRQR().fit(reference, target).predict(target)
    found["pac"] = C.LabelShiftPAC().fit(reference, target).predict(target)
    for name, flags in found.items():
        yield (
            f"sets: {name}",
            {"covered": flags[labels >= 0, labels[labels >= 0]].mean(), "share of classes": flags.mean()},
        )


@cache
def sdm_of(reference: dr.Outputs, rescale: bool = False) -> dr.conformal.SDM:
    return C.SDM(rescale=rescale).fit(reference)


def deferral(case: Case) -> Rows:
    reference, target = case.reference, case.target
    if reference.embeddings is None:
        return
    bound = C.control_risk(-confidence_odds(reference), reference.predictions != reference.labels, max_risk=0.05)
    sdm, rescaled = (sdm_of(reference, rescale).predict(target) for rescale in (False, True))
    for name, accepted, said in (
        ("ltt", bound.accepts(-confidence_odds(target)), target.predictions),
        ("sdm", sdm.accepted, sdm.predictions),
        ("sdm, rescaled", rescaled.accepted, rescaled.predictions),
        ("centroid", C.SoftmaxCentroid().fit(reference).accepts(target), target.predictions),
    ):
        broken = (accepted & (said != case.truth.labels)).sum() > 0.06 * accepted.sum()
        yield f"deferral: {name}", {"accepted": accepted.mean(), "risk over 6%": broken}


def calibration(case: Case) -> Rows:
    for method in (dr.calibration.Temperature, dr.calibration.HCalibration) if case.kind == "none" else ():
        probs, labels = method().fit(case.reference).predict(case.target), case.truth.labels
        ece = dr.metrics.ece(probs.max(axis=1), probs.argmax(axis=1) == labels)
        yield f"calibration: {method.__name__}", {"ece": ece, "nll": dr.metrics.nll(labels, probs)}


def groups(case: Case) -> Rows:
    if case.kind != "none" or case.reference.groups is None:
        return
    names, counts = np.unique(case.reference.groups, return_counts=True)
    reference, truth = (
        side.take(np.isin(side.groups, names[counts.argsort()[-2:]])) for side in (case.reference, case.truth)
    )
    found = {
        name: dr.groups.EqualisedOdds(equalise=name).fit(reference).chances(truth) for name in ("odds", "opportunity")
    }
    draws = np.random.default_rng(0).random(len(truth))
    for name, chances in {"as given": truth.predictions.astype(float), **found}.items():
        rates = [[chances[(truth.groups == g) & (truth.labels == y)].mean() for g in set(truth.groups)] for y in (1, 0)]
        figures = dict(zip(("TPR gap", "FPR gap"), np.ptp(rates, axis=1), strict=True))
        figures |= {"accuracy": 1 - np.abs(chances - truth.labels).mean()}
        figures |= {"1000 CCdCov": 1000 * dr.groups.ccdcov(1.0 * (draws < chances), truth.groups)}
        yield f"{case.data_set}, two largest groups: {name}", figures
    for part in dr.groups.worst_slices(case.reference)[:1]:
        yield (
            f"{case.data_set}: {' and '.join(part.conditions)}",
            {"error": part.error.value, "elsewhere": part.elsewhere},
        )


def regression(case: Case) -> Rows:
    reference, truth = case.reference, case.truth
    found = {name: C.Intervals(method=name).fit(reference).predict(truth) for name in ("plain", "normalised")}
    fitting, rest = reference.take(slice(0, None, 2)), reference.take(slice(1, None, 2))
    trees = [HistGradientBoostingRegressor(loss="quantile", quantile=q, max_depth=2) for q in (0.05, 0.95)]
    trees = [tree.fit(fitting.features, fitting.labels - fitting.predictions) for tree in trees]

    def banded(rows: dr.Outputs) -> dr.Outputs:
        return rows.replace(quantiles=np.column_stack([rows.predictions + t.predict(rows.features) for t in trees]))

    found["cqr"] = C.Intervals(method="cqr").fit(banded(rest)).predict(banded(truth))
    errors, usual = np.abs(truth.labels - truth.predictions), np.abs(reference.labels - reference.predictions)
    for name, ends in found.items():
        covered = ((ends[:, 0] <= truth.labels) & (truth.labels <= ends[:, 1])).mean()
        yield (
            f"intervals: {name}",
            {"covered": covered, "width": np.ptp(ends, axis=1).mean() / 2 / np.quantile(errors, 0.9)},
        )
    after = C.probabilistic_calibration_error(C.QuantileRecalibration().fit(reference).cdf(truth))
    yield "quantile recalibration", {"PCE before": C.probabilistic_calibration_error(truth), "after": after}
    weights = C.ReTaSA().fit(reference, case.target).weights(reference.labels)
    guesses = {"unweighted": usual.mean(), "ReTaSA": np.average(usual, weights=weights)}
    yield "relative error of the MAE", {name: abs(guess / errors.mean() - 1) for name, guess in guesses.items()}


def main(root: Path) -> None:
    warnings.simplefilter("ignore", UserWarning)
    table = defaultdict(list)
    tasks: dict[str, tuple[Callable[[Case], Rows], ...]] = {
        "classification": (sets, deferral, calibration, groups),
        "regression": (regression,),
    }
    for task, measures in tasks.items():
        for case in cases(root, task):
            for name, figures in (row for measure in measures for row in measure(case)):
                table[name, case.kind if case.kind in ("none", "label") else "other"].append(figures)
    for (name, kind), rows in sorted(table.items()):
        means = ", ".join(f"{key} {np.mean([row[key] for row in rows]):.3f}" for key in rows[0])
        print(f"{name:36} {kind:6}{len(rows):3}  {means}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
