"""deadreckon compare"""

from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon._base.errors import OptionError
from deadreckon.cli._options import Json, OutFolder, source
from deadreckon.cli._output import check_folder, deliver
from deadreckon.cli._run import showing_progress
from deadreckon.cli._table import table_options


@table_options
def command(
    models: Annotated[
        list[Path],
        typer.Argument(parser=source, help="Each model's outputs on the same labelled rows, or their folder."),
    ],
    table: dict[str, Any],
    shifted: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Outputs on shifted rows. Once for each model, in order.")
    ] = None,
    name: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A name to show. Once for each model, in order.")
    ] = None,
    average: Annotated[bool, typer.Option("--average", help="Also enter the models' mean as an ensemble.")] = False,
    out: OutFolder = None,
    as_json: Json = False,
) -> None:
    """Which model knows best what it does not know?

    \b
    Example:
      deadreckon compare a.npz b.npz --shifted a-new.npz --shifted b-new.npz --out comparison
    """
    from deadreckon.io import read, shards
    from deadreckon.workflows.compare import compare

    check_folder(out, [*models, *(shifted or ())])
    if len(models) == 1 and isinstance(
        models[0], Path
    ):  # Read as shards, a folder of models would be scored as one model.
        models = shards(models[0])
    if shifted and len(shifted) == 1 < len(models):
        shifted = shards(shifted[0])
    if name and not len(name) == len(set(name)) == len(models):
        raise OptionError(f"Give --name {len(models)} times, with a different name for each model.")
    with showing_progress():
        on_familiar, on_shifted = ([read(path, **table) for path in paths] for paths in (models, shifted or ()))
        result = compare(
            dict(zip(name, on_familiar, strict=True)) if name else on_familiar,
            shifted=on_shifted or None,
            average=average,
        )
    deliver(result, out=out, as_json=as_json)
