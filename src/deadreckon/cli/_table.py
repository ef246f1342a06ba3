"""The options that say how to read a table, added to every command that reads outputs."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from deadreckon.cli._config import Config
from deadreckon.cli._options import with_options

OPTIONS: dict[str, Any] = {
    "label": Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of true labels.")],
    "score": Annotated[str | None, typer.Option(metavar="COLUMN", help="The positive class's probability.")],
    "scores": Annotated[
        list[str] | None, typer.Option(metavar="COLUMNS", help="One score column a class: 'p_*', or repeated.")
    ],
    "confidence": Annotated[str | None, typer.Option(metavar="COLUMN", help="The predicted class's probability.")],
    "prediction": Annotated[str | None, typer.Option(metavar="COLUMN", help="The predicted class or value.")],
    "group": Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Break results down by it. Repeatable.")],
    "ignore": Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Leave it out. Repeatable.")],
    "types": Annotated[
        list[str] | None, typer.Option("--type", metavar="COLUMN=TYPE", help="number or category. Repeatable.")
    ],
    "id": Annotated[str | None, typer.Option(metavar="COLUMN", help="Your own key of each row.")],
    "time": Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of dates or times.")],
    "unit": Annotated[str | None, typer.Option(metavar="COLUMN", help="Users or sessions with several rows each.")],
    "weight": Annotated[str | None, typer.Option(metavar="COLUMN", help="How much each row counts.")],
    "amount": Annotated[str | None, typer.Option(metavar="COLUMN", help="The money at stake in each row.")],
    "positive": Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class that --score and --metric are for.")
    ],
    "decimal": Annotated[str | None, typer.Option(metavar="MARK", help="The decimal mark, if unclear: . or ,")],
    "dates": Annotated[str | None, typer.Option(metavar="ORDER", help="For 01/02/2024: day-first or month-first.")],
    "task": Annotated[
        str | None, typer.Option(metavar="NAME", help="answers, multilabel, masks, tokens or anomalies.")
    ],
}


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Swap a command's ``table`` parameter for these options. It receives those given, as arguments for ``read``.

    An option that the command declares itself is left to the command.
    """
    return with_options(command, "table", OPTIONS | {"config": Config}, _table)


def _table(given: dict[str, Any], _: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if value and name != "config"}
