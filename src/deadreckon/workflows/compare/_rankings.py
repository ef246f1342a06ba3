"""From each model's figures to rankings, reversals and what an ensemble gains."""

import math
from collections.abc import Iterator
from itertools import permutations

from deadreckon._base.results import Interval
from deadreckon.ensembles import Average, Split, decompose, members_of
from deadreckon.outputs import Outputs, task_of
from deadreckon.results.comparison import Entanglement, Entry, Gain, Ranking, Reversal
from deadreckon.workflows.compare._paired import Figure, difference, rank_correlation
from deadreckon.workflows.compare._tasks import TASKS, Measured, quality


def lead(task: str, a: Figure, b: Figure, comparisons: int) -> Interval:
    """By how much a is better than b."""
    return difference(a, b, comparisons) if TASKS[task].higher_is_better else difference(b, a, comparisons)


def _badness(task: str, figure: Figure) -> float:
    return -figure.interval.value if TASKS[task].higher_is_better else figure.interval.value


def rankings(measured: dict[str, Measured]) -> dict[str, Ranking]:
    """The leader is chosen on these rows, so the intervals allow for every pair that might have been compared."""
    ranked = {}
    for task, about in TASKS.items():
        rows = [(model, score, f) for model, own in measured.items() for (t, score), f in own.items() if t == task]
        rows.sort(key=lambda row: _badness(task, row[2]))
        pairs = math.comb(len(rows), 2)
        entries = tuple(
            Entry(model, score, figure.interval, lead(task, rows[0][2], figure, pairs) if at else None)
            for at, (model, score, figure) in enumerate(rows)
        )
        if entries:
            ranked[task] = Ranking(about.title, about.meaning, about.higher_is_better, entries)
    return ranked


def reversals(measured: dict[str, Measured], task: str) -> Iterator[Reversal]:
    def wins(name: str, a: str, b: str) -> bool:
        return lead(name, measured[a][name, None], measured[b][name, None], math.comb(len(measured), 2)).low > 0

    if all((f"shifted_{task}", None) in own for own in measured.values()):
        pairs = permutations(measured, 2)
        yield from (Reversal(a, b) for a, b in pairs if wins(task, a, b) and wins(f"shifted_{task}", b, a))


def gains(model: str, outputs: Outputs, prefix: str = "") -> Iterator[Gain]:
    field = "logits" if task_of(outputs).has_classes else "_predictions"
    alone = [
        quality(outputs._evolve(**{"_probs": None, "_predictions": None, field: values}))
        for values in members_of(outputs, "The gain")
    ]
    for task, figure in quality(Average().apply(outputs)).items():
        best = min(range(len(alone)), key=lambda at: _badness(task, alone[at][task]))
        rival = alone[best][task]
        gain = lead(task, figure, rival, len(alone))
        yield Gain(model, prefix + task, len(alone), best, rival.interval.value, figure.interval.value, gain)


def entanglements(model: str, outputs: Outputs) -> Iterator[Entanglement]:
    splits: tuple[Split, ...] = (
        ("information", "bregman", "variance") if task_of(outputs).has_classes else ("variance",)
    )
    for split in splits:
        parts = decompose(outputs, method=split)
        # Members that are the same leave only rounding error, whose ranks mean nothing.
        differ = parts.epistemic.max() > 1e-10 * parts.total.max()
        figure = rank_correlation(parts.aleatoric, parts.epistemic) if differ else None
        yield Entanglement(model, split, figure.interval if figure else None)
