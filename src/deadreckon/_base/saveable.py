"""The classes that a saved file may hold. Loading builds no other, so a file cannot run code."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T", bound=type)

CLASSES: dict[str, type] = {}
TAGS: dict[type, str] = {}

Attributes = dict[str, Any]
Migration = Callable[[Attributes], Attributes]
MIGRATIONS: dict[str, list[tuple[int, Migration]]] = {}
"""For each tag, the steps that bring older attributes up to date, with the format version that each leads to."""


def saveable(tag: str) -> Callable[[T], T]:
    """Let a class be saved as its attributes. The tag and the attributes' names become part of the file format."""

    def register(cls: T) -> T:
        CLASSES[tag] = cls
        TAGS[cls] = tag
        return cls

    return register


def migration(tag: str, *, to_version: int) -> Callable[[Migration], Migration]:
    """Run a function on the attributes of every ``tag`` object in a file older than ``to_version``.

    Objects inside the attributes have been migrated already. Steps run in the order of their versions.
    """

    def register(step: Migration) -> Migration:
        MIGRATIONS.setdefault(tag, []).append((to_version, step))
        MIGRATIONS[tag].sort(key=lambda entry: entry[0])
        return step

    return register
