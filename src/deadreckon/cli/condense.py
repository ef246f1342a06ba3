"""deadreckon condense"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon._base.errors import OptionError
from deadreckon.cli._options import Json, Seed
from deadreckon.cli._output import check_folder, deliver
from deadreckon.cli._run import showing_progress
from deadreckon.cli._table import table_options


@table_options
def command(
    scores: Annotated[
        list[Path], typer.Argument(help="A table of models' scores by item, or one file of outputs a model.")
    ],
    table: dict[str, Any],
    items: Annotated[int, typer.Option(min=1, metavar="N", help="How many items to keep.")] = 30,
    new: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="New models' results on the chosen items, in the same form."),
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="joint, or DISCO as published: jsd or pds.")] = "joint",
    rows: Annotated[
        str | None, typer.Option(metavar="WHAT", help="What the rows are, if unclear: models or items.")
    ] = None,
    out_of: Annotated[float, typer.Option(metavar="SCORE", help="The top score of an item.")] = 1,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the report, items.csv and flags.csv here.")
    ] = None,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """Which few benchmark items predict a model's full score?

    \b
    Example:
      deadreckon condense scores.csv --items 30 --out condensed
      deadreckon condense scores.csv --items 30 --new new-model.csv
    """
    from deadreckon.io import Options, holds_outputs, read_probabilities, read_scores, shards
    from deadreckon.workflows.condense import TABLES, condense

    check_folder(out, [*scores, *(new or ())], TABLES)
    given = Options.of(**table)
    files = shards(scores[0])
    with showing_progress():
        if len(scores) > 1 or table.keys() - {"decimal", "ignore"} or holds_outputs(files[0]):
            if len(scores) == len(files) == 1:
                raise OptionError(
                    "Give a file of outputs for each model, or one table of scores without column options."
                )
            known = read_probabilities(scores if len(scores) > 1 else files, **table)
            fresh = read_probabilities(new if len(new) > 1 else shards(new[0]), known, **table) if new else None
        elif new and len(new) > 1:
            raise OptionError("With a table of scores, give --new once, with every new model in that table.")
        else:
            read = partial(read_scores, out_of=out_of, decimal=given.decimal, ignore=given.ignore)
            known = read(scores[0], rows=rows)
            fresh = read(new[0], like=known) if new else None
        result = condense(known, fresh, items=items, method=method, rng=seed)
    deliver(result, out=out, as_json=as_json)
