"""Outputs from and to files."""

import tempfile
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from deadreckon._base.errors import naming
from deadreckon.io._array_files import open_arrays, write_arrays
from deadreckon.io._atomic import PathLike
from deadreckon.io._by_task import format_of, task_formats
from deadreckon.io._distinct import distinct_blocks
from deadreckon.io._files import ARRAY_KINDS, check_unpacked, kind_of
from deadreckon.io._folders import shards
from deadreckon.io._from_arrays import to_arrays
from deadreckon.io._options import Options
from deadreckon.io._sources import Source, local
from deadreckon.outputs import Outputs, concatenate

if TYPE_CHECKING:
    import pyarrow as pa


def read(
    path: Source,
    *,
    label: str | None = None,
    score: str | None = None,
    scores: str | Sequence[str] | None = None,
    prediction: str | None = None,
    confidence: str | None = None,
    id: str | None = None,
    time: str | None = None,
    unit: str | None = None,
    weight: str | None = None,
    amount: str | None = None,
    group: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    types: Mapping[str, Literal["number", "category"]] | None = None,
    positive: str | None = None,
    decimal: Literal[".", ","] | None = None,
    dates: Literal["day-first", "month-first"] | None = None,
    task: str | None = None,
) -> Outputs:
    """Read a model's outputs from a file, a folder or glob of shards, a data frame, a SQL query or an object store.

    In ``.npz`` and ``.safetensors`` files, arrays are named as the fields of ``Outputs``. CSV, TSV, Parquet, JSON Lines
    and Excel tables have ``label`` and ``prob_<class>`` or ``logit_<class>`` columns, or list columns named as the
    fields; other columns become features. The result's ``notes`` say what was taken for what. Nothing is unpickled.

    Args:
        label, time: the columns of true labels and of times. A file that lacks one is read without it.
        score: for two classes, the column with the probability of one of them.
        scores: one column for each class, or a pattern such as ``"p_*"``.
        prediction: the column of predicted values, or of the model's own decisions.
        confidence: the column with the probability of whichever class was predicted.
        id: the column with your own key of each row, which sheets and decisions carry and outcomes are joined by.
        unit: the column of users, sessions or videos, where rows that share one are not independent.
        weight, amount: the columns of each row's weight, and of the money at stake in it.
        group, ignore: columns to break results down by, and to leave out.
        types: columns that hold a ``"number"`` or a ``"category"``, whatever their cells look like.
        positive: the class that ``score`` is for, unless it is 1, true or yes.
        decimal, dates: how to read 1,234 and 01/02/2024 where the file does not show it.
        task: ``answers``, ``multilabel``, ``masks``, ``tokens`` or ``anomalies``, where the file does not show it.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write(Outputs(probs=[0.9, 0.2], classes=["ham", "spam"]), f"{folder}/mail.csv")
    ...     read(f"{folder}/mail.csv").classes
    ('ham', 'spam')
    """
    columns: dict[str, Any] = {"label": label, "score": score, "prediction": prediction, "time": time, "group": group}
    columns |= {"id": id, "unit": unit, "weight": weight, "amount": amount, "task": task}
    columns |= {"scores": scores, "confidence": confidence, "types": types}
    options = Options.of(**columns, ignore=ignore, positive=positive, decimal=decimal, dates=dates)
    path = local(path)
    if format_of(shards(path)[0], options) is None and options.task != "masks":
        _check_size(path)
    parts = []
    size = 0
    for part in distinct_blocks(path, options, whole=True):
        size += sum(values.nbytes for values in vars(part).values() if isinstance(values, np.ndarray))
        with naming(path):
            check_unpacked(size)
        parts.append(part)
    return concatenate(parts)._evolve(source=str(path))


def _check_size(path: PathLike) -> None:
    """Refuse from the headers alone what would not fit."""
    size = 0
    for file in shards(path):
        with naming(file):
            if kind_of(file) in ARRAY_KINDS:
                with open_arrays(file) as stored:
                    size += sum(array.nbytes for array in stored.values())
            elif kind_of(file) == "parquet":
                from deadreckon.io._table import parquet_cells

                size += 8 * parquet_cells(file)
        with naming(path):
            check_unpacked(size)


def to_table(outputs: Outputs) -> "pa.Table":
    """Outputs as an Arrow table that ``read`` takes back. ``.to_pandas()`` and ``polars.from_arrow`` convert it."""
    import pyarrow.parquet as pq

    with tempfile.TemporaryDirectory() as folder:
        write(outputs, f"{folder}/outputs.parquet")
        return pq.read_table(f"{folder}/outputs.parquet")


def write(outputs: Outputs, path: PathLike) -> None:
    """Write outputs, atomically, in any format that ``read`` takes. The file's name gives the format."""
    if own := task_formats().get(outputs.task):
        own.write(outputs, path)
        return
    if kind_of(path) in ARRAY_KINDS:
        write_arrays(to_arrays(outputs), path)
        return
    from deadreckon.io._table_out import write_table
    from deadreckon.io._to_table import to_columns

    write_table(to_columns(outputs), path)
