"""What is remembered of a file."""

from dataclasses import dataclass

from deadreckon._base.saveable import Attributes, migration, saveable


@saveable("monitor.source")
@dataclass(frozen=True)
class Source:
    name: str
    digest: str
    """Of its bytes, and of the columns that its path holds."""
    content: int | None
    """The sum of its rows' hashes, which neither their order, their labels nor the format changes.

    None in a state of the first format, whose files are read again if they are still there.
    """
    head: int | None
    """The hash of its first row's time and score."""
    sketch: tuple[int, ...]
    rows: int
    labelled: int
    named: bool
    """Whether all its rows have ids."""
    untimed: int
    first: int
    last: int
    offset: int
    """The position of its first row in a stream without times."""

    def starts_like(self, old: "Source", timed: bool) -> bool:
        """With the same row, or at the same time, unless all of ``old`` has one time, such as a date."""
        return self.head == old.head or (timed and self.first == old.first < old.last)


@migration("monitor.source", to_version=2)
def _with_content(source: Attributes) -> Attributes:
    head = next(iter(source["head"]), None)
    return source | {"content": None, "head": head, "sketch": (), "labelled": 0, "named": False}
