"""What surrounds every command: errors as one message, warnings and progress on standard error."""

import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from deadreckon._base import progress
from deadreckon._base.errors import InputError
from deadreckon._base.text import printable


def note(message: str) -> None:
    """Tell the user something that is not the result."""
    print("\n".join(map(printable, without_passwords(message).split("\n"))), file=sys.stderr)


def without_passwords(message: str) -> str:
    """A URL that was given in the wrong place is repeated in messages, as a path with one slash or as it was typed."""
    return re.sub(r"(?<=\w:/)(/?)[^/\s:]*:\S*@", r"\1", re.sub(r"(?i)(?<=[?&]password=)[^&#\s]+", "***", message))


def run(command: Callable[[], Any]) -> None:
    if threading.current_thread() is threading.main_thread():
        # A polite kill unwinds like Ctrl-C, so that half-written files are removed.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            command()
    except InputError as error:
        note(f"Error: {error} [{error.code}]")
    except ModuleNotFoundError as error:
        note(f"Error: {error}")
    except OSError as error:
        note(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
    except MemoryError:
        note("Error: the input does not fit in memory. Save it as Parquet, which is read in blocks, or take a sample.")
    else:
        return
    sys.exit(2)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the library's progress while the block runs, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Starting", total=None)

        def show(doing: str, done: int, total: int | None) -> None:
            bar.tasks[0].total = total
            bar.update(task, description=printable(doing), completed=done)

        with progress.listening(show):
            yield
