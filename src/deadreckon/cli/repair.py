"""deadreckon repair"""

from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon._base.errors import OptionError
from deadreckon.cli._options import Json, Reference, Seed, Train
from deadreckon.cli._output import check_folder, deliver
from deadreckon.cli._run import note, showing_progress
from deadreckon.cli._table import table_options

ADAPTER = "repaired.adapter"


@table_options
def command(
    reference: Reference,
    table: dict[str, Any],
    train: Train = None,
    shortcut: Annotated[
        list[int] | None,
        typer.Option(min=1, metavar="N", help="A finding of `explain` on the same files and seed. Repeatable."),
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="balanced, dfr, generative, error_gaps, jdcov, afr or jtt.")
    ] = "balanced",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help=f"Write the report and {ADAPTER} here.")] = None,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """Can I train a shortcut out of the model's head?

    Name the groups with --group, or pick a finding of `deadreckon explain` with --shortcut.

    \b
    Example:
      deadreckon repair reference.npz --train train.npz --shortcut 1 --out repaired
      deadreckon adapt repaired/repaired.adapter new.npz --out new-repaired.npz
    """
    from deadreckon.io import read
    from deadreckon.shortcuts import find_shortcuts
    from deadreckon.workflows.repair import repair

    check_folder(out, [reference, train], [ADAPTER])
    with showing_progress():
        rows = read(reference, **table)
        trained = None if train is None else read(train, **table)
        chosen = None
        if shortcut:
            found = find_shortcuts(rows, train=trained, rng=seed)
            if max(shortcut) > len(found):
                raise OptionError(
                    f"There is no shortcut {max(shortcut)}: these files have {len(found) or 'none'}. "
                    "Give the same files and --seed as to `deadreckon explain`."
                )
            chosen = [found[number - 1] for number in sorted(set(shortcut))]
        adapter = repair(rows, train=trained, shortcut=chosen, method=method, rng=seed)
    if out is not None:
        adapter.save(out / ADAPTER)
    deliver(adapter.report, out=out, as_json=as_json)
    if out is not None:
        note(f"To use the new head: deadreckon adapt {out / ADAPTER} NEW --out FILE")
