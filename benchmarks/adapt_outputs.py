"""Points of accuracy that adapting saved outputs gains, by kind of shift.

python benchmarks/adapt_outputs.py CASES {label-free,stress,labels,teaching} [--rows]

label-free: the default beside each method used blindly. stress: the default on shifted targets whose classes are
made uneven, or whose rows are few. labels: each method with 50 labels, judged on the other rows.
teaching: the default with 30 labels, by how the rows are chosen.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from _cases import cases

import deadreckon as dr
from deadreckon import adaptation

SHIFTED = ("covariate", "mixed")


def gain(adapted, truth, rows=slice(None)):
    return 100 * np.mean(
        (adapted.predictions == adapted.labels)[rows] * 1.0 - (truth.predictions == truth.labels)[rows]
    )


def label_free(case):
    result = dr.adapt(case.reference, case.target, train=case.train)
    yield "auto", gain(result.adapter.apply(case.truth), case.truth), result
    for method in (adaptation.PriorCorrection, adaptation.PrototypeRefinement, adaptation.AdaNPC):
        if case.target.embeddings is not None:
            yield method.__name__, gain(method().fit(case.reference, case.target).apply(case.truth), case.truth), None


def made_up(case, seed):
    """Harder targets, cut from a shifted one."""
    if case.kind not in SHIFTED or case.target.embeddings is None:
        return {}
    rng, labels = np.random.default_rng([seed, *f"{case.model}{case.name}".encode()]), case.truth.labels
    subsets = {"150 rows": rng.permutation(len(labels))[:150]}
    for name, evenness in (("uneven classes", 1.0), ("very uneven classes", 0.3)):
        shares = rng.dirichlet(np.full(len(case.truth.classes), evenness))
        subsets[name] = rng.random(len(labels)) < np.append(shares, shares.mean())[labels] / shares.max()
    return {name: case.truth.take(rows) for name, rows in subsets.items()}


def stress(case):
    for name, truth in made_up(case, seed=0).items():
        result = dr.adapt(case.reference, truth.replace(labels=None), train=case.train)
        yield name, gain(result.adapter.apply(truth), truth), result


def with_labels(case):
    if case.kind == "label" or case.target.embeddings is None:
        return
    plan = dr.audit(case.reference, case.target, train=case.train).plan_labels(budget=50)
    sample, rest = plan.complete(case.truth.labels[plan.rows]), np.setdiff1d(np.arange(len(case.truth)), plan.rows)
    result = dr.adapt(case.reference, case.target, train=case.train, sample=sample)
    yield "auto", gain(result.adapter.apply(case.truth), case.truth, rest), result
    methods = [adaptation.ProjectAndProbe, adaptation.NaiveBayes, adaptation.Concatenated]
    for method in methods + [adaptation.TEEN] * bool((sample.outputs.labels == -1).any()):
        adapted = method().fit(case.reference, sample.outputs).apply(case.truth)
        yield method.__name__, gain(adapted, case.truth, rest), None


def teaching(case):
    if case.kind not in SHIFTED or case.target.embeddings is None or len(case.target) < 300:
        return
    plans = {name: dr.plan_teaching(case.reference, case.target, method=name) for name in ("centres", "lada")}
    plans["random"] = dr.audit(case.reference, case.target, train=case.train).plan_labels(budget=30)
    rest = np.setdiff1d(np.arange(len(case.truth)), np.concatenate([plan.rows for plan in plans.values()]))
    for name, plan in plans.items():
        sample = plan.complete(case.truth.labels[plan.rows])
        result = dr.adapt(case.reference, case.target, train=case.train, sample=sample)
        yield name, (points := gain(result.adapter.apply(case.truth), case.truth, rest)), result
        if result.gain is not None:
            yield "its interval holds, %", 100 * (result.gain.low <= points / 100 <= result.gain.high), None


def main():
    parts = {"label-free": label_free, "stress": stress, "labels": with_labels, "teaching": teaching}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--rows", action="store_true")
    arguments = parser.parse_args()
    gains = defaultdict(lambda: defaultdict(list))
    for case in cases(arguments.cases):
        for name, points, result in parts[arguments.part](case):
            name += "" if case.target.embeddings is not None else ", no embeddings"
            gains[name]["shifted" if case.kind in SHIFTED else case.kind].append(points)
            if arguments.rows and result is not None:
                print(f"{case.model}/{case.name} {name} {result.method} {points:+.1f}", *result.reasons[1:], flush=True)
    kinds = ("none", "label", "novel", "shifted")
    print(f"{'':<24}", *(f"{kind:>8}" for kind in (*kinds, "lose >2", "worst")))
    for name, by_kind in gains.items():
        every = np.concatenate(list(by_kind.values()))
        means = (f"{np.mean(by_kind[kind]):+8.1f}" if kind in by_kind else " " * 8 for kind in kinds)
        print(f"{name:<24}", *means, f"{(every < -2).sum():>4}/{len(every):<3}", f"{every.min():+8.1f}")


if __name__ == "__main__":
    main()
