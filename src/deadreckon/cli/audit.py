"""deadreckon audit"""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon._base.errors import InputError, check_fraction
from deadreckon.cli._objective import objective_options
from deadreckon.cli._options import Json, OutFolder, Reference, Seed, Sheet, Train
from deadreckon.cli._output import check_folder, deliver
from deadreckon.cli._run import note, showing_progress
from deadreckon.cli._table import table_options


@table_options
@objective_options
def command(
    reference: Reference,
    table: dict[str, Any],
    objective: dict[str, Any],
    target: Annotated[Path | None, typer.Argument(help="The model's outputs on the new data.")] = None,
    train: Train = None,
    sheet: Sheet = None,
    out: OutFolder = None,
    as_json: Json = False,
    fail_below: Annotated[
        float | None, typer.Option(metavar="ACCURACY", help="Exit 1 if the accuracy is lower, such as 0.9.")
    ] = None,
    fail_above: Annotated[float | None, typer.Option(metavar="MAE", help="Exit 1 if the MAE is higher.")] = None,
    seed: Seed = 0,
) -> None:
    """Did the data change, how, and how good is the model now?

    \b
    Example:
      deadreckon audit reference.npz target.npz --out report/
    """
    from deadreckon.assessment import Sample
    from deadreckon.io import read, read_sampled
    from deadreckon.workflows.audit import audit

    if fail_below is not None:
        check_fraction("--fail-below", fail_below)
    if fail_above is not None and not fail_above >= 0:
        raise InputError(f"--fail-above must be 0 or more, not {fail_above:g}.")
    if sheet is not None and target is None:
        raise InputError("--labels needs the target that the sheet was made for. Give it after the reference.")
    check_folder(out, [reference, target, train, sheet])
    with showing_progress():
        # A sheet names rows of the whole target, so with one, nothing can be left unread.
        paths = {"reference": reference, "train": train, "target": None if sheet else target}
        files = {name: read_sampled(path, seed, **table) for name, path in paths.items() if path is not None}
        sides = {name: file.outputs for name, file in files.items()}
        before, trained = sides["reference"], sides.get("train")
        after = read(target, **table) if sheet and target else sides.get("target")
        if (fail_below if before.task == "regression" else fail_above) is not None:
            raise InputError("Use --fail-below for a classifier's accuracy, and --fail-above for a regressor's MAE.")
        sample = None if sheet is None or after is None else Sample.read(sheet, before, after, **objective)
        report = audit(before, after, train=trained, sample=sample, rng=seed, **objective)
        report = dataclasses.replace(report, _files=files)
        report.to_dict()
    deliver(report, out=out, as_json=as_json)
    value = report.headline.value
    if fail_below is not None and value < fail_below:
        note(f"Failed: the accuracy, {value:.4f}, is below {fail_below:g}.")
        raise typer.Exit(1)
    if fail_above is not None and value > fail_above:
        note(f"Failed: the MAE, {value:.4g}, is above {fail_above:g}.")
        raise typer.Exit(1)
