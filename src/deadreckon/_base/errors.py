"""The error that means "fix your input", its kinds, and helpers that raise it."""

import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType


class InputError(ValueError):
    """Data or an option that cannot be used. The message names the cause and the remedy.

    A program should read ``code``, which stays the same when a message is reworded.
    """

    code = "bad_value"


class OptionError(InputError):
    code = "bad_option"


class MissingError(InputError):
    code = "missing"


class MismatchError(InputError):
    code = "mismatch"


class TooFewError(InputError):
    code = "too_few"


class TooLargeError(InputError):
    code = "too_large"


class AmbiguousError(InputError):
    code = "ambiguous"


class UnsupportedError(InputError):
    code = "unsupported"


class FileError(InputError):
    code = "bad_file"


class OverwriteError(InputError):
    code = "would_overwrite"


class RemoteError(InputError):
    code = "remote"


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file or an argument in front of any input error raised inside."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{source}: "):
            raise
        raise type(error)(f"{source}: {error}") from None


def listing(names: Iterable[object], most: int = 6) -> str:
    """The first few names, quoted, for a message."""
    quoted = [repr(str(name)[:60]) for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def check_fraction(name: str, value: float) -> float:
    """Refuse a level, rate or share that is not strictly between 0 and 1."""
    if not 0 < value < 1:
        hint = f" For {value:g}%, write {value / 100:g}." if 1 < value < 100 else ""
        raise OptionError(f"{name} must lie between 0 and 1, not {value:g}.{hint}")
    return float(value)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'This needs {module}, which is not installed. In a clone of deadreckon, run: pip install ".[{extra}]"',
            name=module,
        ) from error
