"""Reading and changing a transformer's activations through hooks that are always taken off again."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from deadreckon._base.errors import InputError, MismatchError, OptionError, UnsupportedError
from deadreckon.nn.tensors import evaluating

Model = tuple[Any, Any]
"""A transformers network and its tokeniser."""
Edit = Callable[[Tensor], Tensor]

BATCH = 16


def blocks(network: nn.Module) -> list[str]:
    """The names of the transformer's blocks."""
    lists = [(name, layer) for name, layer in network.named_modules() if isinstance(layer, nn.ModuleList)]
    if not lists or getattr(getattr(network, "config", None), "is_encoder_decoder", False):
        raise UnsupportedError("Steering needs a causal transformers model.")
    name, layers = max(lists, key=lambda entry: sum(weight.numel() for weight in entry[1].parameters()))
    return [f"{name}.{at}" for at in range(len(layers))]


def block(network: nn.Module, layer: int | None) -> str:
    """By default, the middle one."""
    names = blocks(network)
    if layer is not None and not -len(names) <= layer < len(names):
        raise OptionError(f"layer must be below {len(names)}, the model's number of blocks.")
    return names[len(names) // 2 if layer is None else layer]


@contextmanager
def edited(network: nn.Module, edits: Mapping[str, Edit]) -> Iterator[None]:
    """Pass each named layer's output through its function."""

    def hook(edit: Edit, _layer: nn.Module, _inputs: Any, output: Any) -> Any:
        return (edit(output[0]), *output[1:]) if isinstance(output, tuple) else edit(output)

    if missing := edits.keys() - dict(network.named_modules()).keys():
        raise MismatchError(f"This model has no layer {min(missing)}. Use the model that was fitted on.")
    with ExitStack() as hooks:
        for name, edit in edits.items():
            hooks.enter_context(network.get_submodule(name).register_forward_hook(partial(hook, edit)))
        yield


def tokenised(model: Model, texts: Sequence[str]) -> dict[str, Tensor]:
    """Padded on the right, without changing the tokeniser."""
    if isinstance(texts, str) or not len(texts) or not all(text.strip() for text in texts):
        raise InputError("Give a list of texts, none of them empty.")
    rows = [torch.tensor(row) for row in model[1](list(texts), truncation=True)["input_ids"]]
    parts = {"input_ids": rows, "attention_mask": [torch.ones_like(row) for row in rows]}
    return {name: nn.utils.rnn.pad_sequence(own, batch_first=True).to(model[0].device) for name, own in parts.items()}


def states(model: Model, texts: Sequence[str], layer: str) -> list[Tensor]:
    """Each text's (tokens, width) outputs of a layer."""
    seen: list[Tensor] = []
    found: list[Tensor] = []

    def note(output: Tensor) -> Tensor:
        seen.append(output)
        return output

    with evaluating(model[0]), edited(model[0], {layer: note}):
        for start in range(0, max(len(texts), 1), BATCH):
            batch = tokenised(model, texts if isinstance(texts, str) else texts[start : start + BATCH])
            model[0].base_model(**batch, use_cache=False)
            found += [row[mask.bool()].float() for row, mask in zip(seen.pop(), batch["attention_mask"], strict=True)]
    return found
