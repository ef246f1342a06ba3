"""deadreckon serve"""

from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon._base.errors import import_extra
from deadreckon.cli._run import note
from deadreckon.cli._table import table_options


@table_options
def command(
    saved: Annotated[Path, typer.Argument(metavar="GUARD", help="A file from `deadreckon guard fit`.")],
    table: dict[str, Any],
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Any but a loopback one needs a token.")] = "127.0.0.1",
    token: Annotated[str | None, typer.Option(envvar="DEADRECKON_TOKEN", help="The bearer token to ask for.")] = None,
    log: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Append each row to this folder or .jsonl file, for `monitor`.")
    ] = None,
    max_bytes: Annotated[int, typer.Option(min=1, metavar="N", help="The largest request.")] = 4 * 2**20,
) -> None:
    """Serve a guard over HTTP: POST rows to /decide.

    \b
    Example:
      deadreckon serve model.guard --port 8000 --log logs/
    """
    for module in ("fastapi", "uvicorn"):
        import_extra(module, "serve")
    from deadreckon.workflows.guard import Guard
    from deadreckon.workflows.serve import serve

    def ready(address: str) -> None:
        note(f"Serving {saved} at {address}")

    serve(Guard.load(saved), host, port, token, ready, log=log, max_bytes=max_bytes, columns=table)
