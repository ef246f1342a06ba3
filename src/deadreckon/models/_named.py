"""Collect with a model from the hub or a folder: run it, settle whose classes apply, and assemble the outputs."""

import dataclasses
import hashlib
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import (
    AmbiguousError,
    InputError,
    MismatchError,
    MissingError,
    OptionError,
    TooFewError,
    listing,
    naming,
)
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.io import load_object, save_object, write
from deadreckon.models._chunks import Chunk, Job, run_all
from deadreckon.models._classes import as_classes, class_names
from deadreckon.models._head import Head, training_half
from deadreckon.models._one_output import UNDECLARED, shown_by
from deadreckon.models._rows import Rows
from deadreckon.outputs import CountedTask, Outputs, task_of


@dataclass(frozen=True)
class Collected:
    outputs: Outputs
    skipped: dict[str, list[str]]
    """The columns ``id`` and ``reason`` of the inputs that could not be read."""
    notes: tuple[str, ...] = ()


def collect_named(
    job: Job, rows: Rows, train: Rows | None, head: Path | Literal[False] | None, out: Path | None, rng: Seed
) -> Collected:
    progress.step(f"Loading {job.model}")
    response = job.response()
    job = dataclasses.replace(job, mark=hashlib.sha256(b"".join(v.tobytes() for v in response.values())).hexdigest())
    if job.network.task is not None:
        if train is not None or head:
            raise OptionError(
                f"{job.model} is a {job.network.task} model, which keeps its own head. Leave out --head and --train."
            )
        return _with_own_task(job, rows)
    if UNDECLARED in response:
        job = dataclasses.replace(
            job, output={"classes": "logits", "values": "predictions"}.get(shown_by(rows.labels) or "")
        )
    elif job.output is not None and job.output not in response:
        raise OptionError(f"{job.model} does not give {job.output}. --output is for a model with one output a row.")
    regressor = job.output == "predictions" or "predictions" in response
    described = () if regressor else job.network.classes
    path = _head_path(job, rows, train, head, out, regressor=regressor)
    if path is None and UNDECLARED in response and job.output is None:
        raise AmbiguousError(
            f"{job.model} gives one number a row, and neither its configuration nor the labels say what it is. Give "
            "--output logits for a classifier of two classes, or --output predictions for a regressor."
        )
    saved = None
    if path is not None and path.exists():
        with naming(path):
            saved = load_object(path, Head)
            saved.check(response["embeddings"])
        described = saved.classes
    if path is None or saved is not None:
        rows = _in_classes(rows, described, path)
    found, skipped = _run(job, rows)
    if path is None:
        bare = "logits" not in found and "predictions" not in found
        notes: tuple[str, ...] = (
            "This model gives embeddings only. For predictions, first collect labelled data, to fit a head.",
        )
        return Collected(_outputs(found, class_names(described)), skipped, notes * (bare and head is not False))
    lesson = None if train is None else _lesson(_run(job, train)[0], found)
    if saved is None:
        if lesson is None:
            lesson = _take(found, training_half(found["labels"], found["digests"], rng))
        progress.step("Fitting a head")
        saved = Head.fit(job.model, response["embeddings"], lesson["embeddings"], lesson["labels"], lesson["digests"])
        note = f"Fitted a head for {listing(saved.classes)} on {len(lesson['labels']):,} rows, and saved it as {path}."
    elif lesson is not None and not np.array_equal(np.unique(lesson["digests"]), saved.trained_on):
        raise MismatchError(f"{path} was fitted on other rows. Leave out --train to use it, or choose another --head.")
    else:
        note = f"Used the head {path}, for {listing(saved.classes)}."
    outputs, notes = _with_head(found, saved)
    if not path.exists():
        assert lesson is not None
        rows_file = path.with_suffix(".train.npz")
        write(_outputs(_scored(lesson, saved), saved.classes), rows_file)
        notes = (*notes, f"Its training rows are in {rows_file}, for `deadreckon attribute`.")
        save_object(path, saved)
    return Collected(outputs, skipped, (note, *notes))


def _with_own_task(job: Job, rows: Rows) -> Collected:
    """Labels are written as on a sheet."""
    found, skipped = _run(job, rows)
    cells = found.pop("labels", None)
    outputs = _outputs(found, job.network.classes, job.network.task)
    if cells is None:
        return Collected(outputs, skipped)
    task = task_of(outputs)
    labels = []
    read = task.label_in if isinstance(task, CountedTask) else task.read_label
    for at, cell in enumerate(cells.tolist()):
        try:
            labels.append(read(cell, outputs.take([at])) if cell else None)
        except InputError as error:
            raise InputError(f"The label of {str(found['ids'][at])!r} is {error} Or pass --no-labels.") from None
    return Collected(outputs.replace(labels=labels), skipped)


