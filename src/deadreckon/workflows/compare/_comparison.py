"""``compare`` and its result."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base.errors import OptionError, TooFewError
from deadreckon._base.progress import track
from deadreckon._base.results import document
from deadreckon.ensembles import has_members, join
from deadreckon.metrics import METRICS
from deadreckon.outputs import Outputs, task_of
from deadreckon.results.comparison import ComparisonRecord, Ranking
from deadreckon.workflows._result import Result
from deadreckon.workflows.compare._inputs import Models, named, shifted_like
from deadreckon.workflows.compare._rankings import (
    entanglements,
    gains,
    rankings,
    reversals,
)
from deadreckon.workflows.compare._tasks import LEAST_ROWS, measure, unknown

if TYPE_CHECKING:
    from rich.console import RenderableType

AVERAGE = "average"


@dataclass(frozen=True, repr=False)
class Comparison(ComparisonRecord, Result):
    """What ``compare`` found. Print it, ``save`` it as a page, or read ``rankings["accuracy"].entries[0].model``."""

    def to_dict(self) -> dict[str, Any]:
        return document(self)

    def to_html(self) -> str:
        from deadreckon.report.compare import page

        return page(self)

    def _summary(self) -> "RenderableType":
        from deadreckon.report.compare_text import summary

        return summary(self)


def compare(models: Models, *, shifted: Models | None = None, average: bool = False) -> Comparison:
    """Rank models, and each model's uncertainty scores, on every task that their outputs allow.

    Differences carry paired 90% intervals, which hold together within a task. They allow for the draw of rows, taken
    as independent, and not for the luck of a training run (Mucsányi et al. 2024 for the tasks).

    Args:
        models: each model's outputs on the same labelled rows, as a list or a dict by name.
        shifted: the same models' outputs on rows from elsewhere, with or without labels.
        average: also enter the models' mean as an ensemble.

    >>> good, poor = (dr.Outputs(probs=[p] * 50, labels=[1] * 50) for p in (0.9, 0.6))
    >>> dr.compare({"good": good, "poor": poor}).rankings["nll"].entries[0].model
    'good'
    """
    on_familiar = named(models)
    on_shifted = {} if shifted is None else shifted_like(on_familiar, shifted)
    first = next(iter(on_familiar.values()))
    first._require_task("Comparing uncertainty", "classification", "regression")
    if (labelled := len(first._labelled_rows("Comparing models"))) < LEAST_ROWS:
        raise TooFewError(first._about(f"comparing models needs at least {LEAST_ROWS} labelled rows, not {labelled}."))
    if average:
        if AVERAGE in on_familiar:
            raise OptionError(f"A model is named {AVERAGE!r} already. Rename it.")
        for group in filter(None, (on_familiar, on_shifted)):
            group[AVERAGE] = join(list(group.values()))
    measured = {
        name: measure(on_familiar[name], on_shifted.get(name)) for name in track(on_familiar, "Measuring models")
    }
    ranked = rankings(measured)
    ensembles = [name for name in on_familiar if has_members(on_familiar[name])]
    sets = [
        (name, group[name], prefix)
        for name in ensembles
        for prefix, group in (("", on_familiar), ("shifted_", on_shifted))
        if group
    ]
    return Comparison(
        models=tuple(on_familiar),
        rows=len(first),
        labelled_rows=labelled,
        shifted_rows=max(map(len, on_shifted.values()), default=0),
        unknown_rows=sum(int(unknown(rows).sum()) for rows in (first, *list(on_shifted.values())[:1])),
        rankings=ranked,
        reversals=tuple(reversals(measured, METRICS[first.task][0].name)),
        gains=tuple(
            gain for name, outputs, prefix in sets if has_members(outputs) for gain in gains(name, outputs, prefix)
        ),
        entanglements=tuple(found for name in ensembles for found in entanglements(name, on_familiar[name])),
        skipped=_skipped(first, ranked, bool(on_shifted), bool(ensembles)),
        notes=(*_floored(on_familiar, "rows"), *_floored(on_shifted, "shifted rows")),
    )


def _floored(models: Mapping[str, Outputs], kind: str) -> Iterator[str]:
    for name, outputs in models.items():
        if task_of(outputs).has_classes and outputs.logits is None and outputs.labels is not None:
            known = np.flatnonzero(outputs.labels >= 0)
            if zeros := int((outputs.probs[known, outputs.labels[known]] == 0).sum()):
                yield (
                    f"{name} gives the true class a probability of 0 on {zeros:,} of the {kind}. Its log loss is "
                    "capped there and may be far too low. Use the Brier score."
                )


def _skipped(first: Outputs, ranked: Mapping[str, Ranking], shifted: bool, ensembles: bool) -> dict[str, str]:
    classes = task_of(first).has_classes
    needs = {
        "shift": (not shifted, "the same models' outputs on shifted rows (--shifted)"),
        "shifted_quality": (
            shifted and not {"shifted_accuracy", "shifted_mae"} & ranked.keys(),
            f"{LEAST_ROWS} labelled shifted rows or more",
        ),
        "deferral": ("deferral" not in ranked, "std or member_predictions"),
        "novelty": (classes and "novelty" not in ranked, f"{LEAST_ROWS} rows or more of classes that the models lack"),
        "human_agreement": (classes and "human_agreement" not in ranked, "soft_labels whose ambiguity varies"),
        "gains": (not ensembles, "outputs with members, or --average"),
    }
    return {name: need for name, (missing, need) in needs.items() if missing}
