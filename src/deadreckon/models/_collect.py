"""What does my model output on this data?"""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from deadreckon._base.errors import OptionError, UnsupportedError
from deadreckon._base.text import printable
from deadreckon._numerics.arrays import Seed
from deadreckon.io import PathLike, check_writable, refuse_overwrite, write, write_text
from deadreckon.models._chunks import Job, loaded
from deadreckon.models._named import Collected, collect_named
from deadreckon.models._rows import Columns, read_rows
from deadreckon.outputs import Outputs


def collect(
    model: Any,
    data: Any,
    *,
    labels: Any = None,
    column: str | None = None,
    group: str | Sequence[str] = (),
    time: str | None = None,
    classes: Any = None,
    output: Literal["logits", "probs", "predictions", "embeddings"] | None = None,
    task: Literal["multilabel", "masks"] | None = None,
    layers: str | Sequence[str] = (),
    train: Any = None,
    head: PathLike | Literal[False] | None = None,
    out: PathLike | None = None,
    batch_size: int = 32,
    device: str | None = None,
    trust_remote_code: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    rng: Seed = 0,
) -> Outputs:
    """Run a model on data, and return its outputs with its penultimate features. The model is left as it was.

    Args:
        model: the hub name or the folder of a timm, transformers or sentence-transformers model; a PyTorch module;
            or a fitted scikit-learn estimator.
        data: for a named model, a folder of images, a table of texts or paths, or a list of either. Unreadable ones
            are skipped with a warning. For a module, a tensor, a data set or a loader of inputs or (inputs, labels).
            For an estimator, what its ``predict`` takes.
        labels: one a row, or a column's name. By default they come from class subfolders, a ``label`` column or the
            loader. False goes without.
        column, group, time: a table's columns of inputs, of attributes to break results down by, and of ISO times.
        classes: names for the score columns of a module or an estimator.
        output: what the model returns, where its configuration and the labels do not show it. For a module, the
            default is logits. An ensemble from ``dr.nn.ensemble`` gives its members' outputs.
        task: for a module that gives several labels a row, or masks. Its scores are resized to its images.
        layers: further layers to keep, each averaged over positions or tokens.
        head: the file of a linear head for a named model. It is fitted and saved if it does not exist: on ``train``,
            or else on half of the labelled rows, which are then left out. With ``out``, a head beside it is used
            or fitted when the labels are not the model's classes; False forbids that.
        out: a file to write the outputs to. A named model's run then resumes after an interruption.
        device: by default a GPU, if there is one, for a named model. A module stays where it is.
        trust_remote_code: let a named model run the Python files that come with it.
        scheduler, workers: run a named model on the Dask cluster at that address, or on that many local processes.

    >>> from sklearn.linear_model import LogisticRegression
    >>> x, y = [[0.0], [1.0], [2.0], [3.0]], ["low", "low", "high", "high"]
    >>> dr.collect(LogisticRegression().fit(x, y), x, labels=y).classes
    ('high', 'low')
    """
    layers, group = ((names,) if isinstance(names, str) else tuple(names) for names in (layers, group))
    columns = Columns(column, group, time)
    if batch_size < 1:
        raise OptionError(f"batch_size must be at least 1, not {batch_size}.")
    if isinstance(model, str | os.PathLike):
        _refuse("a named model", classes=classes is not None, task=task is not None)
        options = {"layers": layers, "batch_size": batch_size, "device": device, "trust_remote_code": trust_remote_code}
        options |= {"scheduler": scheduler, "workers": workers, "output": output}
        return gather(os.fspath(model), data, labels, columns, train, head, out, rng, **options).outputs
    _refuse("a model object", train=train is not None, head=bool(head), group=bool(group), time=bool(time))
    _refuse("a model object", scheduler=scheduler is not None, workers=workers is not None)
    _check_out(out, data)
    if "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module):
        from deadreckon.models._module import collect_module

        outputs = collect_module(model, data, labels, classes, output, layers, batch_size, device, task)
    elif hasattr(model, "predict") or hasattr(model, "transform"):
        from deadreckon.models._sklearn import collect_estimator

        _refuse("an estimator", layers=bool(layers), task=task == "masks")
        outputs = collect_estimator(model, data, labels, classes, columns, output)
    else:
        raise UnsupportedError(f"A {type(model).__name__} is not a model's name, a PyTorch module or an estimator.")
    if out is not None:
        write(outputs, out)
    return outputs


def gather(
    model: str,
    data: Any,
    labels: Any,
    columns: Columns,
    train: Any,
    head: PathLike | Literal[False] | None,
    out: PathLike | None,
    rng: Seed,
    **options: Any,
) -> Collected:
    """``collect`` for a named model, with what there is to tell the user. ``options`` are fields of ``Job``."""
    _check_out(out, data, train, head)
    if options.get("output") not in (None, "logits", "predictions"):
        raise OptionError(f"For a named model, --output must be logits or predictions, not {options['output']!r}.")
    rows = read_rows(data, labels, columns)
    lesson = (
        None
        if train is None
        else read_rows(train, labels if isinstance(labels, str) else None, Columns(columns.inputs))
    )
    path = None if out is None else Path(out).expanduser()
    job = Job(model, rows.kind, folder=None if path is None else path.with_name(f".{path.name}.chunks"), **options)
    try:
        result = collect_named(job, rows, lesson, head if head is None or head is False else Path(head), path, rng)
    finally:
        loaded.cache_clear()
    if path is not None and job.folder is not None:
        write(result.outputs, path)
        _list_skipped(result.skipped, skipped_file(path))
        shutil.rmtree(job.folder, ignore_errors=True)
    return result


def skipped_file(out: Path) -> Path:
    return out.with_name(f"{out.name}.skipped.txt")


def _list_skipped(skipped: dict[str, list[str]], path: Path) -> None:
    path.unlink(missing_ok=True)
    if skipped["id"]:
        write_text(path, "".join(f"{printable(name)}: {why}\n" for name, why in zip(*skipped.values(), strict=True)))


def _check_out(out: PathLike | None, *inputs: Any) -> None:
    if out is not None:
        check_writable(out)
        refuse_overwrite(out, [path for path in inputs if isinstance(path, str | os.PathLike) and Path(path).is_file()])


def _refuse(what: str, **given: bool) -> None:
    if names := [name for name, used in given.items() if used]:
        raise OptionError(f"{' and '.join(names)} cannot be used with {what}. Leave that out.")
