"""--fail-below and --fail-above: exit 1 when a metric crosses a bound."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import typer

from deadreckon._base.errors import OptionError, check_fraction
from deadreckon.cli._objective import number_of
from deadreckon.cli._run import note

if TYPE_CHECKING:
    from deadreckon.assessment import Assessment
    from deadreckon.outputs import Outputs


@dataclass(frozen=True)
class Gate:
    side: str
    """``below`` or ``above``."""
    metric: str | None
    """None for the headline."""
    bound: float


def gates_of(below: list[str], above: list[str]) -> list[Gate]:
    gates = []
    for side, texts in (("below", below), ("above", above)):
        for text in texts:
            name, _, bound = text.rpartition("=")
            gates.append(Gate(side, name or None, number_of(f"--fail-{side}", bound)))
    return gates


def watching(
    gates: list[Gate], reference: "Outputs", target: "Outputs | None", options: dict[str, Any]
) -> dict[str, Any]:
    """Check the gates before any work, and give the objective's options with every gated metric among them."""
    if not gates:
        return options
    from deadreckon.assessment import Objective
    from deadreckon.metrics import metric_named

    objective = Objective.of(reference, target, **(options | {"tolerance": None}))
    kinds = [metric_named(gate.metric or objective.metrics[0], reference.task) for gate in gates]
    for gate, kind in zip(gates, kinds, strict=True):
        if kind.direction == (-1 if gate.side == "below" else 1):
            raise OptionError(
                f"--fail-{gate.side} does not suit {kind.name}. Use --fail-below for a metric such as accuracy, and "
                "--fail-above for one such as the MAE."
            )
        if kind.is_share:
            check_fraction(f"--fail-{gate.side}", gate.bound)
        elif kind.name != "cost" and not gate.bound >= 0:
            raise OptionError(f"--fail-{gate.side} must be 0 or more, not {gate.bound:g}.")
    if {kind.name for kind in kinds} <= set(objective.metrics):
        return options
    return options | {"metric": [*objective.metrics, *(kind.name for kind in kinds)], "positive": objective.positive}


def enforce(gates: list[Gate], assessment: "Assessment") -> None:
    """A figure that is undefined, as the precision of no alerts is, fails its gate."""
    from deadreckon.metrics import metric_named

    figures = {j.metric.name: j.current.value for j in assessment.judgements}
    failed = False
    for gate in gates:
        name = (
            assessment.headline.metric.name if gate.metric is None else metric_named(gate.metric, assessment.task).name
        )
        value = figures[name]
        if not (value >= gate.bound if gate.side == "below" else value <= gate.bound):
            note(f"Failed: {name} is {value:.4g}, and may not be {gate.side} {gate.bound:g}.")
            failed = True
    if failed:
        raise typer.Exit(1)
