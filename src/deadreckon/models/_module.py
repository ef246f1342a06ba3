"""Collect with any PyTorch module and a loader."""

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, SequentialSampler

from deadreckon._base import progress
from deadreckon._base.errors import AmbiguousError, InputError, MissingError, OptionError, UnsupportedError
from deadreckon._numerics.arrays import Array, as_array
from deadreckon._numerics.device import resolve
from deadreckon.models._chunks import joined
from deadreckon.models._one_output import UNDECLARED, declared_output, declared_task, shown_by
from deadreckon.models._taps import Taps, as_arrays, pooled
from deadreckon.nn import Ensemble
from deadreckon.nn.tensors import evaluating, run, tensors
from deadreckon.outputs import Outputs

OUTPUTS = ("logits", "probs", "predictions", "embeddings")


def collect_module(
    model: nn.Module,
    data: Any,
    labels: Any,
    classes: Any,
    output: str | None,
    layers: Sequence[str],
    batch_size: int,
    device: str | None,
    task: str | None = None,
) -> Outputs:
    task = task or declared_task(getattr(model, "config", None))
    if task not in (None, "multilabel", "masks"):
        raise OptionError(f"A module's task may be multilabel or masks, not {task!r}. Give a token classifier by name.")
    declared = output or declared_output(getattr(model, "config", None))
    settled = output is not None or (hasattr(model, "config") and declared != UNDECLARED)
    output = "logits" if declared == UNDECLARED else declared
    if output not in (OUTPUTS[::2] if isinstance(model, Ensemble) else OUTPUTS):
        raise OptionError(
            f"output must be logits or predictions, or for a single model probs or embeddings, not {output!r}."
        )
    if (device := resolve(device)) is not None:
        model = copy.deepcopy(model).to(device)
    # An ensemble's members run as one batched call that hooks cannot see into, so the first member gives the features.
    tapped = model.member(0) if isinstance(model, Ensemble) else model
    like = next((t for t in tensors(model).values() if t.is_floating_point()), torch.empty(0))
    loader = _loader(data, batch_size)
    parts = []
    with evaluating(model), evaluating(tapped), Taps(tapped, layers).attached() as taps:
        for batch in progress.track(loader, "Running the model"):
            inputs, truth = _split(batch, like)
            taps.mask = inputs.get("attention_mask") if isinstance(inputs, Mapping) else None
            result = run(tapped, inputs)
            if task == "masks":
                result = _at_full_size(result, inputs, truth)
            found = taps.take(penultimate=output != "embeddings")
            if tapped is not model:
                found[f"member_{output}"] = run(model, inputs).transpose(0, 1)
            else:
                found[output] = pooled(result, taps.mask) if output == "embeddings" else result
            parts.append(as_arrays(found) | ({} if truth is None else {"labels": as_array(truth, "labels")}))
    if not parts:
        raise MissingError("The loader gave no batches.")
    whole = joined(parts)
    single = [name for name in ("logits", "member_logits") if name in whole and _is_single(whole[name], name)]
    if single and not settled and task is None:
        shown = shown_by(whole.get("labels") if labels is None else labels)
        if shown == "values":
            output = "predictions"
            whole[single[0].replace("logits", output)] = whole.pop(single[0])
        elif shown is None and declared == UNDECLARED:
            raise AmbiguousError("The model gives one number a row. Say what it is: output='logits' or 'predictions'.")
    if "logits" in whole and _like_probabilities(whole["logits"], task):
        message = "The module's outputs were read as logits, but look like probabilities. If so, pass output='probs'."
        warnings.warn(message, stacklevel=3)
    return _outputs(whole, labels, _own_classes(model, output) if classes is None else classes, loader, task)


def _at_full_size(scores: Tensor, inputs: Any, masks: Any) -> Tensor:
    """(n, classes, height, width), as large as the masks, or else as the images."""
    images = inputs.get("pixel_values", scores) if isinstance(inputs, Mapping) else inputs
    size = np.shape(images if masks is None else masks)[-2:]
    scores = scores[:, None] if scores.ndim == 3 else scores
    if scores.ndim != 4:
        raise InputError(f"For masks, the model must give (n, classes, height, width), not {tuple(scores.shape)}.")
    return nn.functional.interpolate(scores.float(), tuple(size), mode="bilinear")


def _is_single(scores: Array, name: str) -> bool:
    return scores.shape[1 + name.startswith("member") :] in ((), (1,))


def _like_probabilities(scores: Array, task: str | None) -> bool:
    scores = scores.reshape(len(scores), -1)
    if scores.min() < 0 or scores.max() > 1:
        return False
    if task is not None:
        return scores.size >= 20
    return len(scores) >= 20 if scores.shape[1] == 1 else np.allclose(scores.sum(axis=1), 1, atol=0.01)


def _loader(data: Any, batch_size: int) -> Iterable[Any]:
    if isinstance(data, Dataset):
        return DataLoader(data, batch_size, generator=torch.Generator())
    if isinstance(data, Tensor | np.ndarray):
        return [data[start : start + batch_size] for start in range(0, len(data), batch_size)]
    if isinstance(data, str | Mapping) or not isinstance(data, Iterable):
        raise UnsupportedError("A module has no preprocessing of its own. Give it a loader, a data set or a tensor.")
    return data


def _split(batch: Any, like: Tensor) -> tuple[Any, Any]:
    """A batch's inputs, on the model's device and in its precision, and its labels."""

    def moved(values: Any) -> Tensor:
        values = values if isinstance(values, Tensor) else torch.tensor(values)
        return values.to(like) if values.is_floating_point() else values.to(like.device)

    inputs, truth = (*batch, None)[:2] if isinstance(batch, list | tuple) else (batch, None)
    if not isinstance(inputs, Mapping):
        return moved(inputs), truth
    named = {name: moved(values) for name, values in inputs.items() if name not in ("label", "labels")}
    return named, inputs.get("labels", inputs.get("label", truth))


def _own_classes(model: nn.Module, output: str) -> list[str] | None:
    names = getattr(getattr(model, "config", None), "id2label", None)
    return [names[at] for at in range(len(names))] if names and len(names) > 1 and output == "logits" else None


def _outputs(found: dict[str, Array], labels: Any, classes: Any, loader: Any, task: str | None) -> Outputs:
    fields: dict[str, Any] = {name: values for name, values in found.items() if ":" not in name}
    for name in fields.keys() & {"member_logits", "member_predictions"}:
        members = fields[name].swapaxes(0, 1)
        fields[name] = members[..., 0] if members.shape[2:] == (1,) else members
    if labels is not None:
        if labels is not False and isinstance(loader, DataLoader) and not isinstance(loader.sampler, SequentialSampler):
            raise UnsupportedError(
                "The loader shuffles its rows, so labels= cannot be matched to them. Use shuffle=False."
            )
        fields["labels"] = None if labels is False else labels
    if isinstance(loader, DataLoader) and isinstance(loader.sampler, SequentialSampler):
        samples = getattr(loader.dataset, "imgs", ())
        if len(samples) == len(next(iter(found.values()))) and loader.batch_size:
            fields["paths"] = [str(Path(path).absolute()) for path, _ in samples]
    layers = {name.removeprefix("layer:"): values for name, values in found.items() if ":" in name}
    return Outputs(**fields, classes=classes, layers=layers, task=task)
