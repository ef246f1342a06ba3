"""What label-free adaptation gains on a data set that had no say in its thresholds.

python benchmarks/adapt_choices.py CASES

For each data set in turn, the others pick the thresholds that lose least, over real and made-up shifted targets, among
those that keep most of the best gain on the real ones.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
from _cases import cases
from adapt_outputs import gain, made_up

from deadreckon.adaptation import PrototypeRefinement
from deadreckon.assessment import Assessor, Objective
from deadreckon.workflows.adapt import _label_free as rules

KEPT = 0.85
GRID = list(itertools.product((0, 0.5, 1), (0, 0.01, 0.02, 0.04), (0.25, 0.3, 0.35, 0.4, 0.5, 1), (0, 0.1, 0.2, 0.3)))
SHIPPED = rules.MILD, rules.MIN_AGREEMENT_GAIN, rules.UNEVEN, rules.SCARCE


def gains(case, truth):
    """Points gained under each setting of the grid."""
    assessor = Assessor(case.reference, Objective.of(case.reference), train=case.train)
    assessment = assessor.assess(truth.replace(labels=None), details=False)
    diagnosis = assessment.diagnosis
    evidence, fewest = diagnosis._evidence, max(rules.FEWEST_ROWS, rules.ROWS_PER_CLASS * len(truth.classes))
    if diagnosis.kind not in ("covariate", "mixed") or len(truth) < fewest:
        choice = rules.choose(assessment)
        return [gain(choice.adapter.apply(truth), truth) if choice.adapter else 0] * len(GRID)
    change, rehearsed = rules.stakes(
        diagnosis,
        assessment.estimate.headline.value,
    )
    adapter = PrototypeRefinement().fit(evidence.baseline.near, evidence.near)
    signs, effect = rules.signs(evidence, adapter), diagnosis.tests["remainder"].effect
    points = gain(adapter.apply(truth), truth) * (change < min(rehearsed, 0))
    return [
        points * (effect >= mild and signs.agreement_gain >= tidier and signs.uneven < far and signs.scarce >= few)
        for mild, tidier, far, few in GRID
    ]


def main():
    rows = []
    for case in cases(Path(sys.argv[1])):
        draws = [*made_up(case, seed=1).items(), *made_up(case, seed=2).items()]
        rows += [(case.data_set, name, gains(case, truth)) for name, truth in draws and [("real", case.truth), *draws]]
    sets, names, table = map(np.array, zip(*rows, strict=True))
    left_out = np.zeros(len(table))
    for name in np.unique(sets):
        others = sets != name
        won, lost = table[others & (names == "real")].mean(axis=0), -np.minimum(table[others], 0).mean(axis=0)
        best = np.where(won >= KEPT * won.max(), lost, np.inf).argmin()
        left_out[~others] = table[~others, best]
        print(f"without {name}: mild, tidier, uneven, scarce = {GRID[best]}")
    shipped, any_shares = (table[:, GRID.index(setting)] for setting in (SHIPPED, (*SHIPPED[:2], 1, 0)))
    for rule, points in {"left out": left_out, "shipped": shipped, "any shares": any_shares}.items():
        for name in dict.fromkeys(names):
            some = points[names == name]
            print(f"{rule:<12}{name:<20}{some.mean():+6.1f} {(some < -2).sum():>3}/{len(some)} {some.min():+6.1f}")


if __name__ == "__main__":
    main()
