"""What every result with a page can do."""

import html
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from deadreckon._base.results import document, plain, to_json
from deadreckon.io import PathLike, together, write_text
from deadreckon.results.briefing import Briefing

if TYPE_CHECKING:
    from rich.console import RenderableType

Record = TypeVar("Record")
REPORT_FILES = ("report.html", "report.json")


class Result(ABC):
    """Subclasses import their ``report`` module inside these methods, since matplotlib is slow to load."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON values."""

    @abstractmethod
    def to_html(self) -> str:
        """The result as one self-contained page."""

    @abstractmethod
    def _summary(self) -> "RenderableType": ...

    def save(self, folder: PathLike) -> Path:
        """Write ``report.html`` and ``report.json`` into a folder, and return the page's path."""
        texts = self.to_html(), to_json(self.to_dict()) + "\n"
        with together():
            for name, text in zip(REPORT_FILES, texts, strict=True):
                write_text(Path(folder, name), text)
        return Path(folder, REPORT_FILES[0])

    def __str__(self) -> str:
        from deadreckon.report import as_text

        return as_text(self._summary())

    def _repr_html_(self) -> str:
        page = html.escape(self.to_html())
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:900px;border:0"></iframe>'


class Judged(Result):
    """A result with a verdict, which can be posted and logged."""

    @abstractmethod
    def _briefing(self) -> Briefing: ...

    def to_markdown(self) -> str:
        """A short summary for a pull request or a job's page."""
        from deadreckon.report.briefing import markdown

        return markdown(self._briefing())


@dataclass(frozen=True)
class Document(Result, Generic[Record]):
    """A command's result that is only a record, the functions that show it, and tables to save beside it."""

    record: Record
    page: Callable[[Record], str]
    summary: Callable[[Record], "RenderableType"]
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return document(self.record)

    def to_html(self) -> str:
        return self.page(self.record)

    def _summary(self) -> "RenderableType":
        return self.summary(self.record)

    def save(self, folder: PathLike) -> Path:
        from deadreckon.io import write_table

        with together():
            for name, columns in self.tables.items():
                write_table(columns, Path(folder, name))
            return super().save(folder)


def columns_of(rows: Sequence[object], names: Iterable[str]) -> dict[str, list[Any]]:
    return {name: plain([getattr(row, name) for row in rows]) for name in names}
