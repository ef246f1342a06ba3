"""deadreckon methods"""

from typing import Annotated

import typer

from deadreckon._base.errors import OptionError, listing
from deadreckon.cli._options import Json


def command(
    family: Annotated[str | None, typer.Argument(help="Only this family, such as estimation.")] = None,
    as_json: Json = False,
) -> None:
    """List the methods, with their Python names and papers.

    \b
    Example:
      deadreckon methods estimation
    """
    from deadreckon._base.results import FORMAT_VERSION, to_json
    from deadreckon.report import show, table
    from deadreckon.workflows import catalogue

    families = {name: methods for name, methods in catalogue().items() if family in (None, name)}
    if not families:
        raise OptionError(f"There is no family {family!r}. Choose from {listing(catalogue(), 30)}.")
    if as_json:
        print(to_json({"format_version": FORMAT_VERSION, "families": families}))
        return
    for name, methods in families.items():
        rows = [(method.entry, method.summary, method.citation) for method in methods]
        show(table([f"dr.{name}", "", ""], rows, left=(0, 1, 2)))
        print()
