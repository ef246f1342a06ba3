"""Do the default's choices survive on a data set that they were not made on?

Under covariate shift the default takes the median of a chosen set of estimators, and its range has chosen
constants. This makes both choices again with each data set left out, and scores them on that one.

python benchmarks/estimation_choices.py CASES
"""

import sys
from itertools import combinations, product
from pathlib import Path

import numpy as np
from _cases import cases

import deadreckon as dr
from deadreckon.estimation._method_error import ERROR_PER_TERM, LEAN, error_terms

CANDIDATES = ("doc", "atc", "cot", "cott", "cbpe", "mano", "soft_transport", "familiarity", "clusters", "neighbours")


def main(root: Path) -> None:
    names, truths, values, votes, terms, others = [], [], [], [], [], []
    for case in cases(root):
        estimate, truth = dr.estimation.estimate(case.reference, case.target, train=case.train), case.truth
        accuracy, value = np.mean(truth.predictions == truth.labels), estimate["accuracy"].value
        if estimate.diagnosis.kind not in ("covariate", "mixed"):
            others.append(abs(value - accuracy))
            continue
        change = value - np.mean(case.reference.predictions == case.reference.labels)
        terms.append(
            error_terms(estimate.diagnosis, {name: estimate.methods[name] for name in estimate.weights}, change)
        )
        votes.append([estimate.methods.get(name, np.nan) for name in CANDIDATES])
        names.append(case.data_set)
        truths.append(accuracy)
        values.append(value)
    left_out, misses = [np.array(names) == name for name in sorted(set(names))], np.subtract(truths, values)

    sets = [list(chosen) for size in (3, 4, 5, 6) for chosen in combinations(range(len(CANDIDATES)), size)]
    errors = np.abs([np.nanmedian(np.array(votes)[:, chosen], axis=1) - truths for chosen in sets])
    held_out = np.concatenate([errors[errors[:, ~out].mean(axis=1).argmin(), out] for out in left_out])
    for title, found in (("as shipped", np.abs(misses)), ("chosen on the other data sets", held_out)):
        print(f"Voters {title}: {100 * found.mean():.1f} points there, {100 * np.mean([*found, *others]):.1f} overall")

    grid = [
        (*ERROR_PER_TERM, LEAN),
        *product((0, 0.02, 0.04, 0.06), np.arange(0, 1.6, 0.3), (0, 0.1, 0.2, 0.3), (0, 0.2, 0.4)),
    ]
    reach, lean = np.array(grid)[:, :3] @ np.transpose(terms), np.array(grid)[:, 3:]
    beyond = np.maximum(0, np.maximum(misses - reach * (1 - lean), -misses - reach * (1 + lean)))
    scores = 2 * reach + 20 * beyond  # Winkler's score of a 90% interval.
    picks = [(1 + scores[1:, ~out].mean(axis=1).argmin(), out) for out in left_out]
    for title, chosen in (("as shipped", [(0, slice(None))]), ("chosen on the other data sets", picks)):
        held, width = (np.concatenate([table[pick] for pick in chosen]).mean() for table in (beyond == 0, 200 * reach))
        print(f"Doubt {title}: alone it holds {held:.0%} of {len(names)} truths, at a width of {width:.1f} points")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
