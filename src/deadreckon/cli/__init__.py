"""The command line. Each module without a leading underscore is one command, named after it.

A command module defines ``command``: a function, or a Typer app for a group. It imports the library inside that
function, so that ``--help`` stays fast. Its name also goes under its job in ``_help.py``.
"""

import atexit
import gc
import importlib
import pkgutil
import sys
from typing import Annotated

import typer

from deadreckon.cli._config import ARGUMENTS
from deadreckon.cli._help import ByJob
from deadreckon.cli._run import run

app = typer.Typer(
    cls=ByJob,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"deadreckon {version('deadreckon')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Can a trained model be trusted on new, unlabelled data?

    \b
    Start with:
      deadreckon demo
      deadreckon audit REFERENCE TARGET --out report/

    Exit status: 0 when done, 1 when a threshold that you set is crossed, 2 for bad input.
    """


for _module in pkgutil.iter_modules(__path__):
    if not _module.name.startswith("_"):
        _command = importlib.import_module(f"{__name__}.{_module.name}").command
        if isinstance(_command, typer.Typer):
            app.add_typer(_command, name=_module.name)
        else:
            app.command(_module.name, no_args_is_help=False)(_command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit: 0 when done, 1 when a threshold is crossed, 2 for bad input."""
    if arguments is None:
        # Imports make many objects and little garbage. Searching them for cycles takes a fifth of a small audit.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    ARGUMENTS.set(sys.argv[1:] if arguments is None else arguments)
    run(lambda: app(arguments, prog_name="deadreckon"))