def _head_path(
    job: Job, rows: Rows, train: Rows | None, head: Path | Literal[False] | None, out: Path | None, *, regressor: bool
) -> Path | None:
    """The head to use or to fit, or None for the model's own output."""
    if train is not None and (train.labels is None or train.kind != rows.kind):
        raise MissingError(
            f"--train must hold labelled {rows.kind}s: class subfolders, or a table with a label column."
        )
    if head is False or (head is None and out is None):
        if train is not None:
            raise OptionError("train is for fitting a head. Say where to keep it with head=, or leave train out.")
        return None
    if head is not None:
        if rows.labels is None and train is None and not head.exists():
            raise MissingError(f"{head}: no such head, and no labels to fit one on. Collect the labelled data first.")
        return head
    assert out is not None
    usual = out.with_name(re.sub(r"[^\w.-]", "_", Path(job.model).resolve().name) + ".head")
    if train is not None:
        return usual
    if rows.labels is None:
        return usual if usual.exists() else None
    return None if regressor or as_classes(rows.labels, job.network.classes) is not None else usual


def _in_classes(rows: Rows, described: tuple[str, ...], head: Path | None) -> Rows:
    if rows.labels is None or not described:
        return rows
    whose = "the model" if head is None else str(head)
    classes = class_names(described)
    if (labels := as_classes(rows.labels, described)) is None:
        raise MismatchError(
            f"The labels ({listing(np.unique(rows.labels[rows.labels != '']))}) are not the classes of {whose} "
            f"({listing(classes)}). To fit a head for them, name a new file with --head. If they are not labels, pass "
            "--no-labels."
        )
    if strangers := sorted(set(labels.tolist()) - {"", *classes}):
        warnings.warn(f"{listing(strangers)} is not a class of {whose}, so those rows count as errors.", stacklevel=2)
    return dataclasses.replace(rows, labels=labels)


def _run(job: Job, rows: Rows) -> tuple[Chunk, dict[str, list[str]]]:
    """The model's outputs beside all else that is known of the rows that could be read, and the faults of the rest."""
    found = run_all(job, rows.items)
    faults = found.pop("faults")
    read = faults == ""
    skipped = {"id": rows.ids[~read].astype(str).tolist(), "reason": faults[~read].tolist()}
    examples = listing((f"{name}: {why}" for name, why in zip(*skipped.values(), strict=True)), 3)
    if not read.any():
        raise InputError(f"None of the {len(read):,} {rows.kind}s can be used: {examples}.")
    if not read.all():
        warnings.warn(f"Skipped {(~read).sum():,} of {len(read):,} {rows.kind}s: {examples}.", stacklevel=2)
    known = {"ids": rows.ids, "paths" if rows.kind == "image" else "texts": np.array(rows.items, object), **rows.extras}
    return found | _take(known | ({} if rows.labels is None else {"labels": rows.labels}), read), skipped


def _lesson(train: Chunk, held_out: Chunk) -> Chunk:
    if (shared := np.isin(train["digests"], held_out["digests"])).any():
        warnings.warn(
            f"{shared.sum():,} training rows are in the data too, so the head does not see them.", stacklevel=2
        )
    return _take(train, ~shared & (train["labels"] != ""))


def _scored(found: Chunk, head: Head) -> Chunk:
    found = {name: values for name, values in found.items() if name not in ("predictions", UNDECLARED)}
    return found | {"logits": head.linear.logits(found["embeddings"])}


def _with_head(found: Chunk, head: Head) -> tuple[Outputs, tuple[str, ...]]:
    found = _scored(found, head)
    if "labels" not in found:
        return _outputs(found, head.classes), ()
    seen = np.isin(found["digests"], head.trained_on) & (found["labels"] != "")
    if seen.all():
        raise TooFewError("Every row trains the head, so none is left to judge it. Give more rows, or other rows.")
    note = f"The {seen.sum():,} rows that trained the head are left out, since they would flatter it."
    return _outputs(_take(found, ~seen), head.classes), ((note,) if seen.any() else ())


def _take(found: Chunk, rows: Array) -> Chunk:
    return {name: values[rows] for name, values in found.items()}


def _outputs(found: Chunk, classes: tuple[str, ...], task: str | None = None) -> Outputs:
    def prefixed(prefix: str) -> Chunk:
        return {name.removeprefix(prefix): values for name, values in found.items() if name.startswith(prefix)}

    fields: dict[str, Any] = {name: values for name, values in found.items() if ":" not in name and name != "digests"}
    if groups := prefixed("group:"):
        fields |= {"groups": np.column_stack(list(groups.values())), "group_names": list(groups)}
    if "predictions" in fields and "labels" in fields:
        fields["labels"] = np.where(fields["labels"] == "", "nan", fields["labels"])
    return Outputs(**fields, classes=classes or None, layers=prefixed("layer:"), task=task)
