"""deadreckon select"""

from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon.cli._options import Json, OutFile, Seed
from deadreckon.cli._output import present
from deadreckon.cli._run import showing_progress
from deadreckon.cli._table import table_options

METHODS = "match, nearest, tarot, betr, dsdm, dpp, prune, dsir, zipfit or random. By default, what suits the files."


@table_options
def command(
    pool: Annotated[Path, typer.Argument(help="The rows to choose from: embeddings, gradients or texts.")],
    budget: Annotated[str, typer.Option(metavar="N", help="How many rows: 500, 10% or auto.")],
    table: dict[str, Any],
    like: Annotated[Path | None, typer.Option(metavar="TARGET", help="Rows like those the model will meet.")] = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help=METHODS)] = None,
    text: Annotated[str | None, typer.Option(metavar="COLUMN", help="Select on this column's raw text.")] = None,
    out: OutFile = Path("selected.csv"),
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """Which rows of a pool are worth training on?

    \b
    Example:
      deadreckon select pool.npz --like target.npz --budget 10% --out chosen.npz
    """
    from deadreckon._base.results import document
    from deadreckon.io import PoolFile, refuse_overwrite
    from deadreckon.report.select import summary
    from deadreckon.workflows.select import select_file

    refuse_overwrite(out, [pool, like])
    with showing_progress():
        source = PoolFile(pool, text, table)
        target = None if like is None else PoolFile(like, text, table)
        result = select_file(source, target, out, budget=budget, method=method, rng=seed)
    present(document(result) if as_json else summary(result))
