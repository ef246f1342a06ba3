"""Writes that either finish or leave the old file as it was."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from deadreckon._base.errors import OptionError

PathLike = str | os.PathLike[str]

_HANDLES = Path("/proc/self/fd")
_WAITING: ContextVar[list[tuple[Path, Path]] | None] = ContextVar("drafts", default=None)


@contextmanager
def together() -> Iterator[None]:
    """The files that ``atomic`` writes in this block take their names at its end: all of them, or none."""
    if _WAITING.get() is not None:
        yield
        return
    waiting: list[tuple[Path, Path]] = []
    token = _WAITING.set(waiting)
    try:
        yield
        for draft, final in waiting:
            draft.replace(final)
    finally:
        _WAITING.reset(token)
        for draft, _ in waiting:
            draft.unlink(missing_ok=True)


@contextmanager
def atomic(path: PathLike, *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a file to write to, which replaces ``path`` once the block ends without an error."""
    final = Path(path).expanduser().resolve()
    if final.exists() and not final.is_file():
        raise OptionError(f"{path} is a folder or a device. Give the name of a file to write.")
    final.parent.mkdir(parents=True, exist_ok=True)
    draft = final.with_name(f".{final.name[-50:]}.{secrets.token_hex(4)}.part")
    waiting = _WAITING.get()
    try:
        with _opened(draft) as file:
            if private:
                os.chmod(file.fileno() if os.chmod in os.supports_fd else draft, 0o600)  # noqa: PTH101
            # A writer may close the file that it is given, so it gets a handle of its own.
            with os.fdopen(os.dup(file.fileno()), "wb") as handle:
                yield handle
            os.fsync(file.fileno())
        if final.exists() and not private:
            shutil.copymode(final, draft)
        if waiting is None:
            draft.replace(final)
        else:
            waiting.append((draft, final))
    except OSError as error:
        if error.filename == str(draft) or error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, os.strerror(error.errno or errno.EIO), str(path)) from None
        raise
    finally:
        if (draft, final) not in (waiting or ()):
            draft.unlink(missing_ok=True)


@contextmanager
def _opened(draft: Path) -> Iterator[BinaryIO]:
    """Where the file system allows it, a draft gets its name only once it is whole, so ``kill -9`` leaves nothing."""
    try:
        nameless = os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, 0o666) if _HANDLES.is_dir() else None
    except OSError:
        nameless = None
    with draft.open("wb") if nameless is None else os.fdopen(nameless, "wb") as file:
        yield file
        if nameless is not None:
            # Only with a src_dir_fd does os.link follow the handle to its file.
            os.link(_HANDLES / str(nameless), draft, src_dir_fd=nameless)


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())
