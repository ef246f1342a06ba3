"""Any model that ``collect`` takes, as a function from inputs in memory to ``Outputs``."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from deadreckon._base.errors import InputError, MismatchError, MissingError, UnsupportedError
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.io import PathLike, load_object
from deadreckon.models._chunks import Job, _batches, _forward, joined, run_all
from deadreckon.models._collect import collect
from deadreckon.models._head import Head
from deadreckon.models._images import fixed_picture, open_image
from deadreckon.models._named import collect_named
from deadreckon.models._rows import Columns, read_rows
from deadreckon.outputs import Outputs

CROP = 0.875
"""The share of a picture's shorter side that an image model usually keeps."""


@dataclass(frozen=True)
class Model:
    """A model, with its outputs on some of the user's rows and a way to get at those rows' inputs.

    Inputs are a list of texts, a list of (channels, height, width) tensors from 0 to 1, or a table.
    """

    kind: Literal["image", "text", "table"]
    outputs: Outputs
    positions: Array
    """Of those rows in the data."""
    inputs: Callable[[Array], Any]
    """The inputs at some positions in ``outputs``."""
    run: Callable[[Any], Outputs]
    """Outputs on any inputs, without labels."""
    read: Callable[[Path], Outputs] | None = None
    """Outputs, with ids, on a folder or a file laid out like the data."""


def model_on(model: Any, data: Any, *, most: int, labels: Any = None, rng: Seed = 0, **options: Any) -> Model:
    """Run the model on at most ``most`` random rows of the data. The options are those of ``collect``."""
    generator = np.random.default_rng(rng)

    def draw(rows: int) -> Array:
        return np.sort(generator.permutation(rows)[:most])

    if isinstance(model, str | os.PathLike):
        return _named(os.fspath(model), data, labels, draw, rng, **options)
    if "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module):
        return _module(model, data, labels, draw, options)
    return _in_memory(model, data, labels, draw, options)


def _named(
    name: str,
    data: Any,
    labels: Any,
    draw: Callable[[int], Array],
    rng: Seed,
    *,
    column: str | None = None,
    head: PathLike | None = None,
    **options: Any,
) -> Model:
    columns = Columns(column)
    path = None if head is None else Path(head)
    rows = read_rows(data, labels, columns)
    positions = draw(len(rows.items))
    job = Job(name, rows.kind, **options)
    known = None if rows.labels is None else rows.labels[positions]
    # Rows may be skipped or spent on a head, so they go by position and get their own ids back afterwards.
    some = replace(rows, items=[rows.items[at] for at in positions], ids=positions, labels=known)
    outputs = collect_named(job, some, None, path, None, rng).outputs
    positions = outputs._require("ids").astype(int)
    outputs = outputs.replace(ids=rows.ids[positions])
    job = replace(job, output="logits" if outputs.classes else "predictions")  # For a model with one output.
    linear = None if path is None else load_object(path, Head).linear

    def assembled(found: dict[str, Array], **more: Any) -> Outputs:
        fields: dict[str, Any] = {
            field: found[field] for field in ("logits", "predictions", "embeddings") if field in found
        }
        if linear is not None:
            fields = {"logits": linear.logits(found["embeddings"]), "embeddings": found["embeddings"]}
        return Outputs(**fields, classes=outputs.classes or None, **more)

    def read(folder: Path) -> Outputs:
        variant = read_rows(folder, False, Columns() if folder.is_dir() else columns)
        found = run_all(job, variant.items)
        return assembled(found, ids=variant.ids[found["faults"] == ""])

    if rows.kind == "text":
        texts = _taking([rows.items[at] for at in positions])
        # An empty text would be skipped, and the rows would no longer be paired.
        return Model("text", outputs, positions, texts, lambda b: assembled(run_all(job, _filled(b))), read)
    from torchvision.transforms.v2.functional import pil_to_tensor, resize, to_pil_image

    side = round(job.network.prepare(fixed_picture()).shape[-1] / CROP)

    def pictures(some: Array) -> list[Any]:
        """At about the model's own size, where a pixel of noise or blur means what it says."""
        opened = (open_image(rows.items[at])[0] for at in positions[some])
        return [pil_to_tensor(resize(image, [side]) if min(image.size) > side else image) / 255 for image in opened]

    def run(images: Any) -> Outputs:
        prepared = (job.network.prepare(to_pil_image((image * 255).round().byte())) for image in images)
        return assembled(joined([_forward(job, batch) for batch in _batches(prepared, job.batch_size)]))

    return Model("image", outputs, positions, pictures, run, read)


def _filled(texts: list[str]) -> list[str]:
    return [text if text.strip() else "." for text in texts]


