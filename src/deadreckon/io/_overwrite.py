"""Outputs that would destroy an input."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from deadreckon._base.errors import InputError, OverwriteError
from deadreckon.io._atomic import PathLike
from deadreckon.io._folders import shards, would_join
from deadreckon.io._sources import Copied


def refuse_overwrite(output: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """No command may write over a file that it reads, or add a shard to a folder or glob that it reads."""
    final = Path(output).expanduser().resolve()
    for source in filter(None, inputs):
        if isinstance(source, Copied):
            continue
        files = [Path(source).expanduser()]
        with suppress(InputError):
            files += shards(source)
        if final.exists() and any(file.exists() and file.samefile(final) for file in files):
            raise OverwriteError(f"{output} is also an input. Choose another --out.")
        if would_join(final, source):
            raise OverwriteError(f"{output} would become part of the input {source}. Choose an --out elsewhere.")
