"""deadreckon diff"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon._base.errors import OptionError
from deadreckon.cli._objective import objective_options
from deadreckon.cli._options import Json, OutFolder, Seed, Sheet, ShowRows, source
from deadreckon.cli._output import check_folder, deliver
from deadreckon.cli._run import note, showing_progress
from deadreckon.cli._table import table_options


class FailOn(StrEnum):
    undecided = "undecided"
    fail = "fail"


@table_options
@objective_options
def command(
    old: Annotated[Path, typer.Argument(parser=source, help="The old version's outputs, or its report from probe.")],
    new: Annotated[Path, typer.Argument(parser=source, help="The new version's outputs on the same rows.")],
    table: dict[str, Any],
    objective: dict[str, Any],
    sheet: Sheet = None,
    guard: Annotated[Path | None, typer.Option(metavar="FILE", help="The old version's guard, to check.")] = None,
    fail_on: Annotated[FailOn | None, typer.Option(help="Exit 1 if the gate says this, or worse.")] = None,
    show_rows: ShowRows = False,
    out: OutFolder = None,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """What did the new version break?

    --tolerance is the loss that the gate allows: by default one point of accuracy.

    \b
    Example:
      deadreckon diff old.npz new.npz --out report/ --fail-on undecided
    """
    from deadreckon.io import read
    from deadreckon.workflows.diff import diff
    from deadreckon.workflows.guard import Guard
    from deadreckon.workflows.probe import diff_runs, is_probe_run

    check_folder(out, [old, new, sheet, guard])
    if is_probe_run(old) or is_probe_run(new):
        if objective.get("tolerance"):
            raise OptionError("The margins of probes are fixed. Leave out --tolerance.")
        runs = diff_runs(old, new)
        deliver(runs, out=out, as_json=as_json)
        gate = runs.record.gate
    else:
        with showing_progress():
            versions = (read(old, **table), read(new, **table))
            saved = None if guard is None else Guard.load(guard)
            found = diff(*versions, sheet=sheet, guard=saved, show_rows=show_rows, rng=seed, **objective)
        deliver(found, out=out, as_json=as_json)
        gate = found.gate
    if fail_on is not None and gate in ("fail", fail_on):
        note(f"Failed: the gate says {gate}.")
        raise typer.Exit(1)
