"""How will the model fail?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import OptionError, TooFewError, listing
from deadreckon._base.results import FORMAT_VERSION, plain
from deadreckon._numerics.arrays import Seed
from deadreckon.assessment import Objective, ObjectiveOptions
from deadreckon.io import PathLike
from deadreckon.models import Model, model_on
from deadreckon.outputs import canonical_order
from deadreckon.paired import StressFindings
from deadreckon.perturbations import STRENGTHS, Perturbation, for_images, for_table, for_texts
from deadreckon.workflows._result import Result
from deadreckon.workflows.stress._rehearse import Rehearser
from deadreckon.workflows.stress._runs import CLASS_MIX, Run, Runner

if TYPE_CHECKING:
    from rich.console import RenderableType

FEWEST_ROWS = 20
REFERENCE_ROWS = 1500
"""Further rows that are run unchanged, as the reference of the rehearsed audits."""


@dataclass(frozen=True, repr=False, eq=False)
class Stress(Result, StressFindings):
    """What ``stress`` found. Print it, show it in a notebook, or ``save`` it."""

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **plain(self)}

    def to_html(self) -> str:
        from deadreckon.report.stress import page

        return page(self)

    def __repr__(self) -> str:
        return f"<Stress: {len(self.breaking_points)} perturbations do harm, on {self.rows:,} rows>"

    def _summary(self) -> "RenderableType":
        from deadreckon.report.stress import summary

        return summary(self)


def stress(
    model: Any,
    data: Any,
    *,
    labels: Any = None,
    perturbations: Sequence[str | Perturbation] | None = None,
    strengths: Sequence[int] = STRENGTHS,
    variants: PathLike | None = None,
    rows: int = 500,
    show_rows: bool = False,
    rng: Seed = 0,
    **options: Any,
) -> Stress:
    """Apply graded changes to labelled rows that the model was not trained on, and measure what each one costs.

    A change may alter a row's true label, so the result is the model's sensitivity, and no forecast of a real shift.

    Args:
        model, data, labels: as for ``collect``. The model may also be a function from texts or a table to ``Outputs``.
        perturbations: names such as ``"typos"`` or ``"missing:age"``, or your own. By default, all that suit the
            inputs, or with ``variants`` none.
        strengths: from 1 to 5. Strength 0, the unchanged rows, is always reported.
        variants: a folder of changed copies of the data that were made elsewhere, named like ``fog-1`` and ``fog-2``.
        rows: how many random rows to change.
        show_rows: put the examples' texts or pictures on the page.
        options: the objective as for ``audit``, where ``tolerance`` is the loss that counts as worse, by default one
            point of accuracy; and ``column``, ``head``, ``classes``, ``output``, ``batch_size``, ``device`` and
            ``trust_remote_code`` as for ``collect``.

    >>> from sklearn.linear_model import LogisticRegression
    >>> x = np.random.default_rng(0).normal(size=(400, 2))
    >>> found = dr.stress(LogisticRegression().fit(x, x[:, 0] > 0), x, labels=x[:, 0] > 0, perturbations=["stuck"])
    >>> [result.perturbation for result in found.breaking_points]
    ['stuck:0']
    """
    if rows < FEWEST_ROWS:
        raise OptionError(f"rows must be at least {FEWEST_ROWS}, not {rows}.")
    if not strengths or not set(strengths) <= {0, *STRENGTHS}:
        raise OptionError(f"Strengths run from 0 to {STRENGTHS[-1]}, not {listing(strengths) or 'none'}.")
    goal: Any = {name: options.pop(name) for name in ObjectiveOptions.__annotations__ if name in options}
    generator = np.random.default_rng(rng)
    progress.step("Running the model on the unchanged rows")
    bound = model_on(model, data, most=rows + REFERENCE_ROWS, labels=labels, rng=generator, **options)
    outputs = bound.outputs
    outputs._require_prediction()
    if len(outputs._labelled_rows("A stress test")) < FEWEST_ROWS:
        raise TooFewError(f"A stress test needs {FEWEST_ROWS} labelled rows, and there are {outputs.labelled.sum()}.")
    objective = Objective.of(outputs, **goal)
    order = generator.permutation(canonical_order(outputs, by_labels=True))
    order = order[outputs.labelled[order]]
    chosen = _chosen(bound, () if perturbations is None and variants is not None else perturbations)
    runner = Runner(bound, order[:rows], objective, show_rows, int(generator.integers(2**32)))
    rehearser = Rehearser(runner, order)
    results = []
    for ladder in _ladders(runner, chosen, sorted(set(strengths) - {0}), variants):
        results += rehearser.results_of(ladder)
    if not results and not runner.errors:
        raise OptionError("There is nothing to run. Name some perturbations, or give a folder of variants.")
    headline = objective.metric(objective.metrics[0], runner.clean)
    return Stress(
        task=outputs.task,
        inputs=bound.kind,
        rows=len(runner.clean),
        metric=headline.name,
        clean=headline.measure(runner.clean),
        results=tuple(results),
        errors=runner.errors,
        rehearsal=rehearser.rehearsal(),
    )


def _ladders(
    runner: Runner, chosen: Sequence[Perturbation | str], strengths: Sequence[int], variants: PathLike | None
) -> Iterator[list[Run]]:
    """One perturbation's runs at a time, so that memory does not grow with their number."""
    if variants is not None:
        yield from runner.variants(variants)
    for perturbation in progress.track(chosen, "Changing the rows"):
        if isinstance(perturbation, str):
            yield from runner.class_mixes(strengths)
        else:
            yield runner.perturbed(perturbation, strengths)


def _chosen(model: Model, wanted: Sequence[str | Perturbation] | None) -> list[Perturbation | str]:
    suiting = {
        "image": for_images,
        "text": for_texts,
        "table": lambda: for_table(model.inputs(np.arange(len(model.outputs)))),
    }
    offered: dict[str, Perturbation | str] = {change.name: change for change in suiting[model.kind]()}
    offered[CLASS_MIX] = CLASS_MIX
    if wanted is None:
        return list(offered.values())
    chosen: dict[str, Perturbation | str] = {}
    for item in [wanted] if isinstance(wanted, str) else wanted:
        if isinstance(item, Perturbation):
            chosen[item.name] = item
        elif matching := {name: change for name, change in offered.items() if item in (name, name.partition(":")[0])}:
            chosen |= matching
        else:
            families = dict.fromkeys(name.partition(":")[0] for name in offered)
            raise OptionError(
                f"There is no perturbation {item!r} of {model.kind}s. Choose from {listing(families, 12)}."
            )
    return list(chosen.values())