def _module(module: Any, data: Any, labels: Any, draw: Callable[[int], Array], options: dict[str, Any]) -> Model:
    import torch
    from torch.utils.data import DataLoader, Dataset, Subset

    source = data.dataset if isinstance(data, DataLoader) and labels is None else data
    if isinstance(source, Dataset) and hasattr(source, "__len__") and labels is None:
        positions = draw(len(source))
        data = DataLoader(Subset(source, positions.tolist()), 64, collate_fn=getattr(data, "collate_fn", None))
        inputs, labels = _stacked(data)
    else:
        if isinstance(data, DataLoader) and not isinstance(data.sampler, torch.utils.data.SequentialSampler):
            raise UnsupportedError(
                "The loader shuffles its rows, so labels= cannot be matched to them. Use shuffle=False."
            )
        batches = [data] if isinstance(data, torch.Tensor | np.ndarray) else data
        inputs, own = _stacked(DataLoader(data, 64) if isinstance(data, Dataset) else batches)
        positions = draw(len(inputs))
        inputs, labels = inputs[positions], _some_labels(own if labels is None else labels, positions, len(inputs))
    outputs = collect(module, inputs, labels=labels, **options)
    if inputs.ndim == 2 and inputs.is_floating_point():
        outputs = outputs.replace(features=inputs)
        table = _taking(inputs.numpy())
        return Model("table", outputs, positions, table, lambda x: collect(module, x, **options).replace(features=x))
    if inputs.ndim != 4 or inputs.shape[1] not in (1, 3):
        raise UnsupportedError(
            f"The module takes inputs of shape {tuple(inputs.shape[1:])}, which are neither images nor a table of "
            "numbers. For texts, give a function from a list of texts to dr.Outputs."
        )
    # The images may be normalised. Each channel's extremes over all the rows stand for black and white.
    black = inputs.amin((0, 2, 3), keepdim=True)[0].float()
    white = inputs.amax((0, 2, 3), keepdim=True)[0].float()
    span = (white - black).clamp(min=1e-12)

    def run(images: Any) -> Outputs:
        batch = torch.stack(list(images)) * span + black
        return collect(module, (batch if inputs.is_floating_point() else batch.round()).to(inputs.dtype), **options)

    return Model("image", outputs, positions, lambda rows: list((inputs[rows] - black) / span), run)


def _stacked(batches: Any) -> tuple[Any, Any]:
    import torch

    pairs = [(*batch, None)[:2] if isinstance(batch, list | tuple) else (batch, None) for batch in batches]
    if not pairs or not all(isinstance(inputs, torch.Tensor | np.ndarray) for inputs, _ in pairs):
        raise UnsupportedError(
            "Give the module tensors of images or numbers. For texts, give a function to dr.Outputs."
        )
    inputs = torch.cat([torch.as_tensor(inputs).cpu() for inputs, _ in pairs])
    return inputs, None if pairs[0][1] is None else np.concatenate([np.asarray(labels) for _, labels in pairs])


def _in_memory(model: Any, data: Any, labels: Any, draw: Callable[[int], Array], options: dict[str, Any]) -> Model:
    """An estimator, or a function from inputs to ``Outputs``."""
    column = options.pop("column", None)
    ids = None
    columns = Columns(column)
    if isinstance(data, str | os.PathLike):
        rows = read_rows(data, labels, columns)
        data = rows.items
        labels = rows.labels
        ids = rows.ids
    elif isinstance(labels, str):
        if labels not in getattr(data, "columns", ()):
            raise MissingError(f"The data have no column {labels!r}. Give a data frame that has it, or the labels.")
        data, labels = data.drop(columns=labels), data[labels]
    if column is not None and hasattr(data, "columns"):
        if column not in data.columns:
            raise MissingError(f"The data have no column {column!r}. Give a data frame that has it.")
        data = data[column]

    def run(inputs: Any) -> Outputs:
        if hasattr(model, "predict") or not callable(model):
            return collect(model, inputs, **options)
        if not isinstance(outputs := model(inputs), Outputs):
            raise InputError(f"The model returned a {type(outputs).__name__}. A function must return dr.Outputs.")
        return outputs

    def read(path: Path) -> Outputs:
        variant = read_rows(path, False, columns)
        return run(variant.items).replace(ids=variant.ids)

    is_text = not hasattr(data, "columns") and isinstance(next(iter(data), None), str)
    data = list(data) if is_text else data if hasattr(data, "iloc") else np.asarray(data)
    if not is_text and (data.ndim != 2 or not len(data)):
        raise InputError("Give texts, a pandas data frame, or an array with one row for each input.")
    positions = draw(len(data))
    labels = _some_labels(labels, positions, len(data))
    data = _taking(data)(positions)
    outputs = run(data).replace(labels=labels, ids=positions if ids is None else ids[positions])
    return Model("text" if is_text else "table", outputs, positions, _taking(data), run, read if is_text else None)


def _some_labels(labels: Any, positions: Array, rows: int) -> Array | None:
    if labels is None or labels is False:
        return None
    if len(labels) != rows:
        raise MismatchError(f"There are {len(labels):,} labels for {rows:,} rows. Give one a row.")
    return np.asarray(labels)[positions]


def _taking(data: Any) -> Callable[[Array], Any]:
    if isinstance(data, list):
        return lambda rows: [data[row] for row in rows]
    return lambda rows: getattr(data, "iloc", data)[rows]
