"""A folder of probability maps, with the masks and the images that have their names, as a table of paths."""

import os
from functools import partial
from pathlib import Path

from deadreckon._base.errors import AmbiguousError, MissingError, listing
from deadreckon.io._files import TASK_COLUMN

SCORES = ("probs", "logits")
ENDINGS = (".npy", ".png", ".tif", ".tiff")
IMAGE_ENDINGS = (*ENDINGS[1:], ".jpg", ".jpeg", ".bmp", ".webp")


def scores_folder(source: str | os.PathLike[str]) -> Path | None:
    """The subfolder ``probs`` or ``logits``, if it holds maps."""
    folders = (Path(source).expanduser() / name for name in SCORES)
    return next((folder for folder in folders if folder.is_dir() and _files(folder, ENDINGS)), None)


def table_maker(scores: Path) -> "partial[Path]":
    return partial(_write_table, scores.resolve())


def _write_table(scores: Path, into: Path) -> Path:
    from deadreckon.io._table_out import write_table

    maps = _files(scores, ENDINGS)
    columns = {TASK_COLUMN: ["masks"] * len(maps), "id": list(maps), scores.name: list(maps.values())}
    for column, folder, endings in (("mask", "masks", ENDINGS), ("path", "images", IMAGE_ENDINGS)):
        found = _files(scores.with_name(folder), endings)
        if column == "mask" and (strays := sorted(found.keys() - maps.keys())):
            raise MissingError(f"the masks {listing(strays, 3)} have no file of that name in {scores.name}/.")
        if found:
            columns[column] = [found.get(name, "") for name in maps]
    write_table(columns, into / "masks.parquet")
    return into / "masks.parquet"


def _files(folder: Path, endings: tuple[str, ...]) -> dict[str, str]:
    """Paths by their names without the ending."""
    found: dict[str, str] = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in endings and not path.name.startswith("."):
            name = path.relative_to(folder).with_suffix("").as_posix()
            if found.setdefault(name, str(path)) != str(path):
                raise AmbiguousError(f"{folder.name}/ has two files called {name!r}. Keep one.")
    return found
