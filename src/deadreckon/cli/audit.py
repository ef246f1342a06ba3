"""deadreckon audit"""

from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon._base.errors import OptionError
from deadreckon.cli._gates import enforce, gates_of, watching
from deadreckon.cli._objective import named_numbers, objective_options
from deadreckon.cli._options import Json, LateLabels, OptionalTarget, OutFolder, Reference, Seed, Sheet, ShowRows, Train
from deadreckon.cli._output import check_folder, deliver
from deadreckon.cli._publish import Publisher, publish_options
from deadreckon.cli._run import showing_progress
from deadreckon.cli._table import table_options


@table_options
@objective_options
@publish_options
def command(
    reference: Reference,
    table: dict[str, Any],
    objective: dict[str, Any],
    publisher: Publisher,
    target: OptionalTarget = None,
    outcomes: LateLabels = None,
    train: Train = None,
    sheet: Sheet = None,
    out: OutFolder = None,
    as_json: Json = False,
    fail_below: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="Exit 1 if the headline is lower: 0.9, or recall=0.6.")
    ] = None,
    fail_above: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="Exit 1 if it is higher: 2.5, or flagged=0.03.")
    ] = None,
    want: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=SHARE", help="Find the threshold for a precision, recall or share flagged."),
    ] = None,
    show_rows: ShowRows = False,
    rehearsal: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A saved `deadreckon stress` of this model.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Did the data change, how, and how good is the model now?

    \b
    Example:
      deadreckon audit reference.npz target.npz --out report/
      deadreckon audit reference.csv target.csv --metric precision --threshold 0.15
    """
    from deadreckon.assessment import Sample
    from deadreckon.io import Outcomes, read, read_sampled
    from deadreckon.workflows.audit import audit

    gates = gates_of(fail_below or [], fail_above or [])
    wanted = named_numbers("--want", want or [])
    if sheet is not None and target is None:
        raise OptionError("--labels needs the target that the sheet was made for. Give it after the reference.")
    inputs = [reference, target, train, sheet, outcomes]
    memory = out and out / ".alerts.json"
    check_folder(out, inputs)
    publisher.check(memory, inputs)
    with showing_progress():
        # A sheet names rows of the whole target, and outcomes may belong to any, so nothing can be left unread.
        whole = sheet is not None or outcomes is not None
        paths = {"reference": reference, "train": train, "target": None if whole else target}
        files = {name: read_sampled(path, seed, **table) for name, path in paths.items() if path is not None}
        sides = {name: file.outputs for name, file in files.items()}
        before = sides["reference"]
        trained = sides.get("train")
        after = read(target, **table) if whole and target else sides.get("target")
        objective = watching(gates, before, after, objective)
        sample = None if sheet is None or after is None else Sample.read(sheet, before, after, **objective)
        late = None if outcomes is None else Outcomes.read(outcomes, before, **table)
        report = audit(
            before,
            after,
            train=trained,
            sample=sample,
            outcomes=late,
            rehearsal=rehearsal,
            show_rows=show_rows,
            rng=seed,
            **objective,
        )
        report = report._of_files(files)
        if wanted:
            report = report._wanting(wanted)
    deliver(report, out=out, as_json=as_json)
    publisher.publish(report, memory)
    enforce(gates, report._record.assessment)
