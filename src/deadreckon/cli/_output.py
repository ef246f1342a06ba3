"""Printing and saving a result, the same way for every command."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deadreckon._base.errors import OptionError
from deadreckon.cli._run import note

if TYPE_CHECKING:
    from rich.console import RenderableType

    from deadreckon.workflows import Result


def check_folder(out: Path | None, inputs: list[Path | None], tables: Iterable[str] = ()) -> None:
    """Refuse, before any work, a folder whose report or tables would replace or join an input."""
    from deadreckon.io import refuse_overwrite
    from deadreckon.workflows import REPORT_FILES

    if out is None:
        return
    if out.exists() and not out.is_dir():
        raise OptionError(f"{out} is a file. Give --out a folder for the report.")
    for name in (*REPORT_FILES, *tables):
        refuse_overwrite(out / name, inputs)


def present(result: "dict[str, Any] | RenderableType") -> None:
    """Print a dict as JSON, or else a summary."""
    from deadreckon._base.results import to_json
    from deadreckon.report import show

    if isinstance(result, dict):
        print(to_json(result))
    else:
        show(result)


def deliver(result: "Result", *, out: Path | None, as_json: bool) -> None:
    """Print the summary or the JSON, and save the page if asked."""
    # Saving comes first, so that a closed pipe cannot cost the report.
    page = None if out is None else result.save(out)
    present(result.to_dict() if as_json else result._summary())
    if page is not None:
        note(f"Wrote {page} and report.json beside it.")
