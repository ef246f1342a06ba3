"""deadreckon attribute"""

from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon.cli._options import Json, Seed, source
from deadreckon.cli._output import check_folder, deliver
from deadreckon.cli._run import note, showing_progress
from deadreckon.cli._table import table_options


@table_options
def command(
    train: Annotated[
        Path, typer.Argument(parser=source, help="Training rows, with labels and embeddings or features.")
    ],
    queries: Annotated[Path, typer.Argument(parser=source, help="The model's outputs on the rows to explain.")],
    table: dict[str, Any],
    query: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROW",
            help="A row's id, or without ids its position from 0. Repeatable. By default, the worst errors.",
        ),
    ] = None,
    top: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many helpful and harmful rows to list for each.")
    ] = 5,
    method: Annotated[str, typer.Option(metavar="NAME", help="influence, representer or datamodels.")] = "influence",
    retrainings: Annotated[
        int | None, typer.Option(metavar="N", help="Heads to train: 10, or 1000 for datamodels.")
    ] = None,
    workers: Annotated[int, typer.Option(min=1, metavar="N", help="For datamodels, processes that train at once.")] = 1,
    resume: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For datamodels, keep and reuse finished runs.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the report, scores.csv and label-errors.csv here.")
    ] = None,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """Which training rows helped or harmed these predictions?

    \b
    Example:
      deadreckon attribute train.npz reference.npz --out attribution
    """
    from deadreckon.io import read
    from deadreckon.workflows.attribute import TABLES, attribute

    check_folder(out, [train, queries], TABLES)
    options: dict[str, Any] = {"method": method, "retrainings": retrainings, "workers": workers, "resume": resume}
    with showing_progress():
        result = attribute(
            read(train, **table), read(queries, **table), asked=query or (), top=top, rng=seed, **options
        )
    deliver(result, out=out, as_json=as_json)
    if out is not None:
        note("These files show rows of your data, with any texts and pictures. Share them as you would the data.")
