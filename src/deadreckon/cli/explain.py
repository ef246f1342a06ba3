"""deadreckon explain"""

from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon.cli._options import Json, OutFolder, Reference, Seed, Train, source
from deadreckon.cli._output import check_folder, deliver
from deadreckon.cli._run import note, showing_progress
from deadreckon.cli._table import table_options


@table_options
def command(
    reference: Reference,
    table: dict[str, Any],
    train: Train = None,
    target: Annotated[
        Path | None,
        typer.Option(parser=source, metavar="FILE", help="Outputs on new data, to see which concepts changed."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model, to see which pixels or words made a prediction.")
    ] = None,
    head: Annotated[Path | None, typer.Option(metavar="FILE", help="The head that `collect` used with it.")] = None,
    row: Annotated[
        list[str] | None,
        typer.Option(metavar="ROW", help="That row's id, or its position. Repeatable. By default, the worst errors."),
    ] = None,
    out: OutFolder = None,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """What does my model rely on, and where does that fail?

    \b
    Example:
      deadreckon explain reference.npz --train train.npz --out explanation
    """
    from deadreckon.io import read
    from deadreckon.workflows.explain import explain

    check_folder(out, [reference, train, target, head])
    with showing_progress():
        trained, new = (None if path is None else read(path, **table) for path in (train, target))
        result = explain(
            read(reference, **table), train=trained, target=new, model=model, head=head, rows=row or (), rng=seed
        )
    deliver(result, out=out, as_json=as_json)
    if out is not None:
        note("These files show rows of your data, with any texts and pictures. Share them as you would the data.")
