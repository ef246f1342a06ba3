"""Tasks whose files are not tables of scores, and how each is read and written."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from deadreckon._base.errors import OptionError, listing, naming
from deadreckon.io._atomic import PathLike
from deadreckon.io._files import ARRAY_KINDS
from deadreckon.io._options import Options
from deadreckon.outputs import Outputs

NAMED_TASKS = ("answers", "multilabel", "masks", "tokens", "anomalies")
"""Those that a file's columns may not show."""


def with_task(options: Mapping[str, Any], task: str) -> dict[str, Any]:
    """Options for files that are known to be of this task."""
    return {"task": task if task in NAMED_TASKS else None, **options}


class TaskFormat(Protocol):
    """An instance has studied some files, and can be pickled."""

    @staticmethod
    def recognises(path: Path) -> bool: ...

    @classmethod
    def of(cls, files: Sequence[Path], options: Options) -> "TaskFormat": ...

    def blocks(self, path: Path) -> Iterator[Outputs]: ...

    @staticmethod
    def write(outputs: Outputs, path: PathLike) -> None: ...


def task_formats() -> dict[str, type[TaskFormat]]:
    from deadreckon.io._answer_log import AnswerLog

    return {"answers": AnswerLog}


def format_of(path: Path, options: Options) -> type[TaskFormat] | None:
    """That of the named task, or else one that recognises the file. None for the usual tables and arrays."""
    formats = task_formats()
    if options.task is not None:
        if options.task not in NAMED_TASKS:
            raise OptionError(
                f"--task may be {listing(NAMED_TASKS)}, not {options.task!r}. The columns show other tasks."
            )
        return None if path.suffix.lower()[1:] in ARRAY_KINDS else formats.get(options.task)
    if options.score or options.scores or options.prediction or path.suffix.lower()[1:] in ARRAY_KINDS:
        return None
    with naming(path):
        return next((found for found in formats.values() if found.recognises(path)), None)
