"""Choose the default estimate's rules with each data set left out, and score them on that one.

Each folder of cases counts equally. With --cache, the estimators run once, and the choices then take seconds.

python benchmarks/estimation_choices.py CASES GENERATED [--cache FILE]
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from _cases import cases

from deadreckon.assessment import Assessor, Objective
from deadreckon.estimation._consulted import EstimatorResults, FittedEstimators
from deadreckon.estimation._settings import SETTINGS
from deadreckon.shift import _diagnosis, diagnosis_of

RIVALS = ("doc", "atc", "soft_transport", "prior_corrected", "agreement")
WIDEST = 0.178
"""The mean width on the first folder, beyond which a range is too vague to be chosen."""


def records(folder: Path) -> Iterator[dict[str, Any]]:
    """Each target's estimate with no limit on the novel share, and its votes as a covariate shift."""
    model = None
    for case in cases(folder):
        if case.model != model:
            model, assessor = case.model, Assessor(case.reference, Objective(("accuracy",)), train=case.train)
            fitted = FittedEstimators(assessor.baseline)
        with mock.patch.object(_diagnosis, "MOST_NOVEL", np.inf):
            diagnosis = diagnosis_of(assessor.baseline.observe(case.target))
        estimate, evidence = assessor.estimator.estimate(diagnosis, details=False), diagnosis._evidence
        results = EstimatorResults(fitted, diagnosis)
        results.values |= estimate.methods
        shifted = diagnosis.kind not in ("none", "label")
        yield {
            "folder": folder.name,
            "data_set": case.data_set,
            "name": f"{model}/{case.name}",
            "kind": case.kind,
            "truth": float(np.mean(case.truth.predictions == case.truth.labels)),
            "diagnosis": diagnosis.kind,
            "novel_share": diagnosis.novel_share.value if diagnosis.novel_share else 0.0,
            "remainder": diagnosis.tests["remainder"].effect if "remainder" in diagnosis.tests else 1.0,
            "rows": 1 / (1 / len(evidence.baseline.reference) + 1 / len(evidence.target)),
            **vars(estimate["accuracy"]),
            **results.ask(*((*SETTINGS.voters, *RIVALS) if shifted else ("atc",))),
        }


def left_out(table: pd.DataFrame, losses: np.ndarray) -> np.ndarray:
    """For each target, the candidate that loses least on the other data sets. ``losses`` is (candidates, targets)."""
    weighted, picks = losses / table.groupby("folder").folder.transform("size").to_numpy(), np.zeros(len(table), int)
    for name in table.data_set.unique():
        out = (table.data_set == name).to_numpy()
        picks[out] = weighted[:, ~out].sum(axis=1).argmin()
    return picks


def voting(table: pd.DataFrame, most_novel: float) -> np.ndarray:
    too_many = (table.diagnosis == "novel") & (table.novel_share >= most_novel)
    return (table.diagnosis.isin(["covariate", "mixed"]) | too_many).to_numpy()


def values(table: pd.DataFrame, voters: Sequence[str], most_novel: float) -> np.ndarray:
    votes = table[list(voters)]
    trimmed = (votes.sum(axis=1) - votes.max(axis=1) - votes.min(axis=1)) / (votes.count(axis=1) - 2)
    combined = trimmed.where(votes.count(axis=1) > 2, votes.mean(axis=1))
    return np.where(voting(table, most_novel), combined, table.value)


def ends(table: pd.DataFrame, value: np.ndarray, rules: Sequence[tuple[Sequence[float], float]]) -> np.ndarray:
    """(2, rules, targets) as ``method_error`` gives, with normal sampling noise."""
    votes, severity = table[list(SETTINGS.voters)], np.minimum(1, table.remainder)
    spread = votes.sub(votes.median(axis=1), axis=0).clip(-0.25, 0.25).std(axis=1, ddof=0) * np.minimum(1, 4 * severity)
    reach = np.dot([per_term for per_term, _ in rules], [severity, spread])
    lean, noise = np.array([[lean] for _, lean in rules]), 1.645 * np.sqrt(value * (1 - value) / table.rows.to_numpy())
    own = np.clip([value - np.hypot(noise, reach * (1 + lean)), value + np.hypot(noise, reach * (1 - lean))], 0, 1)
    return np.where(voting(table, _diagnosis.MOST_NOVEL), own, np.array([table.low, table.high])[:, None])


def show(title: str, table: pd.DataFrame, **figures: Any) -> None:
    means = (100 * pd.DataFrame(figures).groupby(table.folder.to_numpy()).mean()).round(2)
    print(f"{title:48}", means.to_dict("index"))


def main(table: pd.DataFrame) -> None:
    truth, every = table.truth.to_numpy(), np.arange(len(table))
    voters, limit = SETTINGS.voters, _diagnosis.MOST_NOVEL
    fewer = [tuple(name for name in voters if name != dropped) for dropped in voters]
    rules = list(product([voters, *fewer, *((*voters, name) for name in RIVALS)], (0.2, 0.25, limit, 0.4, 0.5, 1)))
    guesses = np.array([values(table, *rule) for rule in rules])
    for (names, most), guess in zip(rules, guesses, strict=True):
        if names == voters or most == limit:
            change = f"{' '.join(set(names) ^ set(voters)) or 'shipped voters'}, novel share under {most:.2f}"
            show(
                {-1: "Without ", 0: "", 1: "With "}[len(names) - len(voters)] + change, table, error=abs(guess - truth)
            )
    value = guesses[left_out(table, abs(guesses - truth)), every]
    show("Plain ATC", table, error=abs(table.atc - truth))
    show("Chosen on the other data sets", table, error=abs(value - truth))
    print((100 * abs(value - table.truth)).groupby([table.folder, table.kind]).mean().unstack().round(1))

    shipped = SETTINGS.error_per_term, SETTINGS.lean
    grid = [
        shipped,
        *product(product((0, 0.02, 0.04, 0.06), np.arange(0, 1.7, 0.2)), (0, 0.2, 0.4)),
    ]
    low, high = ends(table, value, grid)
    beyond = np.maximum(0, np.maximum(low - truth, truth - high))
    vague = (high - low)[:, table.folder == table.folder[0]].mean(axis=1, keepdims=True) > WIDEST
    picks = left_out(table, high - low + 20 * beyond + vague)  # Winkler's score of a 90% interval.
    for title, chosen in (("Range as shipped", 0), ("Range chosen on the other data sets", picks)):
        show(title, table, held=beyond[chosen, every] == 0, width=(high - low)[chosen, every])
    print("The commonest choice:", grid[np.bincount(picks).argmax()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    cached = arguments.cache is not None and arguments.cache.exists()
    rows = json.loads(arguments.cache.read_text()) if cached else [r for f in arguments.folders for r in records(f)]
    if arguments.cache is not None:
        arguments.cache.write_text(json.dumps(rows))
    main(pd.DataFrame(rows))
