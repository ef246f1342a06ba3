"""deadreckon init"""

from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon._base.errors import OverwriteError
from deadreckon.cli._config import NAME
from deadreckon.cli._options import source
from deadreckon.cli._run import note
from deadreckon.cli._table import table_options


@table_options
def command(
    file: Annotated[Path, typer.Argument(parser=source, help="A table of the model's outputs, best with labels.")],
    table: dict[str, Any],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")] = Path(NAME),
) -> None:
    """Look at a table, and write a commented deadreckon.toml for it.

    \b
    Example:
      deadreckon init reference.csv
    """
    from deadreckon.io import write_text
    from deadreckon.workflows.configure import starting_config

    if out.exists():
        raise OverwriteError(f"{out} exists already. Edit it, or choose another --out.")
    text, problem = starting_config(file, out.parent, table)
    write_text(out, text)
    note(f"Wrote {out}. " + (problem or "Check its guesses, then run `deadreckon audit`."))
