"""Does a model's own stress test improve the audit of its natural shifts?

python benchmarks/rehearsal.py DATA
"""

import sys
import warnings
from itertools import chain
from pathlib import Path

import numpy as np
from _sources import Source, _keel, _texts
from generate_cases import Trained, take, uneven

import deadreckon as dr


def figures(source: Source) -> list[list[float]]:
    rng = np.random.default_rng(0)
    order = rng.permutation(len(source.home[1]))
    trained = Trained(source, "network", take(source.home, order[: len(order) // 2][:2500]))
    inputs, labels = take(source.home, order[len(order) // 2 :][:700])

    def model(rows: np.ndarray) -> dr.Outputs:
        return dr.Outputs(**trained.fields(rows, np.zeros(len(rows), int)) | {"labels": None})

    stress = dr.stress(model, inputs, labels=labels, perturbations=source.changes, strengths=[5])
    reference, found = model(inputs).replace(labels=labels), []
    for part in source.away.values():
        for rows, truth in (take(part, rng.permutation(len(part[1]))[:500]), uneven(part, 1, rng)):
            target = model(rows)
            accuracy = np.mean(target.predictions == truth)
            try:
                both = [dr.audit(reference, target, rehearsal=given).headline for given in (stress, None)]
            except dr.InputError:  # Too few of its perturbations were diagnosed as changed inputs.
                return []
            found.append([[abs(x.value - accuracy), x.low <= accuracy <= x.high, x.high - x.low] for x in both])
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = []
    for source in chain(_texts(Path(sys.argv[1], "raw")), _keel()):
        rows += figures(source)
        if rows:
            means = (100 * np.mean(rows, axis=0)).round(1)
            print(f"{len(rows)} targets. Error, held, width with a rehearsal: {means[0]}, and without: {means[1]}")
