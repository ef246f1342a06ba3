"""Warnings that also travel with a result, so that its JSON and its page can show them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_NOTES: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def warn(message: str) -> None:
    if (notes := _NOTES.get()) is not None:
        notes.append(message)
    warnings.warn(message, stacklevel=2)


@contextmanager
def noting() -> Iterator[list[str]]:
    """Yield a list that gains each message given to ``warn`` in this block. A generator must not yield inside it."""
    notes: list[str] = []
    token = _NOTES.set(notes)
    try:
        yield notes
    finally:
        _NOTES.reset(token)
